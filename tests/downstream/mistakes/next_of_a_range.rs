use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    let mut rest = 0..x.len();
    while let Some(i) = rest.next() {
        out[i] = x[i];
    }
}

fn main() {}
