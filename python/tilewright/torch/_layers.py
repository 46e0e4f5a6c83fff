"""The operators behind `torch.nn` layers that have no kernel of their own."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.nn import functional

from .._tilewright import Error
from ._checks import require
from ._table import KERNELS, Function, Operator, aten, composition, kernel, native, wide, widened


def _adopt(names: str, change: Callable[[Function], Function], followed: bool) -> None:
    for op in (getattr(aten, name).default for name in names.split()):
        composition(op, followed=followed)(change(decomposition_table[op]))


def _widened_for_gradient(function: Function) -> Function:
    """A function that only moves elements sums them in its gradient."""
    wide_function = widened(function)
    return lambda input, *args: (wide_function if input.requires_grad else function)(input, *args)


def _in_dtype_of_input(function: Function) -> Function:
    return lambda input, *args: function(input, *args).to(input.dtype)


# PyTorch decomposes these, but not their gradients.
_adopt("hardshrink softshrink multi_margin_loss upsample_linear1d upsample_trilinear3d", widened, followed=True)
_adopt(
    """_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d replication_pad1d replication_pad2d
    replication_pad3d upsample_nearest1d upsample_nearest3d""",
    _widened_for_gradient,
    followed=True,
)
# Its decompositions of these round each step.
_adopt(
    "multilabel_margin_loss_forward nll_loss2d_backward nll_loss2d_forward reflection_pad3d_backward",
    widened,
    followed=False,
)
# And of these they promote.
_adopt("binary_cross_entropy huber_loss", _in_dtype_of_input, followed=False)


@composition(aten._weight_norm_interface.default, followed=True)
def weight_norm(direction: Tensor, length: Tensor, dim: int = 0) -> tuple[Tensor, Tensor]:
    require("_weight_norm_interface", direction.dtype == length.dtype, "`v` and `g` differ in dtype")
    precise, axes = direction.to(wide(direction.dtype)), [axis for axis in range(direction.dim()) if axis != dim]
    norm = torch.linalg.vector_norm(precise, 2, axes, keepdim=True) if axes else precise.abs()
    return (precise * (length / norm)).to(direction.dtype), norm


_convolve = native(aten.convolution.default)


@kernel(aten._convolution.default)
def convolution(*args: Any) -> Tensor:
    """The last four arguments are settings of cuDNN."""
    return _convolve(*args[:9])


@kernel(aten._native_batch_norm_legit.default)
def batch_norm(*args: Any) -> Any:
    return aten.native_batch_norm(*args)


@composition(aten._safe_softmax.default)
def safe_softmax(input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """A row that is masked out in whole gives zeros."""
    return input.softmax(dim, dtype=dtype).masked_fill((input == -math.inf).all(dim, keepdim=True), 0)


@composition(aten._native_multi_head_attention.default)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    parts = zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    query, key, value = (functional.linear(*part).unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
    scores = (query / math.sqrt(width // heads)) @ key.mT
    if mask is not None:
        is_for_padding = mask_type == 1 and mask.dim() == 2
        scores = scores.masked_fill((mask[:, None, None] if is_for_padding else mask).bool(), -math.inf)
    weights = scores.softmax(-1)
    out = functional.linear((weights @ value).transpose(1, 2).flatten(2), out_weight, out_bias)
    return out, (weights.mean(1) if average_weights else weights) if need_weights else None


@composition(aten._transformer_encoder_layer_fwd.default)
def encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    projections, (uses_gelu, norms_first, eps), norms, linears = rest[:4], rest[4:7], rest[7:11], rest[11:15]
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(x: Tensor) -> Tensor:
        arguments: list[Any] = [*projections, mask, False, False, mask_type]
        return attention(x, x, x, width, heads, *arguments)[0]

    def feed(x: Tensor) -> Tensor:
        hidden = functional.linear(x, *linears[:2])
        return functional.linear(functional.gelu(hidden) if uses_gelu else hidden.relu(), *linears[2:])

    for block, (weight, bias) in ((attend, norms[:2]), (feed, norms[2:])):
        if norms_first:
            x = x + block(functional.layer_norm(x, [width], weight, bias, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], weight, bias, eps)
    return x


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


@composition(aten._thnn_fused_lstm_cell.default, followed=True)
@widened
def lstm_cell(
    fed: Tensor, recurrent: Tensor, cell: Tensor, fed_bias: Tensor | None = None, recurrent_bias: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    gates = _biased(fed, fed_bias) + _biased(recurrent, recurrent_bias)
    admit, keep, candidate, show = gates.chunk(4, 1)
    cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return show.sigmoid() * cell.tanh(), cell, gates


@composition(aten._thnn_fused_gru_cell.default, followed=True)
@widened
def gru_cell(
    fed: Tensor, recurrent: Tensor, hidden: Tensor, fed_bias: Tensor | None = None, recurrent_bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    new, old = _biased(fed, fed_bias).chunk(3, 1), _biased(recurrent, recurrent_bias).chunk(3, 1)
    candidate = (new[2] + (new[0] + old[0]).sigmoid() * old[2]).tanh()
    return candidate + (new[1] + old[1]).sigmoid() * (hidden - candidate), candidate


def _depth_and_plane(numbers: Sequence[int]) -> tuple[list[int], list[int]]:
    depth, *plane = [*numbers] * 3 if len(numbers) == 1 else numbers
    return [depth], plane


def _by_planes(volumes: Tensor, pool: Any) -> Any:
    """Pools (..., D, H, W) as planes of H and W, and keeps the axes before them."""
    return pool(volumes.flatten(0, -3)).unflatten(0, volumes.shape[:-2])


def _by_depth(volumes: Tensor, pool: Any) -> Any:
    """Pools (..., D, H, W) as planes of D and H × W."""
    return _by_planes(volumes.flatten(-2), pool).unflatten(-1, volumes.shape[-2:])


@composition(aten.avg_pool3d.default, followed=True)
@widened
def avg_pool3d(
    input: Tensor,
    size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Tensor:
    (depth, plane), (step, steps), (pad, pads) = map(_depth_and_plane, (size, stride or size, padding))
    modes = ceil_mode, count_include_pad
    planes = _by_planes(input, lambda x: aten.avg_pool2d(x, plane, steps, pads, *modes, divisor))
    return _by_depth(planes, lambda x: aten.avg_pool2d(x, [*depth, 1], [*step, 1], [*pad, 0], *modes, divisor and 1))


@composition(aten._adaptive_avg_pool3d.default, followed=True)
@widened
def adaptive_avg_pool3d(input: Tensor, size: Sequence[int]) -> Tensor:
    planes = _by_planes(input, lambda x: aten._adaptive_avg_pool2d(x, size[1:]))
    return _by_depth(planes, lambda x: aten._adaptive_avg_pool2d(x, [size[0], x.shape[-1]]))


@composition(aten.max_pool3d_with_indices.default, followed=True)
def max_pool3d(
    input: Tensor,
    size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    depths, planes = zip(*map(_depth_and_plane, (size, stride or size, padding, dilation)), strict=True)
    values, within = aten.max_pool2d_with_indices(input.flatten(0, -3), *planes, ceil_mode)
    columns = values.reshape(-1, input.shape[-3], values.shape[-2] * values.shape[-1])
    along_depth = ([*depth, across] for depth, across in zip(depths, (1, 1, 0, 1), strict=True))
    greatest, places = aten.max_pool2d_with_indices(columns, *along_depth, ceil_mode)
    within = within.reshape(len(columns), -1).gather(1, places.flatten(1)).view(places.shape)
    indices = places // columns.shape[-1] * (input.shape[-2] * input.shape[-1]) + within
    sizes = *input.shape[:-3], -1, *values.shape[-2:]
    return greatest.reshape(sizes), indices.reshape(sizes)


def _windows(length: int, count: int, device: torch.device) -> Tensor:
    """The positions in each adaptive window. A short one repeats its last."""
    steps = torch.arange(count + 1, device=device)[:, None] * length
    starts, lasts = steps[:-1] // count, (steps[1:] - 1) // count
    return torch.minimum(starts + torch.arange(length // count + 2, device=device), lasts)


@composition(aten.adaptive_max_pool2d.default, followed=True)
def adaptive_max_pool2d(input: Tensor, size: Sequence[int]) -> tuple[Tensor, Tensor]:
    rows, columns = (_windows(*pair, input.device) for pair in zip(input.shape[-2:], size, strict=True))
    places = (rows[:, None, :, None] * input.shape[-1] + columns[None, :, None, :]).flatten(-2)
    values, chosen = input.flatten(-2)[..., places].max(-1)
    return values, places.expand(*chosen.shape, -1).gather(-1, chosen[..., None])[..., 0]


@composition(aten.max_unpool2d.default, aten.max_unpool3d.default)
def max_unpool(input: Tensor, indices: Tensor, size: Sequence[int], *window: Sequence[int]) -> Tensor:
    """PyTorch's decomposition lets an index that is past its plane write to the next."""
    torch._prims_common.alert_not_deterministic(f"max_unpool{len(size)}d")
    values, places = input.flatten(-len(size)), indices.flatten(-len(size))
    planes = values.new_zeros(*values.shape[:-1], math.prod(size))
    filled = planes.scatter(-1, places, values) if planes.numel() else planes
    return aten._unsafe_view(filled, [*values.shape[:-1], *size])


@composition(aten._embedding_bag_backward.default)
@widened
def embedding_bag_backward(grad: Tensor, indices: Tensor, offsets: Tensor, *rest: Any) -> Tensor:
    _, _, chosen, rows, scales_by_frequency, mode, is_sparse, weights = rest[:8]
    padding = rest[8] if len(rest) > 8 else -1
    if is_sparse or scales_by_frequency:
        raise Error("aten._embedding_bag_backward.default: `sparse` and `scale_grad_by_freq` are not supported")
    places = torch.arange(len(indices), device=grad.device)
    bags = torch.searchsorted(offsets[: len(grad)], places, right=True) - 1
    counts = bags.new_zeros(len(grad)).index_add(0, bags, (indices != padding).long())[:, None]
    if mode == 2:
        return grad.new_zeros(rows, grad.shape[1]).scatter_add(0, chosen.long().clamp_min(0), grad * (counts > 0))
    shares = (grad / counts.clamp_min(1) if mode == 1 else grad)[bags]
    shares = shares if weights is None else shares * weights[:, None]
    return aten.embedding_dense_backward(shares, indices, rows, padding, False)


def _with_lengths_read(op: Operator, first: int) -> Function:
    """The lengths of a CTC loss decide the size of its table, so they are read back."""

    def run(*args: Any) -> Any:
        lengths = (tensor.reshape(-1).tolist() for tensor in args[first : first + 2])
        return op(*args[:first], *lengths, *args[first + 2 :])

    return run


KERNELS[aten._ctc_loss.Tensor] = _with_lengths_read(aten._ctc_loss.default, 2)
KERNELS[aten._ctc_loss_backward.Tensor] = _with_lengths_read(aten._ctc_loss_backward.default, 3)
