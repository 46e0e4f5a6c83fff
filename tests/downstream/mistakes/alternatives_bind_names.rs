use tilewright::prelude::*;

#[kernel]
fn example(x: &View<f32>, out: &mut View<f32>) {
    let before = [1, 2].map(|step| global_id().checked_sub(step));
    if let Some([Some(i), None] | [None, Some(i)]) = Some(before) {
        out[i] = x[i];
    }
}

fn main() {}
