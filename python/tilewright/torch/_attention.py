"""Puts the fused kernels behind `scaled_dot_product_attention`. PyTorch lets only C++ add to its choice of kernels."""

from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from .._tilewright import Error
from ._table import AUTHORED, aten, native, untraced

_MOST_DEPTH = 256
_DTYPES = (torch.float16, torch.bfloat16, torch.float32)
#: Another subclass would not know our operators.
_CLASSES = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)
_PARAMETERS = """Tensor query, Tensor key, Tensor value, Tensor? attn_mask, float dropout_p, Tensor? seed,
    bool is_causal, float? scale"""

_public = aten.scaled_dot_product_attention.default
_own, _operators = torch.library.Library("tilewright", "FRAGMENT"), torch.library.Library("aten", "IMPL")
_own.define(f"attention({_PARAMETERS}) -> (Tensor, Tensor)")
_own.define(
    f"attention_backward(Tensor grad, Tensor out, Tensor log_sums, {_PARAMETERS}, bool[4] output_mask) -> Tensor[]"
)
_forward, _backward = torch.ops.tilewright.attention.default, torch.ops.tilewright.attention_backward.default


def _empty_with_depth(like: Tensor, depth: int) -> Tensor:
    """As the kernels lay out their results."""
    if like.dim() == 4 and like.stride(1) < like.stride(2):
        return like.new_empty(like.shape[0], like.shape[2], like.shape[1], depth).transpose(1, 2)
    return like.new_empty(*like.shape[:-1], depth)


def _traced_forward(query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return _empty_with_depth(query, value.shape[-1]), query.new_empty(query.shape[:-1], dtype=torch.float32)


def _traced_backward(grad: Tensor, out: Tensor, log_sums: Tensor, *rest: Any) -> list[Tensor]:
    query, key, value, mask, *_, wanted = rest
    gradients = [_empty_with_depth(factor, factor.shape[-1]) for factor in (query, key, value)]
    if wanted[3]:
        gradients.append(mask.new_empty(*query.shape[:-1], key.shape[-2]))
    return [gradient for gradient, is_wanted in zip(gradients, wanted, strict=False) if is_wanted]


def _with_stored_scores(query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Any:
    return _public.decompose(query, key, value, *args, **kwargs)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *args: Any) -> Any:
        query, key, value, mask, dropout_p, seed, is_causal, scale = args
        out, log_sums = _forward(*args)
        context.save_for_backward(out, log_sums, query, key, value, mask, seed)
        context.options = dropout_p, is_causal, scale
        return out

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (out, log_sums, *inputs, seed), (dropout_p, is_causal, scale) = context.saved_tensors, context.options
        wanted = context.needs_input_grad[:4]
        if not torch.is_grad_enabled():
            found = _backward(grads[0], out, log_sums, *inputs, dropout_p, seed, is_causal, scale, wanted)
        elif dropout_p:
            raise Error("attention with dropout has second gradients only under `sdpa_kernel(SDPBackend.MATH)`")
        else:
            # One tensor may be given twice, and each of its uses has a gradient of its own.
            inputs = [None if tensor is None else tensor.view_as(tensor) for tensor in inputs]
            out = _with_stored_scores(*inputs, is_causal=is_causal, scale=scale, enable_gqa=inputs[0].dim() > 2)
            sources = [tensor for tensor, is_wanted in zip(inputs, wanted, strict=True) if is_wanted]
            found = torch.autograd.grad(out, sources, grads, create_graph=True)
        each = iter(found)
        return tuple(next(each) if is_wanted else None for is_wanted in context.needs_input_grad)


def _is_wanted() -> bool:
    """`sdpa_kernel` can ask for the plain formula, which is the only one that `torch.func` and export can follow."""
    is_enabled = torch._C._get_flash_sdp_enabled() or torch._C._get_mem_efficient_sdp_enabled()
    is_transformed = torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0
    return (is_enabled or not torch._C._get_math_sdp_enabled()) and not (
        is_transformed or torch.compiler.is_exporting()
    )


def _suits(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> bool:
    sizes, key_sizes, value_sizes = query.shape, key.shape, value.shape
    if type(query) not in _CLASSES or query.dtype not in _DTYPES or not len(sizes) == len(key_sizes) >= 2:
        return False
    has_its_heads = enable_gqa or len(sizes) == 2 or key_sizes[-3] == sizes[-3] or key_sizes[-3] == 1
    is_broadcast = sizes[:-3] != key_sizes[:-3] or key_sizes[:-1] != value_sizes[:-1]
    return has_its_heads and not is_broadcast and sizes[-1] <= _MOST_DEPTH and value_sizes[-1] <= _MOST_DEPTH


@untraced
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if not (_suits(query, key, value, enable_gqa) and _is_wanted()):
        return _with_stored_scores(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    seed = torch.randint(2**62, (), device=query.device) if dropout_p else None
    args = query, key, value, attn_mask, dropout_p, seed, is_causal, scale
    return _Attention.apply(*args) if torch.is_grad_enabled() else _forward(*args)[0]


for _op, _traced in ((_forward, _traced_forward), (_backward, _traced_backward)):
    _own.impl(_op, native(_op), "PrivateUse1")
    _own.impl(_op, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(_op, _traced, lib=_own)
    AUTHORED.add(_op)
for _key in ("AutogradPrivateUse1", "PrivateUse1"):
    _operators.impl(_public, _attention, _key)
