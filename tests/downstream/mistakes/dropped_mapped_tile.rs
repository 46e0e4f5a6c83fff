use tilewright::prelude::*;

#[deny(unused_must_use)]
#[kernel]
fn example(x: &View<f32, 2>, out: &mut View<f32, 2>) {
    let tile = x.tile([0, 0], [16, 16]).load::<f32>();
    tile.map(|value, _| value * 0.5);
    out.store([0, 0], tile);
}

fn main() {}
