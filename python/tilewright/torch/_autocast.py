"""`torch.autocast`: products in the chosen 16-bit dtype, and what needs range or accuracy in f32."""

from typing import Any

import torch
from torch import Tensor

from ._table import NAME, Operator, overload, untraced

_NARROW = """addbmm addmm addmv baddbmm bmm conv1d conv2d conv3d conv1d.padding conv2d.padding conv3d.padding
    conv_transpose1d conv_transpose2d.input conv_transpose3d.input convolution einsum gru_cell linear lstm_cell matmul
    _convolution mm mv prelu scaled_dot_product_attention"""
_WIDE = """binary_cross_entropy binary_cross_entropy_with_logits cdist cosine_similarity cross_entropy_loss cumprod
    cumsum exp expm1 grid_sampler group_norm huber_loss kl_div l1_loss layer_norm linalg_vector_norm log log10 log1p
    log2 log_softmax.int logsumexp mse_loss nll_loss nll_loss2d pow.Tensor_Scalar pow.Tensor_Tensor prod prod.dim_int
    reciprocal rsqrt smooth_l1_loss softmax.int softplus sum sum.dim_IntList"""

_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)  # type: ignore[attr-defined]
_operators, _all_others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, list):
        return [_cast(item, dtype) for item in value]
    is_float = isinstance(value, Tensor) and value.is_floating_point() and value.dtype != torch.float64
    return value.to(dtype) if is_float and value.device.type == NAME else value


def _register(op: Operator, dtype: torch.dtype | None) -> None:
    def run(*args: Any, **kwargs: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(_KEY):
            return op(*_cast(list(args), dtype or torch.get_autocast_dtype(NAME)), **kwargs)

    _operators.impl(op, untraced(run), "AutocastPrivateUse1")


_all_others.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
for _names, _dtype in ((_NARROW, None), (_WIDE, torch.float32)):
    for _op in filter(None, (overload(f"aten.{name}") for name in _names.split())):
        _register(_op, _dtype)
