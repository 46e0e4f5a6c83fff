use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    let n = x[0] as i128;
    out[0] = n as f32;
}

fn main() {}
