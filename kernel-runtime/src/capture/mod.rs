//! Notes launches down without running them, so that they can be replayed with next to no host work.
//!
//! ```
//! # use tilewright_runtime::{capture::{Capture, Replay}, prelude::*};
//! #[kernel]
//! fn double(x: &View<f32>, y: &mut View<f32>) {
//!     if global_id() < y.len() {
//!         y[global_id()] = 2.0 * x[global_id()];
//!     }
//! }
//!
//! let device = Device::new()?;
//! let replay = {
//!     let capture = Capture::begin()?;
//!     let (x, y) = (Tensor::empty(&device, &[2], DType::F32)?, Tensor::empty(&device, &[2], DType::F32)?);
//!     double::launch(Grid::covering(2), &x, &y)?;
//!     Replay::new(&device, &[x], capture.take(), &[y])?
//! };
//! let outputs = replay.run(&[&Tensor::from_slice(&device, &[1.0_f32, 4.0], &[2])?])?;
//! assert_eq!(outputs[0].to_vec::<f32>()?, [2.0, 8.0]);
//! # Ok::<(), tilewright_runtime::Error>(())
//! ```

mod cache;
mod memo;
mod plan;
mod repeats;
mod replay;
mod session;

#[doc(hidden)]
pub use crate::recorder::{Choices, Noted, WORTH_A_KERNEL, has_changed, settled, settled_at_most, settled_first};
pub use crate::recorder::{Launch, StorageUse};
pub(crate) use cache::forget_plans;
#[doc(hidden)]
pub use cache::{BoundPlan, CachedPlan, PlanKey};
pub use memo::{memoized, replay_recurring};
pub use repeats::without_repeats;
pub use replay::Replay;
pub use session::Capture;
