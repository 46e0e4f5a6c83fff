use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    for i in (0..x.len()).peekable() {
        out[i] = x[i];
    }
}

fn main() {}
