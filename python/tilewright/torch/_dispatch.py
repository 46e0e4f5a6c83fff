"""Finds the function for each ATen operator, and tells PyTorch's dispatcher."""

import threading
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from .._tilewright import Error, _Composed, _count_fractions_in_ranges, operators
from ._checks import EXACT_OUT, checked
from ._fallback import run_on_cpu
from ._table import (
    COMPOSITIONS,
    FOLLOWED,
    KERNELS,
    NATIVE,
    Function,
    Operator,
    aten,
    has_kernel,
    native,
    untraced,
)

_OPTIONS = ("dtype", "layout", "device", "pin_memory")
# A registration lasts as long as its library.
_operators, _all_others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")


def _is_ours(op: Operator) -> bool:
    """PyTorch makes views itself, and `new_*` may name another device. A composite has no gradient of its own."""
    is_composite = has_kernel(op, "CompositeImplicitAutograd") and not (has_kernel(op, "CPU") or has_kernel(op, "CUDA"))
    # `torch.jit.trace` records only `_convolution`, which PyTorch's own `convolution` calls.
    if op is aten.convolution.default:
        return False
    return op in NATIVE and not (native(op).is_view or is_composite or op.name().startswith("aten::new_"))


@cache
def own_function(op: Operator) -> Function | None:
    if function := KERNELS.get(op) or COMPOSITIONS.get(op):
        return _Composed(str(op), untraced(checked(op, untraced(function))))
    # Another library's operators exist only once it is imported, so they are looked for at their first call.
    return native(op) if _is_ours(op) or op.namespace != "aten" and str(op) in operators() else None


class _Running(threading.local):
    def __init__(self) -> None:
        self.operators: set[int] = set()


_running = _Running()


def _unless_circular(op: Operator, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """PyTorch's decomposition of an operator that has no parts is a call of that operator."""
    # An operator hashes in Python, where Ctrl-C could keep it from being removed.
    key = id(op)
    if key in _running.operators:
        return run_on_cpu(op, *args, **kwargs)
    try:
        _running.operators.add(key)
        return function(*args, **kwargs)
    finally:
        _running.operators.discard(key)


def _parameters(op: Operator) -> list[tuple[str, str]]:
    arguments = op._schema.arguments
    return [(a.name, str(a.type)) for a in arguments if not a.is_out and not (a.kwarg_only and a.name in _OPTIONS)]


def _functional_form(op: Operator, stem: str) -> "Operator | None":
    packet = getattr(aten, stem, None) if op.namespace == "aten" else None
    forms = (getattr(packet, name) for name in packet.overloads()) if packet else ()
    alike = (form for form in forms if not form._schema.is_mutable and _parameters(form) == _parameters(op))
    return next((form for form in alike if torch._C._dispatch_has_kernel(form.name())), None)


def _store(op: Operator, result: Tensor, out: Tensor) -> Tensor:
    if out.device != result.device:
        raise Error(f"{op}: the result is on {result.device}, but the tensor for it is on {out.device}")
    is_exact = op.overloadpacket.__name__ in EXACT_OUT
    if result.dtype != out.dtype and (is_exact or not torch.can_cast(result.dtype, out.dtype)):
        raise Error(f"{op}: a tensor of {out.dtype} cannot hold a result of {result.dtype}")
    return out.copy_(result)


def _writing_out(op: Operator, form: Operator) -> Function:
    outs = [argument.name for argument in op._schema.arguments if argument.is_out]
    options = {argument.name for argument in form._schema.arguments if argument.kwarg_only}

    def run(*args: Any, **kwargs: Any) -> Any:
        targets = [kwargs.pop(name) for name in outs]
        if "device" in options:
            kwargs["device"] = targets[0].device
        if "dtype" in options and kwargs.get("dtype") is None:
            kwargs["dtype"] = targets[0].dtype
        results = function_for(form)(*args, **kwargs)
        for result, out in zip([results] if len(outs) == 1 else results, targets, strict=True):
            _store(op, result, out if out.shape == result.shape else out.resize_(result.shape))
        return targets[0] if len(outs) == 1 else tuple(targets)

    return run


def _writes_one_tensor(op: Operator) -> bool:
    types = [str(argument.type) for argument in op._schema.arguments if argument.alias_info]
    return types == ["Tensor"]


def _in_place(op: Operator, form: Operator, input: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
    result = function_for(form)(input, *args, **kwargs)
    if result.shape != input.shape:
        raise Error(f"{op}: the result has sizes {list(result.shape)}, but `input` has {list(input.shape)}")
    return _store(op, result, input)


@cache
def function_for(op: Operator) -> Function:
    return own_function(op) or _Composed(str(op), _derived(op))


def _derived(op: Operator) -> Function:
    """A function that is made by rule from the functional form, or else PyTorch's decomposition, or else the CPU's."""
    stem = op.overloadpacket.__name__
    if any(argument.is_out for argument in op._schema.arguments) and (form := _functional_form(op, stem)):
        return _writing_out(op, form)
    form = _functional_form(op, stem[:-1]) if stem.endswith("_") and _writes_one_tensor(op) else None
    if op in decomposition_table and form not in COMPOSITIONS:
        return checked(op, partial(_unless_circular, op, decomposition_table[op]))
    if form:
        return partial(_in_place, op, form)
    if has_kernel(op, "CompositeExplicitAutograd") or has_kernel(op, "CompositeImplicitAutograd"):
        return partial(_unless_circular, op, op)
    return partial(run_on_cpu, op)


def _any_other(op: Operator, /, *args: Any, **kwargs: Any) -> Any:
    return function_for(op)(*args, **kwargs)


def register() -> None:
    # PyTorch 2.11 drops the fraction, and later versions do not.
    if len(torch.arange(1.5, dtype=torch.int64, device="cpu")) == 2:
        _count_fractions_in_ranges()
    for op in {*NATIVE, *KERNELS, *COMPOSITIONS}:
        if function := own_function(op):
            _operators.impl(op, function, "PrivateUse1")
    # PyTorch's own forms of these come before our rule, and go to helpers that the device lacks.
    for op in (aten.cummax.out, aten.cummin.out, aten.logcumsumexp.out, aten.mode.values):
        _operators.impl(op, function_for(op), "PrivateUse1")
    for op in FOLLOWED:
        _operators.impl(op, own_function(op), "AutogradPrivateUse1")
    _all_others.fallback(untraced(_any_other), "PrivateUse1")
