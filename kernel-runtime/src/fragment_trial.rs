//! Lets a small product decide whether a driver's matrix fragments are used, since most drivers have never been tested.
//!
//! A pass is kept as an empty file in the cache folder. A failure may have had a passing cause, so each process tries again.

use crate::device::settings::cache_folder;
use crate::prelude::*;
use crate::{Error, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::{fs, thread};

/// It ends with the version of the trial.
const FOLDER: &str = "fragments-1";

/// Opens a device, which keeps its fragments if its driver passes. `open` is called once more if that must be found out.
pub(crate) fn vetted(open: impl Fn() -> Result<Device>) -> Result<Device> {
    static FAILURES: Mutex<BTreeMap<u64, Option<String>>> = Mutex::new(BTreeMap::new());

    let device = open()?;
    let Some((raw, _)) = device.as_wgpu().filter(|_| device.target().fragments.is_some()) else { return Ok(device) };
    let facts = (env!("CARGO_PKG_VERSION"), raw.adapter_info(), device.target());
    let driver = BuildHasherDefault::<DefaultHasher>::default().hash_one(facts);
    let pass = cache_folder().map(|folder| folder.join(FOLDER).join(format!("{driver:016x}")));
    if pass.as_ref().is_some_and(|pass| pass.exists()) {
        return Ok(device);
    }
    // The trial may fail a device for good, and would show in its counts, so the program gets another.
    let mut unused = Some(device);
    let verdict = || {
        let failure = unused.take().and_then(failure_on_another_thread);
        if let (None, Some(pass)) = (&failure, pass) {
            // A file that cannot be written costs only time.
            _ = fs::create_dir_all(pass.with_file_name("")).and_then(|()| fs::write(pass, ""));
        }
        failure
    };
    let failure = FAILURES.lock().entry(driver).or_insert_with(verdict).clone();
    let device = unused.map_or_else(open, Ok)?;
    Ok(if let Some(cause) = failure { device.without_fragments(&cause) } else { device })
}

/// The caller may be capturing or profiling, and a new thread is doing neither.
fn failure_on_another_thread(device: Device) -> Option<String> {
    let trial = thread::Builder::new().spawn(move || failure(&device, device.target()));
    let outcome = trial.map_err(|cause| cause.to_string()).and_then(|trial| trial.join().map_err(|_| "a panic".into()));
    outcome.unwrap_or_else(|cause| Some(format!("their trial could not be run ({cause})")))
}

/// How the device differs from an interpreter with the subgroups of `claimed`, if it does.
fn failure(device: &Device, claimed: &Target) -> Option<String> {
    let (size, lanes) = (claimed.fragments?.size as usize, claimed.subgroups?.max as usize);
    let compare = || {
        let mut plain = Target::interpreter();
        plain.subgroups = claimed.subgroups;
        let interpreter = Device::emulate(&plain, false)?;
        // This comes first, since a product on other subgroups would stray outside its workgroup memory.
        if census(device, lanes)? != census(&interpreter, lanes)? {
            return Ok(Some(format!("the driver's subgroups are not each of {lanes} consecutive threads")));
        }
        let is_right = product(device, size, lanes)? == product(&interpreter, size, lanes)?;
        Ok::<_, Error>((!is_right).then(|| "a trial product on them differs from the interpreter's".into()))
    };
    compare().unwrap_or_else(|error| Some(format!("a trial product on them failed ({error})")))
}

#[kernel(workgroup_size = threads)]
fn trial_of_subgroups(out: &mut View<u32, 2>, #[comptime] threads: usize) {
    out[[local_id(), 0]] = subgroup_id() as u32;
    out[[local_id(), 1]] = subgroup_lane() as u32;
    out[[local_id(), 2]] = subgroup_sum(local_id() as u32);
}

fn census(device: &Device, lanes: usize) -> Result<Vec<u32>> {
    let out = Tensor::zeros(device, &[2 * lanes, 3], DType::U32)?;
    trial_of_subgroups::launch(Grid::workgroups([1]), &out, 2 * lanes).and_then(|()| out.to_vec())
}

#[kernel]
fn trial_of_fragments(a: &View<f16, 2>, b: &View<f16, 2>, out: &mut View<f32, 2>, #[comptime] t: Tiling) {
    let [row, column] = t.origin();
    let mut sum = Tile::<f32>::zeros([t.m, t.n]);
    sum.mma_over(0, a.size(1), |k| (a.tile([row, k], [t.m, t.k]), b.tile([k, column], [t.k, t.n])));
    out.store([row, column], sum);
}

/// It has several subgroups, workgroups and steps, ragged edges, and each operand in both orders.
fn product(device: &Device, size: usize, lanes: usize) -> Result<Vec<f32>> {
    let (tiling, side) = (Tiling::new(2 * size, 2 * size, size).with_threads(2 * lanes), 3 * size);
    // Whole numbers, whose sums are exact in f32 in any order, and not in f16.
    let element = |at: usize| f16::from_f32(((at as u32).wrapping_mul(2_654_435_761) >> 25) as f32 - 40.0);
    let both = Tensor::from_slice(device, &Vec::from_iter((0..2 * side * side).map(element)), &[2, side, side])?;
    let (a, b) = (both.select(0, 0)?, both.select(0, 1)?);
    let out = Tensor::zeros(device, &[2, side, side], DType::F32)?;
    trial_of_fragments::launch(tiling.grid([side, side]), &a, &b, &out.select(0, 0)?, tiling)?;
    trial_of_fragments::launch(tiling.grid([side, side]), &a.t()?, &b.t()?, &out.select(0, 1)?, tiling)?;
    out.to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trial_multiplies_fragments_and_a_right_device_passes() -> Result<()> {
        for target in [Target::h100(), Target::apple(), Target::amd()] {
            assert_eq!(failure(&Device::emulate(&target, true)?, &target), None);
            let (size, lanes) = (target.fragments.unwrap().size as usize, target.subgroups.unwrap().max as usize);
            let tiling = Tiling::new(2 * size, 2 * size, size).with_threads(2 * lanes);
            let [operand, out] = [DType::F16, DType::F32].map(|dtype| TensorSpec::new(dtype, &[3 * size; 2]));
            assert!(trial_of_fragments::wgsl(&target, &operand, &operand, &out, tiling)?.contains("coopMultiplyAdd"));
        }
        Ok(())
    }

    #[test]
    #[ignore = "needs a GPU adapter with fragments"]
    fn a_driver_that_fails_loses_its_fragments_and_is_tried_once() -> Result<()> {
        let honest = Device::open(crate::Backend::Gpu, false)?;
        assert!(honest.target().fragments.is_some() && honest.launch_count() == 0);
        let opened = std::cell::Cell::new(0);
        let lying = || {
            opened.set(opened.get() + 1);
            Device::open_untried(crate::Backend::Gpu, false)?.restricted(|target| {
                target.subgroups.iter_mut().for_each(|sizes| (sizes.min, sizes.max) = (2 * sizes.min, 2 * sizes.max));
                target.fragments.iter_mut().for_each(|fragments| fragments.spread = None);
            })
        };
        for openings in [2, 3] {
            let device = vetted(lying)?;
            assert_eq!((device.target().fragments, opened.get()), (None, openings));
            assert!(device.shortfalls().last().unwrap().reason.contains("subgroups are not each of"));
        }
        Ok(())
    }

    #[test]
    fn subgroups_of_another_size_fail() -> Result<()> {
        let failure = failure(&Device::emulate(&Target::h100(), false)?, &Target::amd());
        assert_eq!(failure.unwrap(), "the driver's subgroups are not each of 64 consecutive threads");
        Ok(())
    }
}
