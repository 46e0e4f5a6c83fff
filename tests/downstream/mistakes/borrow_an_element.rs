use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    let first = &x[0];
    out[0] = *first;
}

fn main() {}
