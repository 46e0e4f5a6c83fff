"""Searches, counts and masks. Some read a count back, since the size of their result depends on it."""

import math
from typing import Any

import torch
from torch import Tensor

from .._tilewright import Error
from ._checks import require
from ._table import aten, composition, kernel, wide


@kernel(aten.equal.default)
def equal(input: Tensor, other: Tensor) -> bool:
    return input.shape == other.shape and bool((input == other).all())


@kernel(aten._assert_async.default, aten._assert_async.msg)
def assert_true(input: Tensor, message: str = "the tensor is zero") -> None:
    if not input:
        raise Error(f"aten._assert_async: {message}")


@composition(aten._unsafe_index.Tensor)
def unsafe_index(input: Tensor, indices: list[Tensor | None]) -> Tensor:
    return aten.index.Tensor(input, indices)


@composition(aten._unsafe_index_put.default)
def unsafe_index_put(input: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool = False) -> Tensor:
    return aten.index_put.default(input, indices, values, accumulate)


@kernel(aten.masked_select.default)
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    input, mask = torch.broadcast_tensors(input, mask)
    return input.reshape(-1)[mask.reshape(-1)]


@kernel(aten.masked_scatter_.default)
def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    places = torch.atleast_1d(mask.expand_as(input)).nonzero()
    if len(places) > source.numel():
        raise Error(f"aten.masked_scatter_.default: the mask picks {len(places)} elements, and `source` has fewer")
    torch.atleast_1d(input).index_put_(places.unbind(1), source.reshape(-1)[: len(places)])
    return input


@composition(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def searchsorted(
    sequence: Tensor,
    values: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    if not isinstance(values, Tensor):
        values = sequence.new_full((), values, dtype=torch.result_type(sequence, values))
    fits = sequence.dim() == 1 or sequence.dim() == values.dim() and sequence.shape[:-1] == values.shape[:-1]
    require("searchsorted", fits, "the sequences and the values differ in sizes before the last")
    sequence = sequence if sorter is None else sequence.gather(-1, sorter)
    rows, length = values.reshape(-1) if sequence.dim() == 1 else values, int(sequence.shape[-1])
    passed = torch.zeros_like(rows, dtype=torch.int64)
    for bit in reversed(range(length.bit_length())):
        further = passed + (1 << bit)
        last = sequence.gather(-1, further.clamp_max(length) - 1)
        is_too_far = last > rows if right or side == "right" else last >= rows
        passed = torch.where(is_too_far | (further > length), passed, further)
    return passed.view(values.shape).to(torch.int32 if out_int32 else torch.int64)


@composition(aten.bucketize.Tensor, aten.bucketize.Scalar)
def bucketize(values: Any, boundaries: Tensor, **options: Any) -> Tensor:
    return searchsorted(boundaries, values, **options)


@composition(aten.index_copy.default)
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """A scatter refuses a negative index, as this must."""
    whole, source = torch.atleast_1d(input, source)
    sizes, places = list(whole.shape), [1] * whole.dim()
    sizes[dim] = places[dim] = index.numel()
    require(
        "index_copy", list(source.shape) == sizes, "`source` must have the sizes of `self`, and a slice for each index"
    )
    return aten._unsafe_view(whole.scatter(dim, index.view(places).expand(sizes), source), input.shape)


@composition(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def index_fill(input: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    """PyTorch's decomposition calls `index_copy`, which takes no negative index."""
    sizes = [1] * max(input.dim(), 1)
    size = sizes[dim] = torch.atleast_1d(input).shape[dim]
    index = torch.where((index < 0) & (index >= -size), index + size, index)
    is_filled = input.new_zeros(size, dtype=torch.bool).scatter(0, index.reshape(-1), True)
    value = value.to(input) if isinstance(value, Tensor) else input.new_full((), value)
    return torch.where(is_filled.view(sizes[: input.dim()]), value, input)


@kernel(aten.repeat_interleave.Tensor)
def repeat_interleave(repeats: Tensor, *, output_size: int | None = None) -> Tensor:
    negatives, total = torch.stack([(repeats < 0).sum(), repeats.sum()]).tolist()
    require("repeat_interleave.Tensor", not negatives, "`repeats` has a negative count")
    is_right = output_size in (None, total) or not len(repeats)
    require("repeat_interleave.Tensor", is_right, f"`output_size` is {output_size}, but `repeats` add up to {total}")
    return searchsorted(repeats.cumsum(0), torch.arange(total, device=repeats.device), right=True).to(repeats.dtype)


def _extremes(input: Tensor) -> list[Any]:
    return torch.stack([input.min(), input.max()]).tolist()


@kernel(aten.bincount.default)
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    if not input.numel():
        return input.new_zeros(minlength, dtype=torch.int64)
    least, greatest = _extremes(input)
    require("bincount", least >= 0, f"`self` holds {least}, but must not be negative")
    if weights is None:
        weights = torch.ones_like(input, dtype=torch.int64)
    elif weights.dtype != torch.float32:
        weights = weights.double()
    return weights.new_zeros(max(minlength, greatest + 1)).index_add_(0, input.long(), weights)


@kernel(aten.histc.default)
def histc(input: Tensor, bins: int = 100, low: float = 0, high: float = 0) -> Tensor:
    is_float = input.is_floating_point()
    low, high = (low, high) if is_float else (int(low), int(high))
    if low == high and input.numel():
        low, high = _extremes(input)
    if low == high:
        low, high = low - 1, high + 1
    require("histc", -math.inf < low < high < math.inf, f"cannot count from {low} to {high}")
    values = input.reshape(-1).to(wide(input.dtype) if is_float else torch.int64)
    is_inside = (values >= low) & (values <= high)
    places = ((values - low) * bins).div(high - low, rounding_mode="trunc")
    places = places.masked_fill(~is_inside, 0).long().clamp_max(bins - 1)
    return places.new_zeros(bins).index_add_(0, places, is_inside.long()).to(input.dtype)


@kernel(aten._unique2.default)
def unique(
    input: Tensor, is_sorted: bool = True, gives_inverse: bool = False, gives_counts: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    values, order = input.reshape(-1).sort()
    is_first = torch.ones_like(values, dtype=torch.bool)
    is_first[1:] = values[1:] != values[:-1]
    groups = is_first.cumsum(0) - 1
    inverse = (
        torch.empty_like(order).scatter_(0, order, groups).view(input.shape) if gives_inverse else order.new_empty(0)
    )
    return values[is_first], inverse, bincount(groups) if gives_counts else order.new_empty(0)


@kernel(aten._unique.default)
def unique_without_counts(input: Tensor, is_sorted: bool = True, gives_inverse: bool = False) -> tuple[Tensor, Tensor]:
    return unique(input, is_sorted, gives_inverse)[:2]
