"""Derivatives that PyTorch lacks for operators which it gives to accelerators alone, or cannot take twice."""

from typing import Any

import torch
from torch import Tensor
from torch._functorch.eager_transforms import enable_inplace_requires_grad
from torch.autograd import forward_ad

from ._table import Function, Operator, aten, untraced

_KEY = "AutogradPrivateUse1"
# A registration lasts as long as its library.
_operators = torch.library.Library("aten", "IMPL")


def _tangents(args: tuple[Any, ...]) -> dict[int, Any]:
    """The primal and the tangent of each argument that has one, by position."""
    duals = {at: forward_ad.unpack_dual(value) for at, value in enumerate(args) if isinstance(value, Tensor)}
    return {at: dual for at, dual in duals.items() if dual.tangent is not None}


def _with_forward_mode(op: Operator, differentiable: int) -> Function:
    """A gradient is linear in the result's, so its own gradient is the derivative in forward mode."""
    theirs = torch.library.get_kernel(op, _KEY)

    def run(keys: Any, *args: Any) -> Any:
        duals = _tangents(args) if forward_ad._current_level >= 0 else None
        if not duals:
            return theirs.call_boxed(keys, *args)
        primals, tangents = zip(*duals.values(), strict=True)

        def call(*varied: Tensor) -> Any:
            changes = dict(zip(duals, varied, strict=True))
            return op(*(changes.get(at, value) for at, value in enumerate(args)))

        results = call(*primals)
        tensors = (value for value in (*args, *tangents) if isinstance(value, Tensor))
        is_followed = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
        with enable_inplace_requires_grad(True):
            _, slopes = torch.autograd.functional.jvp(
                lambda *varied: call(*varied)[:differentiable], primals, tangents, is_followed
            )
        return *map(forward_ad.make_dual, results, slopes), *results[differentiable:]

    return run


def _distances() -> Function:
    """PyTorch's `pairwise_distance` has every derivative, and its `_cdist_backward` has none."""
    theirs = torch.library.get_kernel(aten._cdist_forward.default, _KEY)

    def run(keys: Any, x1: Tensor, x2: Tensor, p: float, mode: int | None) -> Any:
        is_followed = torch.is_grad_enabled() and (x1.requires_grad or x2.requires_grad) or _tangents((x1, x2))
        if not is_followed:
            return theirs.call_boxed(keys, x1, x2, p, mode)
        # With no rows, this only checks the arguments.
        aten._cdist_forward(x1.detach()[..., :0, :], x2.detach(), p, mode)
        return torch.pairwise_distance(x1.unsqueeze(-2), x2.unsqueeze(-3), p, eps=0)

    return run


def _weight_norm_gradient(grad: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int) -> Any:
    """PyTorch's, for when it is differentiated again. It would take the saved norms for constants."""
    theirs = aten._weight_norm_differentiable_backward.default.decompose
    return theirs(grad, v, g, torch.norm_except_dim(v, 2, dim), dim)


def register() -> None:
    _operators.impl(aten._cdist_forward.default, untraced(_distances()), _KEY, with_keyset=True)
    _operators.impl(aten._weight_norm_differentiable_backward.default, untraced(_weight_norm_gradient), _KEY)
    for op, differentiable in (
        (aten._thnn_fused_gru_cell.default, 1),
        (aten._thnn_fused_lstm_cell.default, 2),
        (aten._weight_norm_interface.default, 1),
    ):
        _operators.impl(op, untraced(_with_forward_mode(op, differentiable)), _KEY, with_keyset=True)
