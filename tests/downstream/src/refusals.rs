//! Refusals of each kind, for programs whose panics abort: `bin/aborting.rs`, and the page in a browser.

use tilewright::{ErrorKind, Result, prelude::*};

#[device]
fn in_a_loop(work: impl Fn()) {
    for _ in 0..local_id() {
        work();
    }
}

#[kernel(workgroup_size = 1)]
fn doomed(out: &mut View<u32>, #[comptime] way: usize) {
    match way {
        0 => in_a_loop(|| in_a_loop(|| refuse("far down"))),
        1 => out[0] = out.size(3) as u32,
        2 => assert!(way != 2, "not this way"),
        3 =>
        {
            #[unroll]
            for at in 0..out.size(0) {
                out[at] = 1;
            }
        }
        _ => out[0] = 7,
    }
}

/// Gives a tensor that holds 7. There are enough refusals to use up the stack, if each kept its part of it.
pub fn refuse_many_and_then_launch(device: &Device) -> Result<Tensor> {
    let out = Tensor::zeros(device, &[1], DType::U32)?;
    let causes = ["far down", "has no axis 3", "not this way", "needs constant bounds"];
    for (way, cause) in causes.into_iter().enumerate().cycle().take(8000) {
        let error = doomed::launch(Grid::covering(1), &out, way).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Kernel);
        assert!(error.reason().contains("refusals.rs:") && error.reason().contains(cause), "{error}");
    }
    doomed::launch(Grid::covering(1), &out, causes.len()).map(|()| out)
}
