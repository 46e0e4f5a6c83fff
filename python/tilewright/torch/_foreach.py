"""The operators on lists that optimizers call. Their tensors share launches."""

import math
from typing import Any

import torch
from torch import Tensor

from ._table import KERNELS, NAME, NATIVE, Function, Operator, aten, composition, kernel, native, overload

_STEMS = """abs add addcdiv addcmul clamp_max clamp_min copy div exp lerp log maximum minimum mul neg pow reciprocal
    rsqrt sigmoid sign sqrt sub zero""".split()


def _each(op: Operator, single: Operator) -> Function:
    each, keywords = native(single).each, [argument.name for argument in op._schema.arguments if argument.kwarg_only]
    in_turn = torch._C.DispatchKey.CompositeExplicitAutograd

    def run(tensors: list[Tensor], *args: Any, **kwargs: Any) -> Any:
        # Optimizers keep their step counts on the CPU, and a copy may come from there.
        if not tensors or tensors[0].device.type != NAME or single is aten.copy_.default and _crosses(tensors, args[0]):
            return op._op_dk(in_turn, tensors, *args, **kwargs)
        results = each(tensors, *args, *(kwargs[name] for name in keywords if name in kwargs))
        if results is None:
            torch._C._increment_version(tensors)
        return results

    return run


def _crosses(*lists: list[Tensor]) -> bool:
    return any(tensor.device.type != NAME or tensor.is_neg() for tensors in lists for tensor in tensors)


for _stem in (stem + ending for stem in _STEMS for ending in ("", "_")):
    _single = next((op for op in NATIVE if op.overloadpacket.__name__ == _stem and "mode" not in str(op)), None)
    for _name in ("default", "Scalar", "ScalarList", "List", "Tensor"):
        # In these two, that overload has a tensor of numbers for the list.
        is_other = _name == "Tensor" and _stem.startswith("addc")
        if _single and not is_other and (_op := overload(f"aten._foreach_{_stem}.{_name}")):
            KERNELS[_op] = _each(_op, _single)


@kernel(aten._amp_foreach_non_finite_check_and_unscale_.default)
def unscale_(tensors: list[Tensor], found_inf: Tensor, inv_scale: Tensor) -> None:
    if filled := [tensor for tensor in tensors if tensor.numel()]:
        found_inf.masked_fill_(~torch.stack(torch._foreach_norm(filled, math.inf)).isfinite().all(), 1)
    torch._foreach_mul_(tensors, inv_scale.reshape(()))


@composition(aten._amp_update_scale_.default)
def update_scale_(scale: Tensor, streak: Tensor, found: Tensor, growth: float, backoff: float, interval: int) -> Tensor:
    has_failed = (found != 0).reshape(scale.shape)
    is_due, grown = streak + 1 == interval, scale * growth
    scale.copy_(torch.where(has_failed, scale * backoff, torch.where(is_due & grown.isfinite(), grown, scale)))
    streak.copy_(torch.where(has_failed | is_due, 0, streak + 1))
    return scale
