"""What a file in cases/ is written with. Each `case(...)` that the file runs becomes one golden call.

    case("add.Tensor", randn(3, 4).T, randn(3, dtype=f16), alpha=2)
    case("cat", [randn(2, 3), randn(2, 4)], 0).fails("tensors")

A name gets the prefix `aten.` and, if it has no overload, the ending `.default`. Tensors are ordinary PyTorch tensors
with any strides, and those that share storage here share it in the test.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

aten = torch.ops.aten
inf, nan = math.inf, math.nan
f16, bf16, f32, f64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
i32, i64, u8, b8 = torch.int32, torch.int64, torch.uint8, torch.bool
c32, c64 = torch.complex32, torch.complex64


@dataclass
class Case:
    """One call. Its methods say what is special about it, and can be chained."""

    op: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    line: int
    function: Callable[..., Any] | None = None
    error: dict[str, str | None] | None = None
    widens: bool = True
    result_dtypes: tuple[torch.dtype | None, ...] | None = None
    ignored: tuple[int, ...] = ()
    unset: tuple[int, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def reference(self, function: Callable[..., Any]) -> "Case":
        """What computes the answer from the same arguments, where PyTorch has no operator of this name on the CPU."""
        self.function = function
        return self

    def fails(self, argument: str | None = None) -> "Case":
        """PyTorch refuses the call. So must we, by the next `synchronize`, and name this argument if one is given."""
        self.error = {"kind": "invalid", "argument": argument}
        return self

    def unsupported(self, argument: str | None = None) -> "Case":
        """The call is a mode that we leave out."""
        self.error = {"kind": "unsupported", "argument": argument}
        return self

    def own_precision(self) -> "Case":
        """Computes the reference without widening, which would change the answer of a cast or a comparison."""
        self.widens = False
        return self

    def dtypes(self, *dtypes: torch.dtype | None) -> "Case":
        """The dtypes of the results, where PyTorch's on the CPU are not the ones wanted."""
        self.result_dtypes = dtypes
        return self

    def ignore(self, *results: int) -> "Case":
        """Leaves these results uncompared. Results are counted through nested lists."""
        self.ignored = results
        return self

    def shape_only(self, *results: int) -> "Case":
        """Compares all but the values of these results, and of the arguments that they are views of."""
        self.unset = results
        return self

    def slack(self, factor: float) -> "Case":
        """Multiplies the bound on the error. 0 asks for the reference's values exactly."""
        self.options["slack"] = factor
        return self

    def same_strides(self) -> "Case":
        """New tensors must have PyTorch's strides. Views always must."""
        self.options["same_strides"] = True
        return self

    def fixed_layout(self) -> "Case":
        """Does not repeat the call with the inputs moved in their storage, for an answer that depends on that."""
        self.options["fixed_layout"] = True
        return self


CASES: list[Case] = []
NOISE: list[tuple[torch.Tensor, int]] = []


def case(op: str, /, *args: Any, **kwargs: Any) -> Case:
    """Adds a call to the family."""
    name = (
        op
        if op.startswith(("aten.", "onnx.", "prim.", "tilewright.", "torchvision."))
        else f"aten.{op}" + ("" if "." in op else ".default")
    )
    caller = inspect.currentframe().f_back  # type: ignore[union-attr]
    CASES.append(Case(name, args, kwargs, caller.f_lineno if caller else 0))
    return CASES[-1]


def tensor(values: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
    return torch.tensor(values, dtype=dtype)


def randn(*sizes: int, dtype: torch.dtype = f32) -> torch.Tensor:
    """Seeded values: normal floats, integers from -9 (or 0) to 9, or fair booleans."""
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(sizes, dtype=c64 if dtype.is_complex else f32).to(dtype)
    return torch.randint(-9 if dtype.is_signed else 0, 2 if dtype == b8 else 10, sizes).to(dtype)


def randint(low: int, high: int, *sizes: int, dtype: torch.dtype = i64) -> torch.Tensor:
    return torch.randint(low, high, sizes).to(dtype)


def noise(*sizes: int, dtype: torch.dtype = f32) -> torch.Tensor:
    """A large input that takes no room in the file, nor do its views, because the test computes the same values.

    Floats are multiples of 1/64 from -2 to 2, integers go from 0 to 255, and booleans are fair.
    """
    seed = len(NOISE)
    values = noise_values(math.prod(sizes), seed, dtype)
    NOISE.append((values, seed))
    return values.view(sizes)


def noise_values(count: int, seed: int, dtype: torch.dtype) -> torch.Tensor:
    mixed = torch.arange(count) + seed * 7919
    for _ in range(2):
        mixed = ((mixed ^ (mixed >> 15)) * 0x2C1B3C6D) & 0xFFFFFFFF
    byte = mixed >> 24
    if dtype.is_floating_point or dtype.is_complex:
        return ((byte - 128) / 64).to(dtype)
    return (byte & 1 if dtype == b8 else byte).to(dtype)


def channels_last(x: torch.Tensor) -> torch.Tensor:
    return x.contiguous(memory_format=torch.channels_last if x.dim() == 4 else torch.channels_last_3d)
