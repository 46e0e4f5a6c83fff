//! What `tilewright.torch` needs to be a PyTorch device: its tensors are PyTorch's own, and no Python runs in a call.

mod addresses;
mod attention;
mod autocast;
mod composed;
mod dlpack;
mod events;
mod foreach;
mod fused;
mod generators;
mod guard;
mod hooks;
mod kernel;
mod memory;
mod profiler;
mod storages;
mod tensors;
mod transfers;
mod views;
mod vtable;

use pyo3::prelude::*;

pub(crate) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<kernel::Kernel>()?;
    module.add_class::<attention::Attention>()?;
    module.add_class::<attention::AttentionGradient>()?;
    module.add_class::<autocast::Autocast>()?;
    module.add_class::<foreach::Foreach>()?;
    module.add_class::<transfers::Transfer>()?;
    module.add_class::<composed::Composed>()?;
    module.add_class::<fused::Builder>()?;
    module.add_class::<fused::Fused>()?;
    module.add_class::<fused::PyVariable>()?;
    module.add_function(wrap_pyfunction!(guard::take_over, module)?)?;
    module.add_function(wrap_pyfunction!(hooks::take_over, module)?)?;
    module.add_function(wrap_pyfunction!(views::register, module)?)?;
    module.add_function(wrap_pyfunction!(profiler::stubs, module)?)?;
    module.add_function(wrap_pyfunction!(profiler::time_launches, module)?)?;
    module.add_function(wrap_pyfunction!(memory::free_and_total_memory, module)?)?;
    module.add_function(wrap_pyfunction!(crate::error::raise_postponed, module)?)?;
    module.add_function(wrap_pyfunction!(crate::device::is_in_bad_fork, module)?)?;
    module.add_function(wrap_pyfunction!(storages::swap_memory, module)?)?;
    module.add_function(wrap_pyfunction!(memory::memory, module)?)?;
    module.add_function(wrap_pyfunction!(memory::reset_peak_memory, module)?)?;
    module.add_function(wrap_pyfunction!(memory::empty_pool, module)?)?;
    module.add_function(wrap_pyfunction!(transfers::item, module)?)?;
    module.add_function(wrap_pyfunction!(kernel::require_ours, module)?)?;
    module.add_function(wrap_pyfunction!(transfers::upload, module)?)?;
    module.add_function(wrap_pyfunction!(transfers::download, module)?)
}
