use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    for i in ..x.len() {
        out[i] = x[i];
    }
}

fn main() {}
