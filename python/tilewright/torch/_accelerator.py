"""The memory functions of `torch.accelerator`, which PyTorch takes from an allocator in C++ that this device lacks."""

from typing import Any, NoReturn

import torch

from .. import _tilewright
from . import _module


def _statistics(device: int) -> dict[str, Any]:
    in_use, peak_in_use, held, peak_held = _tilewright._memory()
    return {
        "allocated_bytes": {"all": {"current": in_use, "peak": peak_in_use}},
        "reserved_bytes": {"all": {"current": held, "peak": peak_held}},
    }


def _free_and_total(device: int) -> NoReturn:
    raise NotImplementedError("the tilewright device cannot tell how much memory the GPU has")


def register() -> None:
    vars(torch._C).update(
        _accelerator_isAllocatorInitialized=lambda: True,
        _accelerator_emptyCache=_module.empty_cache,
        _accelerator_getDeviceStats=_statistics,
        _accelerator_getMemoryInfo=_free_and_total,
        _accelerator_resetPeakStats=_module.reset_peak_memory_stats,
        # None of the statistics accumulates.
        _accelerator_resetAccumulatedStats=lambda device: None,
    )
