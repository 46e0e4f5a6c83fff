"""Random draws. Most are made from the kernel that draws bits."""

import hashlib
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Generator, Tensor

from .._tilewright import manual_seed
from ._checks import require
from ._table import KERNELS, NAME, Function, Operator, aten, composition, kernel, native, wide

#: The seed, and how many calls have drawn since it was set. Rust's generator cannot be read, so it is seeded from this.
state = [torch.initial_seed(), 0]
#: Those of the significands of f32 and f64.
_BITS, _F64_BITS = 24, 53
#: Numbers that are drawn at once. Each takes 100 bytes meanwhile.
_BATCH = 1 << 18
_draw = native(aten.bernoulli_.float)


def next_seed(generator: Generator | None = None) -> int:
    """Moves the generator on, or else the device's own random numbers."""
    if generator is None:
        state[1] += 1
        return int.from_bytes(hashlib.blake2b(repr(state).encode(), digest_size=8).digest(), "little")
    if generator.device.type != NAME:
        return int(torch.randint(2**63 - 1, (), generator=generator, device=generator.device))
    # It is a generator of the CPU in all but name, for which the CPU's kernels refuse it.
    twin = Generator().set_state(generator.get_state())
    seed = next_seed(twin)
    generator.set_state(twin.get_state())
    return seed


def advance() -> None:
    """Gives the draws that follow a stream of their own."""
    manual_seed(next_seed())


@kernel(aten.bernoulli_.float)
def bernoulli_(input: Tensor, p: float = 0.5, *, generator: Generator | None = None) -> Tensor:
    if generator is not None:
        return _draw(input, p, next_seed(generator))
    advance()
    return _draw(input, p)


def _seeded(op: Operator) -> Function:
    return lambda input, generator=None: native(op)(input, next_seed(generator) >> 1)


for _op in (aten._standard_gamma.default, aten._sample_dirichlet.default, aten.poisson.default):
    KERNELS[_op] = _seeded(_op)


def _integers(like: Tensor, generator: Generator | None) -> Tensor:
    """Floats with the sizes of `like`, each a whole number below 2²⁴."""
    out = like.new_empty(like.numel(), dtype=torch.float32)
    places = torch.tensor([[2.0**bit] for bit in range(_BITS)], dtype=torch.float32, device=like.device)
    for part in out.split(_BATCH):
        bits = bernoulli_(like.new_empty(_BITS, len(part), dtype=torch.float32), generator=generator)
        part.copy_(bits.mul_(places).sum(0))
    return out.view(like.shape)


def _fractions(like: Tensor, generator: Generator | None) -> Tensor:
    """From 0 up to, but not including, 1. They are f64 if `like` is, and else f32."""
    if like.dtype == torch.float64:
        return (_wide_integers(like, generator) >> 63 - _F64_BITS).double().mul_(2.0**-_F64_BITS)
    return _integers(like, generator).mul_(2.0**-_BITS)


def _exponentials(like: Tensor, generator: Generator | None) -> Tensor:
    """Neither 0 nor infinite."""
    bits = _F64_BITS if like.dtype == torch.float64 else _BITS
    return _fractions(like, generator).clamp_min_(2.0 ** -(bits + 1)).log_().neg_()


def _wide_integers(like: Tensor, generator: Generator | None) -> Tensor:
    """Of 63 bits."""
    high, middle, low = (_integers(like, generator).long() for _ in range(3))
    return (high << 39) ^ (middle << 15) ^ (low >> 9)


def _part_by_part(input: Tensor, fill: Callable[[Tensor], Tensor]) -> Tensor:
    parts = torch.view_as_real(input) if input.is_complex() else input
    parts.copy_(fill(parts))
    return input


@kernel(aten.uniform_.default)
def uniform_(input: Tensor, low: float = 0, high: float = 1, *, generator: Generator | None = None) -> Tensor:
    require("uniform_", low <= high, f"`from` is {low}, which is more than `to`")
    is_in_range = max(-low, high, high - low) <= torch.finfo(input.dtype).max
    require("uniform_", is_in_range, f"{input.dtype} cannot hold the range from {low} to {high}")

    def fill(parts: Tensor) -> Tensor:
        values = _fractions(parts, generator).mul_(high - low).add_(low).to(parts.dtype)
        # Rounding can reach the upper end.
        return values.masked_fill_(values == high, low)

    return _part_by_part(input, fill)


@kernel(aten.normal_.default)
def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
    def fill(parts: Tensor) -> Tensor:
        radius = _exponentials(parts, generator).mul_(1 if input.is_complex() else 2).sqrt_()
        return _fractions(parts, generator).mul_(2 * math.pi).cos_().mul_(radius).mul_(std).add_(mean)

    return _part_by_part(input, fill)


@kernel(aten.normal.Tensor_Tensor, aten.normal.Tensor_float, aten.normal.float_Tensor)
def normal(mean: Any, std: Any = 1.0, *, generator: Generator | None = None) -> Tensor:
    tensors = [value for value in (mean, std) if isinstance(value, Tensor)]
    first, sizes = tensors[0], torch.broadcast_shapes(*(tensor.shape for tensor in tensors))
    require("normal", first.is_floating_point() or first.is_complex(), f"cannot draw {first.dtype}")
    draws = normal_(first.new_empty(sizes, dtype=wide(first.dtype)), generator=generator)
    return draws.mul_(std).add_(mean).to(first.dtype)


@kernel(aten.exponential_.default)
def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    require("exponential_", lambd > 0, f"`lambd` is {lambd}, but must be positive")
    return input.copy_(_exponentials(input, generator).div_(lambd))


@kernel(aten.log_normal_.default)
def log_normal_(input: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None) -> Tensor:
    require("log_normal_", std > 0, f"`std` is {std}, but must be positive")
    return input.copy_(normal_(torch.empty_like(input, dtype=wide(input.dtype)), mean, std, generator=generator).exp_())


@kernel(aten.cauchy_.default)
def cauchy_(input: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None) -> Tensor:
    require("cauchy_", sigma > 0, f"`sigma` is {sigma}, but must be positive")
    return input.copy_(_fractions(input, generator).sub_(0.5).mul_(math.pi).tan_().mul_(sigma).add_(median))


@kernel(aten.geometric_.default)
def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    require("geometric_", 0 < p < 1, f"`p` is {p}, but must be between 0 and 1")
    return input.copy_(_exponentials(input, generator).div_(-math.log1p(-p)).ceil_())


@kernel(aten.bernoulli_.Tensor)
def bernoulli_each_(input: Tensor, p: Tensor, *, generator: Generator | None = None) -> Tensor:
    p = p.to(input.device).expand(input.shape)
    return input.copy_(_fractions(p, generator) < p)


def _whole_range(dtype: torch.dtype) -> tuple[int, int]:
    """The least and the greatest number up to which a dtype has every whole one."""
    if dtype.is_floating_point:
        return -round(2 / torch.finfo(dtype).eps), round(2 / torch.finfo(dtype).eps)
    return (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)


@kernel(getattr(aten.random_, "from"))
def random_between_(input: Tensor, low: int, high: int | None, *, generator: Generator | None = None) -> Tensor:
    least, greatest = _whole_range(input.dtype)
    high = greatest + 1 if high is None else high
    if input.is_floating_point():
        least, greatest = int(torch.finfo(input.dtype).min), int(torch.finfo(input.dtype).max)
    require("random_", least <= low < high <= greatest + 1, f"cannot draw {input.dtype} from {low} up to {high}")
    require("random_", high - low <= 2**63, f"there are more than 2⁶³ numbers from {low} up to {high}")
    values = _wide_integers(input, generator)
    return input.copy_((values if high - low == 2**63 else values % (high - low)) + low)


@kernel(aten.random_.default, aten.random_.to)
def random_(input: Tensor, high: int | None = None, *, generator: Generator | None = None) -> Tensor:
    return random_between_(input, 0, high, generator=generator)


@kernel(aten.randperm.default, aten.randperm.generator)
def randperm(n: int, *, generator: Generator | None = None, dtype: torch.dtype | None = None, **options: Any) -> Tensor:
    dtype = dtype or torch.int64
    can_count = dtype != torch.bool and not dtype.is_complex and n - 1 <= _whole_range(dtype)[1]
    require("randperm", can_count, f"{dtype} cannot count to {n - 1}")
    return _wide_integers(torch.empty(n, dtype=torch.uint8, **options), generator).argsort().to(dtype)


@kernel(aten.multinomial.default)
def multinomial(input: Tensor, count: int, replacement: bool = False, *, generator: Generator | None = None) -> Tensor:
    weights = input.to(wide(input.dtype))
    is_valid = ((weights >= 0) & weights.isfinite()).all() & (weights.sum(-1) > 0).all()
    require("multinomial", bool(is_valid), "the weights must be finite and not negative, and each row's sum positive")
    if not replacement:
        return (weights / _exponentials(weights, generator)).topk(count).indices
    sums = weights.cumsum(-1)
    # Above 0 and up to the total, so a category of weight 0 is never the first to reach it.
    targets = (1 - _fractions(sums.new_empty(*sums.shape[:-1], count), generator)) * sums[..., -1:]
    return torch.searchsorted(sums, targets)


@kernel(aten.native_dropout.default)
def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    mask = torch.empty_like(input, dtype=torch.bool)
    if train is False:
        return input.clone(), mask.fill_(True)
    return masked_scale(input, bernoulli_(mask, 1 - p), dropout_scale(p)), mask


def dropout_scale(p: float) -> float:
    return 0.0 if p == 1 else 1 / (1 - p)


@composition(aten.native_dropout_backward.default)
def masked_scale(input: Tensor, mask: Tensor, scale: float) -> Tensor:
    return input * mask * scale
