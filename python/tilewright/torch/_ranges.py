"""Our `arange` drops the fractions of its bounds for int64, as PyTorch 2.11 does. A later PyTorch keeps them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ._table import KERNELS, Operator, aten, native

OVERLOADS = (aten.arange.default, aten.arange.start, aten.arange.start_step)
_KEEPS_FRACTIONS = len(torch.arange(1.5, dtype=torch.int64, device="cpu")) == 2


def counting_dtype(bounds: Sequence[Any], dtype: torch.dtype | None) -> torch.dtype | None:
    """One in which ours counts as this PyTorch does in `dtype`."""
    has_fractions = any(isinstance(bound, float) and not bound.is_integer() for bound in bounds)
    return torch.int32 if _KEEPS_FRACTIONS and has_fractions and dtype == torch.int64 else dtype


def _arange(op: Operator, *bounds: Any, dtype: torch.dtype | None = None, **options: Any) -> Any:
    return native(op)(*bounds, dtype=counting_dtype(bounds, dtype), **options).to(dtype)


if _KEEPS_FRACTIONS:
    KERNELS.update({op: partial(_arange, op) for op in OVERLOADS})
