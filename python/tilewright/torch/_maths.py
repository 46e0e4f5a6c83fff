"""Sequences and functions that PyTorch has no decomposition for."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from .._tilewright import Error
from ._checks import require
from ._table import COMPOSITIONS, Operator, aten, composition, kernel, wide, widened

_DROPS_FRACTIONS = len(torch.arange(1.5, dtype=torch.int64, device="cpu")) == 1


@composition(aten.arange.start, aten.arange.start_step)
def arange(start: Any, end: Any, step: Any = 1, *, dtype: torch.dtype | None = None, **options: Any) -> Tensor:
    are_whole = all(isinstance(number, int | torch.SymInt) for number in (start, end, step))
    dtype = dtype or (torch.int64 if are_whole else torch.get_default_dtype())
    require("arange", dtype != torch.bool and not dtype.is_complex, f"cannot count in {dtype}")
    is_finite = are_whole or all(abs(number) < math.inf for number in (start, end))
    if step == 0 or not (is_finite and (end - start) * step >= 0):
        raise Error(f"aten.arange: steps of {step} do not lead from {start} to {end}")
    # For this dtype alone an older PyTorch drops the fractions before it works out the length.
    if dtype == torch.int64 and not are_whole and _DROPS_FRACTIONS:
        return arange(*map(torch.sym_int, (start, end, step)), **options)
    length = -((start - end) // step) if are_whole else math.ceil((end - start) / step)
    ones = torch.ones((), dtype=torch.int32, device=options.get("device")).expand(length)
    counts = ones.cumsum(0, dtype=torch.int32) - 1
    if dtype.is_floating_point:
        return (counts.to(wide(dtype)) * step + start).to(dtype)
    return (counts.long() * torch.sym_int(step) + torch.sym_int(start)).to(dtype)


@composition(aten.arange.default)
def count_up(end: Any, **options: Any) -> Tensor:
    return arange(0, end, **options)


@composition(aten.linspace.default)
def linspace(start: Any, end: Any, steps: int, *, dtype: torch.dtype | None = None, **options: Any) -> Tensor:
    """The ends are rounded to whole numbers first, if the result has those."""
    require("linspace", dtype != torch.bool or steps < 2, "cannot count in torch.bool")
    if dtype and not (dtype.is_floating_point or dtype.is_complex or complex in (type(start), type(end))):
        start, end = torch.sym_int(start), torch.sym_int(end)
    options = {name: value for name, value in options.items() if value is not None}
    return decomposition_table[aten.linspace.default](start, end, steps, dtype=dtype, **options)


# PyTorch's decompositions of these round each step.
for _op in (aten.addr.default, aten.renorm.default):
    composition(_op)(widened(decomposition_table[_op]))


def _real_function(op: Operator) -> Callable[[Callable[[Tensor], Tensor]], None]:
    """Notes a function that is worked out in f32 or wider, and rounded once."""

    def note(function: Callable[[Tensor], Tensor]) -> None:
        def run(x: Tensor) -> Tensor:
            if x.is_complex():
                raise Error(f"{op}: complex numbers are not supported")
            dtype = x.dtype if x.is_floating_point() else torch.get_default_dtype()
            return function(x.to(wide(dtype))).to(dtype)

        COMPOSITIONS[op] = run

    return note


@_real_function(aten.erfinv.default)
def erfinv(x: Tensor) -> Tensor:
    """Winitzki's estimate, and then Newton's method."""
    size, a = x.abs(), 0.147
    log = size.log1p() + (-size).log1p()
    middle = 2 / (math.pi * a) + log / 2
    y = torch.where(size < 0.1, size, ((middle * middle - log / a).sqrt() - middle).sqrt())
    for _ in range(3):
        excess = torch.where(size < 0.5, y.erf() - size, (1 - size) - y.erfc())
        y = y - excess * (y * y).exp() * (math.sqrt(math.pi) / 2)
    return torch.where(size == 1, math.inf, y).copysign(x)


@composition(aten.signbit.default)
def signbit(x: Tensor) -> Tensor:
    return (torch.ones_like(x).copysign(x) if x.is_floating_point() else x) < 0


@composition(aten.isneginf.default)
def isneginf(x: Tensor) -> Tensor:
    return x == -math.inf


@composition(aten.complex.default)
def complex_from(real: Tensor, imag: Tensor) -> Tensor:
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors(real, imag), -1))


@composition(aten._conj_physical.default)
def conjugate(input: Tensor) -> Tensor:
    return input.conj().clone()


@kernel(aten.conj_physical_.default)
def conjugate_(input: Tensor) -> Tensor:
    return input.copy_(conjugate(input))


@composition(aten.polar.default)
def polar(size: Tensor, angle: Tensor) -> Tensor:
    turn = angle.to(wide(angle.dtype))
    return complex_from(*((size * part).to(size.dtype) for part in (turn.cos(), turn.sin())))


@composition(aten._fft_r2c.default)
def fft_of_real(input: Tensor, dim: list[int], normalization: int, onesided: bool) -> Tensor:
    whole = aten._fft_c2c(input.to(input.dtype.to_complex()), dim, normalization, True)
    return whole.narrow(dim[-1], 0, input.shape[dim[-1]] // 2 + 1).clone() if onesided else whole


@composition(aten._fft_c2r.default)
def fft_to_real(input: Tensor, dim: list[int], normalization: int, last_dim_size: int) -> Tensor:
    """Each frequency that has a mirror image counts twice, and the real part of the sum is the same."""
    half = input.movedim(dim[-1], -1)[..., : last_dim_size // 2 + 1]
    frequencies = torch.arange(half.shape[-1], device=input.device)
    is_mirrored = (frequencies > 0) & (2 * frequencies < last_dim_size)
    whole = torch.constant_pad_nd(torch.where(is_mirrored, half + half, half), [0, last_dim_size - half.shape[-1]])
    return aten._fft_c2c(whole.movedim(-1, dim[-1]), dim, normalization, False).real.clone()


@composition(aten.dot.default)
def dot(input: Tensor, other: Tensor) -> Tensor:
    is_exact = not (input.is_floating_point() or input.is_complex())
    return ((input if is_exact else input.to(wide(input.dtype))) * other).sum().to(input.dtype)


@composition(aten.mv.default)
def mv(input: Tensor, vec: Tensor) -> Tensor:
    return aten._unsafe_view(torch.mm(input, vec[:, None]), input.shape[:1])


@composition(aten.addmv.default)
def addmv(input: Tensor, mat: Tensor, vec: Tensor, **factors: Any) -> Tensor:
    return aten._unsafe_view(torch.addmm(input[..., None], mat, vec[:, None], **factors), mat.shape[:1])


@composition(aten.addbmm.default)
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, **factors: Any) -> Tensor:
    return torch.addmm(input, batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), **factors)


@composition(aten._cdist_forward.default, followed=True)
def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None) -> Tensor:
    return torch.linalg.vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, -1)
