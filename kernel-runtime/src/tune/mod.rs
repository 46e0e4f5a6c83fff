//! Picks the fastest of several ways to do some work, by trying them, and remembers the choice in a file.
//!
//! Tuning is off unless `TILEWRIGHT_TUNE=1` is set or [`set`] turns it on.
//!
//! ```
//! # use tilewright_runtime::{prelude::*, tune};
//! #[kernel]
//! fn double(x: &View<f32>, y: &mut View<f32>, #[comptime] each: usize) {
//!     for i in global_id() * each..y.len().min((global_id() + 1) * each) {
//!         y[i] = 2.0 * x[i];
//!     }
//! }
//!
//! fn doubled(&each: &usize, inputs: &[&Tensor]) -> tilewright_runtime::Result<Vec<Tensor>> {
//!     let x = inputs[0];
//!     let y = Tensor::empty(x.device(), x.sizes(), x.dtype())?;
//!     double::launch(Grid::covering(x.len().div_ceil(each)), x, &y, each)?;
//!     Ok(vec![y])
//! }
//!
//! let x = Tensor::from_slice(&Device::new()?, &[1.0_f32, 4.0], &[2])?;
//! let each = tune::fastest("double", &[&x], &[1, 2, 4, 8], doubled)?;
//! assert_eq!(doubled(each, &[&x])?[0].to_vec::<f32>()?, [2.0, 8.0]);
//! # Ok::<(), tilewright_runtime::Error>(())
//! ```

mod cache;
mod trial;
mod values;

use crate::{Device, Error, Result, Tensor, capture, device::settings::cache_folder};
use cache::{Cache, Times};
use parking_lot::RwLock;
use std::{fmt::Display, path::PathBuf, sync::Arc};

/// How a device is tuned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Where each device's file of times is kept. With none, they last only as long as these settings.
    ///
    /// The default is `TILEWRIGHT_CACHE`, or else `tilewright` in the user's cache folder.
    pub folder: Option<PathBuf>,
    /// Sizes that operators try for their workgroups, besides their own.
    pub workgroup_sizes: Vec<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { folder: cache_folder(), workgroup_sizes: vec![] }
    }
}

/// A device's settings and times, if it is being tuned.
#[derive(Default)]
struct Tuner(RwLock<Option<(Settings, Arc<Cache>)>>);

/// Turns tuning on for a device, or with `None` off. Operators and graphs then make their plans again.
pub fn set(device: &Device, settings: Option<Settings>) {
    let mut tuner = device.attached::<Tuner>().0.write();
    let old = tuner.take();
    *tuner = settings.map(|new| {
        let kept = old.filter(|(old, _)| old.folder == new.folder).map(|(_, cache)| cache);
        let cache = kept.unwrap_or_else(|| Arc::new(Cache::open(new.folder.as_deref(), device)));
        (new, cache)
    });
    capture::forget_plans(device);
}

/// The device's settings, if tuning is on.
pub fn settings(device: &Device) -> Option<Settings> {
    device.attached::<Tuner>().0.read().as_ref().map(|(settings, _)| settings.clone())
}

/// The candidate with which `work` is fastest on inputs of these layouts, or the first if tuning is off.
///
/// The first time, `work` runs many times and on other threads. It must only read its inputs, use no other tensor but
/// those that it makes, and return those that hold its results. A candidate that fails, or whose results differ from
/// the first one's, is never chosen.
///
/// Times are stored under `name` and the candidates' texts. So `name` must hold all that the work depends on besides
/// the layouts, and should change when the kernel does.
pub fn fastest<'a, C: Display + Sync>(
    name: impl Display,
    inputs: &[&Tensor],
    candidates: &'a [C],
    work: impl Fn(&C, &[&Tensor]) -> Result<Vec<Tensor>> + Sync,
) -> Result<&'a C> {
    let device = inputs.first().ok_or_else(|| Error::invalid("inputs", "tuning needs at least one"))?.device();
    let first = candidates.first().ok_or_else(|| Error::invalid("candidates", "tuning needs at least one"))?;
    let cache = device.attached::<Tuner>().0.read().as_ref().map(|(_, cache)| cache.clone());
    let Some(cache) = cache.filter(|_| candidates.len() > 1) else { return Ok(first) };

    let names: Vec<_> = candidates.iter().map(C::to_string).collect();
    if let Some(twice) = (1..names.len()).find(|&at| names[..at].contains(&names[at])) {
        return Err(Error::invalid("candidates", format!("two are written as `{}`", names[twice])));
    }
    let problem = describe(&name, inputs);
    if let Some(best) = cache.get(&problem).and_then(|times| choose(&times, &names)) {
        return Ok(&candidates[best]);
    }
    let measured = trial::run(&problem, inputs, &names, &|at, inputs| work(&candidates[at], inputs))?;
    let Some(times) = measured else { return Ok(first) };
    let best = choose(&times, &names).unwrap_or_default();
    cache.add(problem, times);
    Ok(&candidates[best])
}

/// Of an offset, only the alignment changes a kernel.
fn describe(name: &dyn Display, inputs: &[&Tensor]) -> String {
    inputs.iter().fold(name.to_string(), |text, input| {
        let misalignment = input.offset() * input.dtype().size() % 16;
        format!("{text}; {} {:?} {:?} +{misalignment}", input.dtype(), input.sizes(), input.strides())
    })
}

/// None if some candidate has not been tried.
fn choose(times: &Times, names: &[String]) -> Option<usize> {
    /// A smaller lead over the first candidate may be noise.
    const LEAST_GAIN: f64 = 1.02;
    let handicapped = |at: usize| Some(times.get(&names[at])?.map(|time| time * if at > 0 { LEAST_GAIN } else { 1.0 }));
    let times: Vec<_> = (0..names.len()).map(handicapped).collect::<Option<_>>()?;
    (0..).zip(times).filter_map(|(at, time)| Some((at, time?))).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
}
