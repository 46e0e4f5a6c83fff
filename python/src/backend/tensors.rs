//! PyTorch's tensors as ours, and ours as PyTorch's.

use super::{
    addresses,
    dlpack::{Description, Exchange, Place},
};
use crate::{device, raise, value::invalid};
use pyo3::{intern, prelude::*, types::PyTuple};
use tilewright::{Error, ErrorKind, Result, Tensor, TensorSpec, ops::Value};

/// Which of the CPU's tensors are copied to the device, and not refused.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Uploads {
    None,
    /// Those of rank 0, which PyTorch lets stand for numbers.
    Numbers,
    All,
}

/// None unless a tensor has one of our dtypes, and no pending conjugation or negation.
pub(super) fn describe_plain(tensor: &Bound<'_, PyAny>) -> PyResult<Option<Description>> {
    let (py, has) = (tensor.py(), |flag| tensor.call_method0(flag)?.is_truthy());
    // DLPack cannot describe some tensors, such as those with no storage.
    let Ok(described @ Description { dtype: Some(dtype), .. }) = Exchange::get(py)?.describe(tensor) else {
        return Ok(None);
    };
    let is_pending = has(intern!(py, "is_neg"))? || dtype.is_complex() && has(intern!(py, "is_conj"))?;
    Ok((!is_pending).then_some(described))
}

/// Whether a tensor is on the device, and has the values that are stored.
pub(super) fn is_plainly_ours(tensor: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(describe_plain(tensor)?.is_some_and(|described| described.place == Place::Device))
}

/// Whether a `torch.device` is of our type.
pub(super) fn is_ours(device: &Bound<'_, PyAny>) -> PyResult<bool> {
    device.getattr(intern!(device.py(), "type"))?.eq(intern!(device.py(), "tilewright"))
}

/// The same view of the same storage.
pub(super) fn unwrap(object: &Bound<'_, PyAny>, uploads: Uploads) -> Result<Tensor> {
    let py = object.py();
    let described = Exchange::get(py).and_then(|exchange| exchange.describe(object)).map_err(invalid)?;
    let Description { place, address, dtype, sizes, strides } = described;
    let attribute = |name: &str| object.getattr(name).map_or_else(|error| error.to_string(), |value| value.to_string());
    let unsupported = |cause: String| Error::new(ErrorKind::Unsupported, cause);
    // The gradient of a product with a complex number gets that number as a complex128 tensor on the CPU.
    let is_number = place == Place::Host && sizes.is_empty() && uploads != Uploads::None;
    if dtype.is_none() && is_number && attribute("dtype") == "torch.complex128" {
        return unwrap(&object.call_method0("cfloat").map_err(invalid)?, uploads);
    }
    let dtype = dtype.ok_or_else(|| unsupported(format!("{} is not supported", attribute("dtype"))))?;
    if dtype.is_complex() && object.call_method0("is_conj").and_then(|truth| truth.is_truthy()).map_err(invalid)? {
        // PyTorch leaves this to the kernels of products.
        return match uploads {
            Uploads::None => Err(unsupported("has a pending conjugation: call `resolve_conj` first".into())),
            _ => unwrap(&object.call_method0("resolve_conj").map_err(invalid)?, uploads),
        };
    }
    // PyTorch resolves a negation before it calls a kernel, but not in a list of indices or for a graph.
    if uploads == Uploads::All
        && object.call_method0(intern!(py, "is_neg")).and_then(|truth| truth.is_truthy()).map_err(invalid)?
    {
        return unwrap(&object.call_method0("resolve_neg").map_err(invalid)?, uploads);
    }
    let may_upload = uploads == Uploads::All || uploads == Uploads::Numbers && sizes.is_empty();
    if place != Place::Device && !(place == Place::Host && may_upload) {
        return Err(invalid(format!("is on {}, but must be on tilewright", attribute("device"))));
    }
    let device = device(py).map_err(invalid)?;
    if sizes.contains(&0) {
        return Tensor::empty_strided(device, &sizes, &strides, dtype);
    }
    if place == Place::Host && !address.is_null() {
        let len = TensorSpec::strided(dtype, &sizes, &strides, 0).span() * dtype.size();
        // SAFETY: `object` keeps its span alive. As for any of PyTorch's own reads, the caller must not write to it or
        // resize it from another thread meanwhile.
        let bytes = unsafe { std::slice::from_raw_parts(address, len) };
        return py.detach(|| Tensor::from_bytes(device, bytes, dtype)?.as_strided(&sizes, &strides, 0));
    }
    let view = |storage: &Tensor, skipped: usize| {
        storage.reinterpreted(TensorSpec::strided(dtype, &sizes, &strides, skipped / dtype.size()))
    };
    addresses::with_storage(address.addr() as u64, view).unwrap_or_else(|| Err(invalid("has no memory of its own")))
}

/// The same view, in a new `torch.UntypedStorage` over the same memory.
pub(super) fn wrap(py: Python<'_>, tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    let exchange = Exchange::get(py)?;
    if tensor.span() == tensor.storage_len() || tensor.is_empty() {
        return exchange.adopt(py, tensor);
    }
    let whole = exchange.adopt(py, tensor.as_strided(&[tensor.storage_len()], &[1], 0).map_err(raise)?)?;
    whole.call_method1(intern!(py, "as_strided_"), (tensor.sizes(), tensor.strides(), tensor.offset()))
}

pub(super) fn wrap_value(py: Python<'_>, value: Value) -> PyResult<Bound<'_, PyAny>> {
    match value {
        Value::Tensor(tensor) => wrap(py, tensor),
        Value::List(items) => {
            let items = items.into_iter().map(|item| wrap_value(py, item)).collect::<PyResult<Vec<_>>>()?;
            PyTuple::new(py, items).map(Bound::into_any)
        }
        other => crate::value::to_python(py, other),
    }
}
