"""Our `arange` drops the fractions of its bounds for int64, as PyTorch 2.11 does. A later PyTorch keeps them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from .._tilewright import _Kernel
from ._table import KERNELS, Operator, aten, native, untraced

OVERLOADS = (aten.arange.default, aten.arange.start, aten.arange.start_step)
KEEPS_FRACTIONS = len(torch.arange(1.5, dtype=torch.int64, device="cpu")) == 2


def whole_start_and_step(bounds: Sequence[Any], dtype: torch.dtype | None) -> tuple[Any, Any] | None:
    """What this PyTorch counts from and by, if the fractions change its length. None if ours is right as it is."""
    has_fractions = any(isinstance(bound, float) and not bound.is_integer() for bound in bounds)
    if not (KEEPS_FRACTIONS and has_fractions and dtype == torch.int64):
        return None
    whole = [int(bound) if isinstance(bound, float) else bound for bound in bounds]
    return whole[0] if len(whole) > 1 else 0, whole[2] if len(whole) > 2 else 1


def _arange(op: Operator, *bounds: Any, dtype: torch.dtype | None = None, **options: Any) -> Any:
    if not (whole := whole_start_and_step(bounds, dtype)):
        return native(op)(*bounds, dtype=dtype, **options)
    start, step = whole
    length = len(native(op)(*bounds, dtype=torch.float32, **options))
    return native(aten.arange.default)(length, dtype=dtype, **options) * step + start


if KEEPS_FRACTIONS:
    KERNELS.update({op: _Kernel(str(op), partial(untraced(_arange), op), defers_floats=True) for op in OVERLOADS})
