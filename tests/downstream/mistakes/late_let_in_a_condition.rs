use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    if x[0] > 0.0 && let Some(i) = global_id().checked_sub(1) {
        out[i] = x[i];
    }
}

fn main() {}
