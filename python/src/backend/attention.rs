//! Binds `scaled_dot_product_attention` to the fused kernels. Tensors may be those of a trace, whose sizes are symbols.

use crate::torch::Torch;
use pyo3::types::{PyDict, PyModule, PyTuple};
use pyo3::{intern, prelude::*, sync::PyOnceLock};
use tilewright::{DType, ops, ops::Value};

type Object<'py> = Bound<'py, PyAny>;

/// What a function of PyTorch's that takes no argument says.
macro_rules! asks {
    ($py:expr, $module:literal, $function:literal) => {{
        static FUNCTION: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        FUNCTION.import($py, $module, $function)?.call0()?.is_truthy()?
    }};
}

/// `sdpa_kernel` can ask for the plain formula, which is the only one that `torch.func` and export can follow.
fn is_wanted(py: Python<'_>) -> PyResult<bool> {
    static FORWARD_MODE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let forward_mode = FORWARD_MODE.import(py, "torch.autograd", "forward_ad")?;
    let is_enabled = asks!(py, "torch._C", "_get_flash_sdp_enabled")
        || asks!(py, "torch._C", "_get_mem_efficient_sdp_enabled")
        || !asks!(py, "torch._C", "_get_math_sdp_enabled");
    let is_transformed = asks!(py, "torch._C", "_are_functorch_transforms_active")
        || forward_mode.getattr(intern!(py, "_current_level"))?.ge(0)?;
    Ok(is_enabled && !is_transformed && !asks!(py, "torch.compiler", "is_exporting"))
}

/// The kernel of `scaled_dot_product_attention`.
#[pyclass(name = "_Attention", module = "tilewright", frozen)]
pub(super) struct Attention {
    /// `tilewright::attention`, and the same with autograd's record, which gives only the first result.
    forward: Py<PyAny>,
    with_gradient: Py<PyAny>,
    with_stored_scores: Py<PyAny>,
    /// Another subclass of `Tensor` would not know our operators.
    classes: Py<PyTuple>,
}

impl Attention {
    fn suits(&self, factors: [&Object<'_>; 3], enable_gqa: bool) -> PyResult<bool> {
        let py = factors[0].py();
        let dtype = Torch::get(py)?.constant(&factors[0].getattr(intern!(py, "dtype"))?);
        let shape = |at: usize| PyResult::Ok(factors[at].getattr(intern!(py, "shape"))?.cast_into::<PyTuple>()?);
        let (query, key, value) = (shape(0)?, shape(1)?, shape(2)?);
        let rank = query.len();
        if !(self.classes.bind(py).contains(factors[0].get_type())?
            && matches!(dtype, Some(Value::DType(DType::F16 | DType::Bf16 | DType::F32)))
            && rank >= 2
            && [key.len(), value.len()] == [rank; 2])
        {
            return Ok(false);
        }
        let (heads, depth) = (rank.saturating_sub(3), rank - 1);
        let key_heads = key.get_item(heads)?;
        let has_its_heads = enable_gqa || rank == 2 || key_heads.eq(query.get_item(heads)?)? || key_heads.eq(1)?;
        Ok(has_its_heads
            && query.get_slice(0, heads).eq(key.get_slice(0, heads))?
            && key.get_slice(0, depth).eq(value.get_slice(0, depth))?
            && query.get_item(depth)?.le(ops::MOST_ATTENTION_DEPTH)?
            && value.get_item(depth)?.le(ops::MOST_ATTENTION_DEPTH)?)
    }
}

/// What decides which weights are dropped.
fn new_seed<'py>(query: &Object<'py>) -> PyResult<Object<'py>> {
    static RANDINT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (py, options) = (query.py(), PyDict::new(query.py()));
    options.set_item(intern!(py, "device"), query.getattr(intern!(py, "device"))?)?;
    RANDINT.import(py, "torch", "randint")?.call((1_i64 << 62, PyTuple::empty(py)), Some(&options))
}

#[pymethods]
impl Attention {
    #[new]
    fn new(forward: Py<PyAny>, with_gradient: Py<PyAny>, with_stored_scores: Py<PyAny>, classes: Py<PyTuple>) -> Self {
        Self { forward, with_gradient, with_stored_scores, classes }
    }

    #[pyo3(signature = (query, key, value, attn_mask = None, dropout_p = 0.0, is_causal = false, *, scale = None, enable_gqa = false))]
    #[expect(clippy::too_many_arguments, reason = "they are those of the schema")]
    fn __call__<'py>(
        &self,
        query: &Object<'py>,
        key: &Object<'py>,
        value: &Object<'py>,
        attn_mask: Option<Object<'py>>,
        dropout_p: f64,
        is_causal: bool,
        scale: Option<f64>,
        enable_gqa: bool,
    ) -> PyResult<Object<'py>> {
        let py = query.py();
        if !(self.suits([query, key, value], enable_gqa)? && is_wanted(py)?) {
            let args = (query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa);
            return self.with_stored_scores.bind(py).call1(args);
        }
        let seed = (dropout_p != 0.0).then(|| new_seed(query)).transpose()?;
        let args = (query, key, value, attn_mask, dropout_p, seed, is_causal, scale);
        if asks!(py, "torch", "is_grad_enabled") {
            return self.with_gradient.bind(py).call1(args);
        }
        self.forward.bind(py).call1(args)?.get_item(0)
    }
}

/// The two methods of a `torch.autograd.Function` for `tilewright::attention`.
#[pyclass(name = "_AttentionGradient", module = "tilewright", frozen)]
pub(super) struct AttentionGradient {
    forward: Py<PyAny>,
    backward: Py<PyAny>,
    /// Takes the same arguments, and has gradients itself.
    differentiable_backward: Py<PyAny>,
}

#[pymethods]
impl AttentionGradient {
    #[new]
    fn new(forward: Py<PyAny>, backward: Py<PyAny>, differentiable_backward: Py<PyAny>) -> Self {
        Self { forward, backward, differentiable_backward }
    }

    #[pyo3(signature = (context, *args))]
    fn forward<'py>(&self, context: &Object<'py>, args: &Bound<'py, PyTuple>) -> PyResult<Object<'py>> {
        let py = context.py();
        let [query, key, value, mask, dropout_p, seed, is_causal, scale] = args.extract::<[Object<'py>; 8]>()?;
        let [out, log_sums] = self.forward.bind(py).call1(args)?.extract::<[Object<'py>; 2]>()?;
        context.call_method1(intern!(py, "save_for_backward"), (&out, log_sums, query, key, value, mask, seed))?;
        context.setattr(intern!(py, "options"), (dropout_p, is_causal, scale))?;
        Ok(out)
    }

    fn backward<'py>(&self, context: &Object<'py>, grad: &Object<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let py = context.py();
        let saved = context.getattr(intern!(py, "saved_tensors"))?;
        let [out, log_sums, query, key, value, mask, seed] = saved.extract::<[Object<'py>; 7]>()?;
        let [dropout_p, is_causal, scale] = context.getattr(intern!(py, "options"))?.extract::<[Object<'py>; 3]>()?;
        let needed: Vec<bool> = context.getattr(intern!(py, "needs_input_grad"))?.extract()?;
        let backward =
            if asks!(py, "torch", "is_grad_enabled") { &self.differentiable_backward } else { &self.backward };
        let args = (grad, out, log_sums, query, key, value, mask, dropout_p, seed, is_causal, scale, &needed[..4]);
        let mut found = backward.bind(py).call1(args)?.try_iter()?;
        let gradients = needed.iter().map(|&is_needed| is_needed.then(|| found.next()).flatten().transpose());
        PyTuple::new(py, gradients.collect::<PyResult<Vec<_>>>()?)
    }
}
