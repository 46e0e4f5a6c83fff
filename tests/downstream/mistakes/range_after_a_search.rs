use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    let mut rest = 0..x.len();
    let first = rest.find(|&i| x[i] > 0.0).unwrap_or(0);
    out[first] = rest.map(|i| x[i]).sum();
}

fn main() {}
