use tilewright::prelude::*;

#[device]
pub struct Count(u32);

#[device]
impl Count {
    pub fn counter(mut self) -> impl FnMut() {
        move || self.0 += 1
    }
}

fn main() {}
