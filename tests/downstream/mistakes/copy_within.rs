use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    let mut values = [x[0], x[1], x[2]];
    values.copy_within(0..2, 1);
    out[0] = values[2];
}

fn main() {}
