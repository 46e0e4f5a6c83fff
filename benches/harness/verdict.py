"""Whether tilewright's results are right, given PyTorch's for the same inputs one precision up."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.linalg import vector_norm

from .tensors import tensors_in
from .worker import Wrong

#: On the relative L2 error.
BOUNDS = {torch.bfloat16: 8e-3, torch.float16: 1e-3, torch.float32: 5e-5, torch.float64: 1e-10}
#: One element may be off by this many bounds, of its own size plus the root mean square.
ELEMENT_ALLOWANCE = 10
#: Their rounding errors build up over many stages.
LOOSER = {"_cudnn_rnn": 4, "_cudnn_rnn_backward": 4, "_fft_c2c": 4}
#: Their values are unset or random, so only sizes and dtypes are compared.
UNPREDICTABLE = ("bernoulli", "empty", "native_dropout", "new_empty", "normal", "rand", "uniform")


def expect_close(what: str, ours: Tensor, exact: Tensor, bound: float | None = None) -> None:
    """`bound` defaults to that of our dtype."""
    if ours.shape != exact.shape:
        raise Wrong(f"{what} has sizes {list(ours.shape)}, not {list(exact.shape)}")
    if exact.is_sparse:
        expect_close(f"{what}'s index", ours._indices(), exact._indices())
        return expect_close(what, ours._values(), exact._values(), bound)
    if exact.is_complex():
        return expect_close(what, torch.view_as_real(ours), torch.view_as_real(exact.resolve_conj()), bound)
    ours = ours.to(exact.device)
    if not ours.is_floating_point():
        if differing := int(torch.count_nonzero(ours != exact)):
            raise Wrong(f"{what} differs in {differing} of {ours.numel()} elements")
        return

    narrowed = exact.to(ours.dtype)
    if not all(torch.equal(test(ours), test(narrowed)) for test in (torch.isnan, torch.isposinf, torch.isneginf)):
        raise Wrong(f"{what} is NaN or infinite in other places")
    special = ~ours.isfinite()
    exact = exact.double().masked_fill(special, 0)
    limits, bound = torch.finfo(ours.dtype), bound or BOUNDS[ours.dtype]
    subnormal_step = limits.tiny * limits.eps
    errors = torch.relu_(torch.abs_(ours.double().masked_fill(special, 0) - exact).sub_(subnormal_step))
    error, size = vector_norm(errors).item(), vector_norm(exact).item()
    if error > bound * size:
        raise Wrong(f"{what} has a relative L2 error of {error / size if size else math.inf:.1e}, over {bound:.0e}")
    allowed = exact.abs_().add_(size / math.sqrt(max(1, exact.numel()))).mul_(ELEMENT_ALLOWANCE * bound)
    if strays := int(torch.count_nonzero(errors > allowed)):
        raise Wrong(f"{what} is far off in {strays} of {ours.numel()} elements")


def _expect_draws(draws: Tensor, chance: float) -> None:
    count, ones = draws.numel(), int(torch.count_nonzero(draws == 1))
    if ones != int(torch.count_nonzero(draws)):
        raise Wrong("a draw is neither 0 nor 1")
    if abs(ones - chance * count) > 2 + 6 * math.sqrt(count * chance * (1 - chance)):
        raise Wrong(f"{ones} of {count} draws are 1, at a chance of {chance}")


def _expect_top_indices(indices: Tensor, values: Tensor, x: Tensor, _k: int, axis: int = -1, *_: Any) -> None:
    """Any of several equal values may be taken, but each only once."""
    x = x.cpu()
    if indices.shape != values.shape or bool(torch.any((indices < 0) | (indices >= x.shape[axis]))):
        raise Wrong("the indices do not fit the input")
    taken = torch.zeros(x.shape, dtype=torch.bool).scatter_(axis, indices, True)
    if int(taken.sum()) != indices.numel():
        raise Wrong("an index is repeated")
    expect_close("what the indices point to", x.gather(axis, indices), values)


def _specified(stem: str, args: list[Any], count: int) -> list[int]:
    """The places of the results that were asked for, and that PyTorch's own back ends agree on."""
    if stem == "_embedding_bag" or (stem == "native_batch_norm" and not args[5]):
        return [0]
    match args:
        # A gradient's flags come last. The LSTM's last flag stands for all its weights.
        case [*_, [bool(), *_] as flags] if stem.endswith("_backward"):
            return [at for at in range(count) if flags[min(at, len(flags) - 1)]]
    return list(range(count))


def expect_results(stem: str, args: list[Any], ours: list[Any], exact: list[Any], dtypes: list[Any]) -> None:
    """`dtypes` are those of PyTorch's results at the case's own precision, or `None` where they are unknown."""
    if stem == "_cudnn_rnn":
        ours = ours[: len(exact)]
    if len(ours) != len(exact):
        raise Wrong(f"there are {len(ours)} results, not {len(exact)}")
    for at in _specified(stem, args, len(exact)):
        what, result, reference = f"result {at}", ours[at], exact[at]
        if reference is None:
            continue
        if result is None:
            raise Wrong(f"{what} is missing")
        result, reference = torch.as_tensor(result), torch.as_tensor(reference)
        allowed, bound = {dtypes[at] or result.dtype}, None
        if "_norm" in stem:
            # Statistics in f32 are no better than the input that they come from.
            bound = max(BOUNDS.get(tensor.dtype, 0) for tensor in tensors_in(args))
            allowed |= {torch.float32, tensors_in(args)[0].dtype} if at else set()
        elif stem in LOOSER:
            bound = LOOSER[stem] * BOUNDS[result.dtype.to_real()]
        if result.dtype not in allowed:
            raise Wrong(f"{what} is {result.dtype}, not {dtypes[at]}")

        if stem.startswith(UNPREDICTABLE):
            expect_close(what, torch.zeros_like(result), torch.zeros_like(reference))
        elif stem == "topk" and at == 1:
            _expect_top_indices(result, exact[0], *args)
        else:
            expect_close(what, result, reference, bound)

    if stem == "bernoulli_" and not tensors_in(args[1:]):
        _expect_draws(ours[0], args[1] if args[1:] else 0.5)
    if stem.startswith("masked_fill"):
        # Next to a huge fill, any error in the other elements would be within the bound.
        rest = (each.masked_fill(args[1].to(each.device), 0) for each in (ours[0], exact[0]))
        expect_close("what the mask leaves", *rest)
