use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    out[0] = (usize::BITS - x.len().leading_zeros()) as f32;
}

fn main() {}
