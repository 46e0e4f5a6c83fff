use tilewright::prelude::*;

#[kernel]
fn example(out: &mut View<u128>) {
    out[0] = out[1];
}

fn main() {}
