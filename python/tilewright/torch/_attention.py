"""Puts the fused kernels behind `scaled_dot_product_attention`. PyTorch lets only C++ add to its choice of kernels."""

from itertools import compress
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from .._tilewright import Error, _Attention, _AttentionGradient
from ._table import AUTHORED, aten, native, untraced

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


@untraced
def _with_stored_scores(*args: Any) -> Any:
    *by_position, scale, enable_gqa = args
    return _public.decompose(*by_position, scale=scale, enable_gqa=enable_gqa)


@untraced
def _differentiable_backward(grad: Tensor, out: Tensor, log_sums: Tensor, *rest: Any) -> Any:
    *inputs, dropout_p, _, is_causal, scale, wanted = rest
    if dropout_p:
        raise Error("attention with dropout has second gradients only under `sdpa_kernel(SDPBackend.MATH)`")
    # One tensor may be given twice, and each of its uses has a gradient of its own.
    inputs = [None if tensor is None else tensor.view_as(tensor) for tensor in inputs]
    out = _with_stored_scores(*inputs, 0.0, is_causal, scale, inputs[0].dim() > 2)
    return torch.autograd.grad(out, list(compress(inputs, wanted)), grad, create_graph=True)


_gradient = _AttentionGradient(_forward._op, _backward._op, _differentiable_backward)


class FusedAttention(torch.autograd.Function):
    forward, backward = _gradient.forward, _gradient.backward


# `Function.apply` only adds what `torch.func` needs, and that gets the plain formula.
_with_gradient = super(torch.autograd.Function, FusedAttention).apply
_attention = _Attention(_forward._op, _with_gradient, _with_stored_scores, _CLASSES)

for _op, _traced in ((_forward, _traced_forward), (_backward, _traced_backward)):
    _own.impl(_op, native(_op), "PrivateUse1")
    _own.impl(_op, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(_op, _traced, lib=_own)
    AUTHORED.add(_op)
for _key in ("AutogradPrivateUse1", "PrivateUse1"):
    _operators.impl(_public, _attention, _key)
