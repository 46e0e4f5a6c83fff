use tilewright::prelude::*;

#[device]
pub enum Shape {
    Dot,
    Square(f32),
}

fn main() {}
