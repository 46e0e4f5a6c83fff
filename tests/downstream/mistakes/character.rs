use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    out[0] = x['a' as usize];
}

fn main() {}
