"""Values for a case's tensors, which workloads do not record.

Floats are normal and integers are below 10. An operator's rules then make them legal, and move them to where
a wrong result would show.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from . import rival
from .arguments import Blank, Constant
from .tensors import tensors_in, whole

Rule = Callable[..., None]
#: By the operator's name, less a last underscore. A rule takes the positional arguments, and changes them in place.
RULES: defaultdict[str, list[Rule]] = defaultdict(list)


def draw(tree: Any, bf16: bool = False) -> Any:
    """Turns blanks into tensors on the default device, and constants into PyTorch's."""

    def realise(leaf: Any) -> Any:
        if isinstance(leaf, Constant):
            return getattr(torch, "bfloat16" if bf16 and leaf.name == "float16" else leaf.name)
        if not isinstance(leaf, Blank):
            return leaf
        dtype = realise(leaf.dtype)
        if leaf.stride:
            tensor = torch.empty_strided(leaf.sizes, leaf.stride, dtype=dtype)
        else:
            tensor = torch.empty(leaf.sizes, dtype=dtype)
        memory = torch.view_as_real(whole(tensor)) if dtype.is_complex else whole(tensor)
        if memory.is_floating_point():
            memory.copy_(torch.randn(memory.shape))
        else:
            memory.random_(2 if dtype == torch.bool else 10)
        return tensor

    return tree_map(realise, tree)


def adapt(stem: str, args: list[Any]) -> None:
    for each in RULES[stem.removesuffix("_")]:
        each(*args)


def make_positive(*values: Any) -> None:
    for memory in map(whole, tensors_in(values)):
        if memory.is_floating_point():
            memory.abs_().add_(0.5)
        else:
            memory.masked_fill_(memory == 0, 1)


def make_indices(indices: Tensor, size: int) -> None:
    whole(indices).random_(max(1, size))


def rule(names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        for name in names.split():
            RULES[name].append(function)
        return function

    return register


@rule("log log2 log10 log1p reciprocal rsqrt sqrt")
def radicand(x: Tensor) -> None:
    make_positive(x)


@rule("div floor_divide fmod remainder")
def quotient(dividend: Any, divisor: Any, *_: Any) -> None:
    make_positive(divisor)
    if isinstance(dividend, Tensor) and dividend.dtype in (torch.int32, torch.int64):
        whole(dividend).random_(-500, 500)


@rule("eq ge gt le lt ne")
def comparison(x: Tensor, other: Any) -> None:
    """Whole numbers on both sides of the threshold, so that each outcome occurs, and ties too."""
    for tensor in tensors_in([x, other]):
        if tensor.is_floating_point():
            whole(tensor).mul_(2).round_()
    if isinstance(other, int | float) and math.isfinite(other) and x.dtype.is_signed:
        whole(x).add_(other if x.is_floating_point() else round(other) - 4)


@rule("clamp")
def past_the_bounds(x: Tensor, *bounds: Any) -> None:
    farthest = max((abs(bound) for bound in bounds if isinstance(bound, int | float)), default=0)
    if x.is_floating_point() and 1 < farthest < 5000:
        whole(x).mul_(farthest)


@rule("hardsigmoid hardsigmoid_backward hardswish hardswish_backward hardtanh hardtanh_backward")
def past_the_corners(*args: Any) -> None:
    whole(tensors_in(args)[-1]).mul_(5)


@rule("isinf isnan")
def special_values(x: Tensor) -> None:
    if x.is_floating_point():
        memory = whole(x)
        memory[::5], memory[1::11], memory[2::11] = math.nan, math.inf, -math.inf


@rule("any")
def one_true(x: Tensor, *_: Any) -> None:
    memory = whole(x).zero_()
    memory[len(memory) * 2 // 3 :][:1] = 1


@rule("mean sum")
def no_cancellation(x: Tensor, axes: Any = None, *_: Any) -> None:
    """A sum near zero has no relative accuracy, so the sums are moved five deviations away from it."""
    if x.is_floating_point() and x.numel() > 1:
        terms = math.prod(x.shape[axis] for axis in axes) if axes and isinstance(axes, list) else x.numel()
        whole(x).add_(5 / math.sqrt(terms))


@rule("mse_loss_backward")
def loss_scale(grad: Tensor, x: Tensor, _target: Tensor, reduction: int) -> None:
    """The gradient of a mean of many elements would underflow in f16."""
    if reduction == 1:
        whole(grad).fill_(min(x.numel(), 2**14))


@rule("nll_loss_forward")
def log_probabilities(x: Tensor, target: Tensor, weight: Tensor | None, *_: Any) -> None:
    make_positive(x, weight)
    whole(x).neg_()
    make_indices(target, x.shape[-1])


@rule("nll_loss_backward")
def classes(_grad: Tensor, x: Tensor, target: Tensor, *weights_and_options: Any) -> None:
    make_positive(weights_and_options)
    make_indices(target, x.shape[-1])


@rule("_log_softmax_backward_data")
def log_softmax_result(_grad: Tensor, result: Tensor, axis: int, *_: Any) -> None:
    result.copy_(torch.log_softmax(result.float(), axis))


@rule("native_batch_norm native_layer_norm_backward")
def fifth_is_a_spread(*args: Any) -> None:
    make_positive(args[4])


@rule("native_group_norm_backward")
def fourth_is_a_spread(*args: Any) -> None:
    make_positive(args[3])


@rule("native_batch_norm_backward")
def batch_statistics(*args: Any) -> None:
    running_mean, running_variance, mean, inverse_deviation, training, epsilon = args[3:9]
    make_positive(running_variance, inverse_deviation)
    # In inference it depends on the kernel which of the two pairs CUDA reads, so they must say the same.
    if not training and sum(each.numel() > 0 for each in tensors_in(args[3:7])) == 4:
        mean.copy_(running_mean)
        inverse_deviation.copy_(torch.rsqrt(running_variance.double() + epsilon))


@rule("Conv convolution")
def unit_gain(_x: Tensor, weight: Tensor, *_: Any) -> None:
    whole(weight).div_(math.sqrt(max(1, math.prod(weight.shape[1:]))))


@rule("convolution_backward")
def unit_gain_backward(_grad: Tensor, *forward: Any) -> None:
    unit_gain(*forward)


@rule("max_pool2d_with_indices_backward")
def pooled_indices(_grad: Tensor, x: Tensor, *rest: Any) -> None:
    *window, indices = rest
    indices.copy_(torch.ops.aten.max_pool2d_with_indices(x.float(), *window)[1])


@rule("_embedding_bag embedding")
def table_rows(table: Tensor, indices: Tensor, *_: Any) -> None:
    make_indices(indices, len(table))


@rule("embedding_dense_backward")
def gradient_rows(_grad: Tensor, indices: Tensor, rows: int, *_: Any) -> None:
    make_indices(indices, rows)


@rule("_embedding_bag")
def bag_starts(_table: Tensor, indices: Tensor, starts: Tensor, *_: Any) -> None:
    make_indices(starts, len(indices))
    starts[:1] = 0
    starts.copy_(torch.sort(starts).values)


@rule("_embedding_bag_per_sample_weights_backward")
def bag_members(_grad: Tensor, table: Tensor, indices: Tensor, starts: Tensor, bags: Tensor, *_: Any) -> None:
    table_rows(table, indices)
    bag_starts(table, indices, starts)
    bags.copy_(torch.bucketize(torch.arange(len(bags)), starts, right=True) - 1)


@rule("_sparse_coo_tensor_with_dims_and_tensors")
def coordinates(sparse_axes: int, _dense_axes: int, sizes: list[int], indices: Tensor, *_: Any) -> None:
    make_indices(indices, min(sizes[:sparse_axes]))


@rule("gather index_add index_select scatter scatter_add")
def along_an_axis(x: Tensor, axis: int, indices: Tensor, *_: Any) -> None:
    make_indices(indices, x.shape[axis] if x.dim() else 1)


@rule("scatter")
def distinct_along_an_axis(x: Tensor, axis: int, indices: Tensor, *_: Any) -> None:
    """Of two writes to one place, either may win."""
    if indices.dim() and indices.shape[axis] > 1:
        lines = indices.movedim(axis, -1)
        lines.copy_((lines[..., :1] + torch.arange(lines.shape[-1])) % x.shape[axis])


def _indexed_axes(x: Tensor, indices: list[Tensor | None]) -> list[tuple[Tensor, int]]:
    """Each integer index, and the size of its axis. A mask covers as many axes as it has."""
    found, axis = [], 0
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        if index is not None and not is_mask:
            found.append((index, x.shape[axis]))
        axis += index.dim() if is_mask else 1
    return found


@rule("_index_put_impl index index_put")
def along_several_axes(x: Tensor, indices: list[Tensor | None], *_: Any) -> None:
    for index, size in _indexed_axes(x, indices):
        make_indices(index, size)


@rule("_index_put_impl index_put")
def distinct_places(x: Tensor, indices: list[Tensor | None], source: Tensor, accumulate: bool = False, *_: Any) -> None:
    """Where the places cannot all differ, the values are all the same, so that the order of writes does not matter."""
    axes = _indexed_axes(x, indices)
    if accumulate or not axes:
        return
    places = torch.broadcast_shapes(*(index.shape for index, _ in axes))
    for index, size in axes:
        if index.shape == places and index.numel() <= size and index.is_contiguous():
            index.view(-1).copy_(torch.randperm(size)[: index.numel()])
            return
    whole(source).fill_(1)


@rule("_cudnn_rnn _cudnn_rnn_backward")
def unsaturated_gates(_x: Tensor, weights: list[Tensor], *_: Any) -> None:
    for weight in weights:
        whole(weight).div_(math.sqrt(weight.shape[-1]))


@rule("_cudnn_rnn_backward")
def lstm_output(*args: Any) -> None:
    forward = tree_map(lambda each: each.float() if isinstance(each, Tensor) else each, [*args[:6], *args[10:]])
    args[6].copy_(rival.lstm(*forward)()[0])
