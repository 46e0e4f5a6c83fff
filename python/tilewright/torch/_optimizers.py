"""Optimizers with `fused=True`, which Transformers' `Trainer` asks for. They run as those with `foreach=True` do."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from ._table import KERNELS, aten, kernel, wide


@contextmanager
def _in_f32(*lists: list[Tensor]) -> Iterator[list[Any]]:
    """A fused step rounds 16-bit floats once, and its epsilon would be 0 in f16."""
    copies = [[tensor.to(wide(tensor.dtype)) for tensor in tensors] for tensors in lists]
    yield copies
    for tensors, results in zip(lists, copies, strict=True):
        if tensors and tensors[0] is not results[0]:
            torch._foreach_copy_(tensors, results)


def _unscale(grads: list[Tensor], grad_scale: Tensor | None) -> None:
    if grad_scale is not None:
        torch._foreach_div_(grads, grad_scale.item())


def _adam(
    is_decoupled: bool,
    params: list[Tensor],
    grads: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    greatest_squares: list[Tensor],
    steps: list[Tensor],
    *,
    lr: float | Tensor,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
    **options: Any,
) -> None:
    if not params or found_inf is not None and found_inf.item():
        return
    # The caller has counted this step, and `adam` counts it again.
    counts = list((torch.stack(steps).cpu() - 1).unbind())
    with _in_f32(params, grads, means, squares, greatest_squares) as (params, grads, means, squares, greatest):
        _unscale(grads, grad_scale)
        options |= {"foreach": True, "decoupled_weight_decay": is_decoupled, "lr": float(lr)}
        adam(params, grads, means, squares, greatest, counts, **options)


for _packet, _is_decoupled in ((aten._fused_adam_, False), (aten._fused_adamw_, True)):
    KERNELS[_packet.default] = KERNELS[_packet.tensor_lr] = partial(_adam, _is_decoupled)


@kernel(aten._fused_sgd_.default, aten._fused_sgd_.tensor_lr)
def _sgd(
    params: list[Tensor],
    grads: list[Tensor],
    momenta: list[Tensor],
    *,
    lr: float | Tensor,
    is_first_step: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
    **options: Any,
) -> None:
    if not params or found_inf is not None and found_inf.item():
        # The caller has made the momenta, and the next step reads them.
        if is_first_step and momenta:
            torch._foreach_zero_(momenta)
        return
    with _in_f32(params, grads, momenta) as (params, grads, momenta):
        _unscale(grads, grad_scale)
        buffers: list[Any] = [None] * len(params) if is_first_step or not momenta else momenta
        sgd(params, grads, buffers, foreach=True, lr=float(lr), **options)
        if is_first_step and momenta:
            torch._foreach_copy_(momenta, buffers)
