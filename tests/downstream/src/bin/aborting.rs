//! Refusals are errors where panics abort: `cargo run -p tilewright-downstream --profile aborting`.

#[path = "../refusals.rs"]
mod refusals;

use tilewright::{Backend, Device, Result};

fn main() -> Result<()> {
    let out = refusals::refuse_many_and_then_launch(&Device::open(Backend::Cpu, false)?)?;
    assert_eq!(out.to_vec::<u32>()?, [7]);
    println!("Every refusal was an error, and panics {}.", if cfg!(panic = "abort") { "abort" } else { "unwind" });
    Ok(())
}
