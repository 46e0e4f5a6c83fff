use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    let mut rest = 0..x.len();
    for i in &mut rest {
        out[i] = x[i];
    }
}

fn main() {}
