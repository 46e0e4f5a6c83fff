"""Runs on the CPU an operator that the device lacks."""

import os
import warnings
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from .._tilewright import Error
from ._generators import next_seed
from ._table import NAME, Operator, is_view, written

_VARIABLE = "TILEWRIGHT_FALLBACK"
_warned: set[Operator] = set()


class FallbackWarning(UserWarning):
    """An operator runs on the CPU, which costs a wait for the device and a copy each way."""


def _is_allowed() -> bool:
    value = os.environ.get(_VARIABLE) or "1"
    if value not in ("0", "1"):
        raise Error(f'argument `{_VARIABLE}`: "{value}" is not one of 0, 1')
    return value == "1"


def _is_on_device(value: Any) -> bool:
    return isinstance(value, Tensor) and value.device.type == NAME


def _with_generator(op: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A draw follows the device's random numbers, which a checkpoint replays, and leaves the CPU's alone."""
    names = [parameter.name for parameter in op._schema.arguments]
    if "generator" not in names:
        return args, kwargs
    at = names.index("generator")
    given = args[at] if at < len(args) else kwargs.get("generator")
    generator = torch.Generator().manual_seed(next_seed(given))
    if at < len(args):
        return (*args[:at], generator, *args[at + 1 :]), kwargs
    return args, kwargs | {"generator": generator}


def run_on_cpu(op: Operator, /, *args: Any, **kwargs: Any) -> Any:
    # A view of a copy would not alias its argument.
    if (
        not _is_allowed()
        or is_view(op)
        or not torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CPU")
    ):
        raise Error(f"{op}: the {NAME} device has no such operator")
    if op not in _warned:
        message = f"{op} runs on the CPU, since the {NAME} device lacks it. {_VARIABLE}=0 makes this an error."
        warnings.warn(message, FallbackWarning, stacklevel=1)
        _warned.add(op)

    originals = {id(leaf): leaf for leaf in tree_leaves((args, kwargs)) if _is_on_device(leaf)}
    copies = {key: tensor.detach().cpu() for key, tensor in originals.items()}

    def to_host(value: Any) -> Any:
        is_our_device = isinstance(value, torch.device) and value.type == NAME
        return torch.device("cpu") if is_our_device else copies.get(id(value), value)

    host_args, host_kwargs = _with_generator(op, *tree_map(to_host, (args, kwargs)))
    # The device's autocast has had its say, and the CPU's has none.
    with torch.autocast("cpu", enabled=False):
        results = op(*host_args, **host_kwargs)

    changed = {id(copies.get(id(tensor), tensor)): tensor for tensor in written(op, args, kwargs)}
    for tensor in filter(_is_on_device, changed.values()):
        copy = copies[id(tensor)]
        (tensor if tensor.shape == copy.shape else tensor.resize_(copy.shape)).copy_(copy)

    def to_device(value: Any) -> Any:
        if id(value) in changed:
            return changed[id(value)]
        if isinstance(value, Tensor) and (value.layout != torch.strided or value.is_quantized):
            raise Error(f"{op}: the {NAME} device has no sparse or quantized tensors")
        return value.to(NAME) if isinstance(value, Tensor) else value

    return tree_map(to_device, results)
