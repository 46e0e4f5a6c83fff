"""The operators one at a time, on ordinary tensors, as BackendBench calls them."""

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from .._tilewright import SparseTensor
from ._dispatch import own_function
from ._table import COMPOSITIONS, NAME, NATIVE, Operator, is_view, native, overload, written

_operator: Any = cache(overload)


class Backend:
    """`op in backend` says whether tilewright has an ATen overload, and `backend[op]` is a function for it.

    The function copies its tensors to the device, and its results back to where the first tensor was.
    """

    name = NAME

    def __contains__(self, op: object) -> bool:
        return op in NATIVE or op in COMPOSITIONS

    def __getitem__(self, op: Operator) -> Any:
        if op not in self:
            raise KeyError(f"{op}: tilewright has no such operator")
        # An operator cannot be pickled, and its name can.
        return partial(_run_named, str(op))


def _layout(tensor: Tensor) -> tuple[Any, Any, Any]:
    return tensor.shape, tensor.stride(), tensor.storage_offset()


def _run_named(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return _run(_operator(name), *args, **kwargs)


@torch.no_grad()
def _run(op: Operator, /, *args: Any, **kwargs: Any) -> Any:
    originals = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
    home = kwargs.get("device") or (originals[0].device if originals else torch.get_default_device())
    storages: dict[object, Tensor] = {}
    copies: dict[int, Tensor] = {}
    for original in originals:
        tensor = original.resolve_conj().resolve_neg()
        key = original.untyped_storage() if tensor is original else id(original), tensor.dtype
        if key not in storages:
            length = tensor.untyped_storage().nbytes() // tensor.element_size()
            storages[key] = tensor.as_strided([length], [1], 0).to(NAME)
        copies[id(original)] = storages[key].as_strided(*_layout(tensor))
    moved_args, moved_kwargs = tree_map_only(Tensor, lambda tensor: copies[id(tensor)], (args, kwargs))
    if any(parameter.name == "device" for parameter in op._schema.arguments):
        moved_kwargs["device"] = torch.device(NAME)
    # The dispatcher knows of no sparse tensors on the device.
    results = (native(op) if kwargs.get("layout") == torch.sparse_coo else own_function(op) or op)(
        *moved_args, **moved_kwargs
    )

    for tensor in written(op, args, kwargs):
        copy = copies[id(tensor)]
        tensor.as_strided_(*_layout(copy)) if is_view(op) else tensor.copy_(copy)

    def brought_back(result: Tensor) -> Tensor:
        for original in originals:
            if result is copies[id(original)]:
                return original
            if result.untyped_storage() is copies[id(original)].untyped_storage():
                return original.as_strided(*_layout(result))
        return result.to(home)

    if isinstance(results, SparseTensor):
        return results.to_torch().to(home)
    return tree_map_only(Tensor, brought_back, results)
