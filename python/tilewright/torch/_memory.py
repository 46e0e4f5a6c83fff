"""Resizing, and copies that cross devices or meet a pending conjugation or negation."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._tilewright import _download, _item, _Kernel, _require_ours, _Transfer, _upload
from . import _storage
from ._table import FOLLOWED, KERNELS, NAME, aten, kernel, native, untraced
from ._views import ON_CPU

_set_storage = partial(aten.set_.source_Storage_storage_offset._handle.redispatch_boxed, ON_CPU)
_copy, _convert = native(aten.copy_.default), native(aten._to_copy.default)


@kernel(aten.set_.default)
def set_(input: Tensor) -> Tensor:
    return aten.set_.source_Tensor(input, input.new_empty(0))


def _make_room(
    storage: torch.UntypedStorage, dtype: torch.dtype, offset: int, size: Sequence[int], stride: Sequence[int]
) -> None:
    if all(length > 0 for length in size):
        end = offset + 1 + sum((length - 1) * step for length, step in zip(size, stride, strict=False))
        _storage.resize_(storage, max(storage.nbytes(), end * dtype.itemsize))


@kernel(aten.set_.source_Storage_storage_offset)
def set_storage(
    input: Tensor, source: torch.UntypedStorage, storage_offset: int, size: Sequence[int], stride: Sequence[int] = ()
) -> Tensor:
    stride = stride or torch._prims_common.make_contiguous_strides_for(list(size))
    if source.device.type == NAME:
        _make_room(source, input.dtype, storage_offset, size, stride)
    return _set_storage(input, source, storage_offset, size, stride)


@kernel(aten.resize_.default)
def resize_(input: Tensor, size: Sequence[int], *, memory_format: torch.memory_format | None = None) -> Tensor:
    if input.shape == tuple(size) and memory_format is None:
        return input
    like = torch.empty(size, device="meta", memory_format=memory_format)
    _make_room(input.untyped_storage(), input.dtype, int(input.storage_offset()), size, like.stride())
    return input.as_strided_(size, like.stride(), input.storage_offset())


def _is_plain(tensor: Tensor) -> bool:
    return not (tensor.is_conj() or tensor.is_neg())


def _toggled(tensor: Tensor, like: Tensor) -> Tensor:
    """A view that is conjugated if `like` is, and negated if `like` is."""
    tensor = tensor.conj() if like.is_conj() else tensor
    return tensor._neg_view() if like.is_neg() else tensor


def _resolved(tensor: Tensor) -> Tensor:
    """With any pending negation and conjugation carried out."""
    if _is_plain(tensor) or tensor.device.type != NAME:
        return tensor.resolve_conj().resolve_neg()
    stored = _toggled(tensor, tensor)
    result = stored.neg() if tensor.is_neg() else stored.clone()
    if tensor.is_conj():
        torch.view_as_real(result)[..., 1].neg_()
    return result


def _packed(tensor: Tensor) -> Tensor:
    """Without gaps or repeats, which a transfer would carry along."""
    tensor = _resolved(tensor)
    return tensor if tensor.is_contiguous() or aten.is_non_overlapping_and_dense(tensor) else tensor.clone()


def to_copy(
    input: Tensor,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    memory_format: torch.memory_format | None = None,
    **_: Any,
) -> Tensor:
    source, target = input.device, device or input.device
    if source.type == target.type:
        _require_ours(target)
        return _convert(_resolved(input), dtype, layout, False, memory_format)
    # A change of dtype is made on the host, which has every dtype.
    changes: dict[str, Any] = {"dtype": dtype or input.dtype, "memory_format": memory_format or torch.preserve_format}
    if target.type == NAME:
        _require_ours(target)
        return _upload(_packed(input.to("cpu", **changes)))
    if target.type == "meta":
        return torch.empty_like(input, device=target, **changes)
    return _download(_packed(input)).to(target, **changes)


def clone(input: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return _convert(_resolved(input), None, None, False, memory_format)


def copy_(input: Tensor, src: Tensor | complex, non_blocking: bool = False) -> Tensor:
    if not isinstance(src, Tensor):
        return _copy(input, src) if _is_plain(input) else input.fill_(src)
    if input.device.type != NAME:
        return input.copy_(_download(_packed(src)))
    src = _resolved(src) if src.device.type == NAME else to_copy(src, dtype=input.dtype, device=input.device)
    if _is_plain(input):
        return _copy(input, src)
    _copy(_toggled(input, input), _resolved(_toggled(src.to(input.dtype), input)))
    return input


# A plain copy runs no Python.
KERNELS[aten._to_copy.default] = _Kernel("aten._to_copy", _Transfer(untraced(to_copy)))
KERNELS[aten.clone.default] = _Kernel("aten.clone", untraced(clone))
KERNELS[aten.copy_.default] = _Kernel("aten.copy_", untraced(copy_))
KERNELS[aten._local_scalar_dense.default] = _item


@kernel(aten.conj_physical_.default)
def conjugate_(input: Tensor) -> Tensor:
    """What is stored is conjugated, whatever is pending."""
    native(aten.conj_physical_.default)(_toggled(input, input))
    return input


@kernel(aten._has_compatible_shallow_copy_type.default)
def can_swap_data(input: Tensor, other: Tensor) -> bool:
    """If this is false, `Module.to` makes new parameters, and those that were tied no longer are."""
    return all(tensor.layout == torch.strided and tensor.device.type in ("cpu", NAME) for tensor in (input, other))


FOLLOWED.add(aten._has_compatible_shallow_copy_type.default)


@kernel(aten.record_stream.default)
def record_stream(input: Tensor, stream: object) -> None:
    """There is one queue, so memory is never used again too soon."""
