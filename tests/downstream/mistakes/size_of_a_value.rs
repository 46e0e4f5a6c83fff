use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    out[0] = std::mem::size_of_val(&x[0]) as f32;
}

fn main() {}
