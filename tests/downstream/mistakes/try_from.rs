use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    out[0] = x[usize::try_from(x[0] as i32).unwrap_or(0)];
}

fn main() {}
