"""What PyTorch expects of an accelerator, beside its guard."""

import sys
import timeit
from typing import Any

import torch

from .. import _tilewright
from . import _module
from ._table import NAME


def _statistics(device: int) -> dict[str, Any]:
    in_use, peak_in_use, held, peak_held = _tilewright._memory()
    return {
        "allocated_bytes": {"all": {"current": in_use, "peak": peak_in_use}},
        "reserved_bytes": {"all": {"current": held, "peak": peak_held}},
    }


def _timer() -> float:
    torch.accelerator.synchronize()
    return timeit.default_timer()


def _make_timers_wait() -> None:
    """`torch.utils.benchmark` picks its clock as it is imported, and one that waits only if there is an accelerator."""
    module: Any = sys.modules.get("torch.utils.benchmark.utils.timer")
    if module and module.timer is timeit.default_timer:
        init = module.Timer.__init__
        init.__defaults__ = tuple(_timer if default is module.timer else default for default in init.__defaults__)
        for holder in (module, sys.modules["torch.utils.benchmark"]):
            vars(holder).update(timer=_timer)


def register() -> None:
    _make_timers_wait()
    # Code on the CPU asks for this too, and the guard would take that for autograd's use of the device.
    vars(torch._C).update(_accelerator_getStream=lambda device: torch.Stream(NAME))
    # PyTorch takes these from an allocator in C++, which the device lacks.
    vars(torch._C).update(
        _accelerator_isAllocatorInitialized=lambda: True,
        _accelerator_emptyCache=_module.empty_cache,
        _accelerator_getDeviceStats=_statistics,
        _accelerator_getMemoryInfo=_module.mem_get_info,
        _accelerator_resetPeakStats=_module.reset_peak_memory_stats,
        # None of the statistics accumulates.
        _accelerator_resetAccumulatedStats=lambda device: None,
    )
