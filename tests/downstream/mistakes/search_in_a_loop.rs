use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    let mut rest = 0..x.len();
    for at in 0..out.len() {
        out[at] = x[rest.find(|&i| x[i] > 0.0).unwrap_or(0)];
    }
}

fn main() {}
