//! The extension module `tilewright._tilewright`.

mod backend;
mod call;
mod device;
mod error;
mod extension;
mod graph;
mod modes;
mod ranks;
mod tensor;
mod torch;
mod value;

use device::device;
use error::{Error, raise};
use pyo3::prelude::*;
use tilewright::ops;

/// The number of kernels launched so far.
#[pyfunction]
fn launch_count(py: Python<'_>) -> PyResult<u64> {
    Ok(device(py)?.launch_count())
}

/// The name of the adapter in use, or of the interpreter.
#[pyfunction]
fn device_name(py: Python<'_>) -> PyResult<&'static str> {
    Ok(device(py)?.name())
}

/// Seeds the random numbers of operators such as "aten.bernoulli_.float".
#[pyfunction]
fn manual_seed(seed: u64) {
    ops::manual_seed(seed);
}

/// The seed, and how many calls have drawn since it was set.
#[pyfunction]
fn _random_state() -> [u64; 2] {
    ops::random_state()
}

#[pyfunction]
fn _set_random_state(state: [u64; 2]) {
    ops::set_random_state(state);
}

#[pyfunction]
fn _count_fractions_in_ranges() {
    ops::count_fractions_in_ranges();
}

/// The name of every operator and overload.
#[pyfunction]
fn operators() -> Vec<&'static str> {
    ops::operators().iter().flat_map(|operator| [&[operator.name()], operator.aliases()].concat()).collect()
}

/// For the tests, which have no other way to lose a device.
#[pyfunction]
fn _destroy_device(py: Python<'_>) -> PyResult<()> {
    let (device, _) = device(py)?.as_wgpu().ok_or_else(|| Error::new_err("the interpreter cannot be lost"))?;
    device.destroy();
    Ok(())
}

#[pymodule]
mod _tilewright {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        _count_fractions_in_ranges, _destroy_device, _random_state, _set_random_state, Error,
        call::call,
        device::{adapters, synchronize, use_adapter},
        device_name,
        extension::load_operators,
        graph::{PyCompiledGraph, compile_graph},
        launch_count, manual_seed, operators,
        tensor::{PySparseTensor, PyTensor, from_torch},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::backend::add_to(module)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
