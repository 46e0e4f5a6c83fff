"""The device's time in `torch.profiler`."""

import ctypes
from functools import wraps
from typing import Any

from torch._C._profiler import ProfilerActivity, ProfilerState
from torch.autograd.profiler import profile

from .._tilewright import _profiler_stubs, _time_launches
from . import _cpp
from ._table import NAME


def register() -> None:
    register_stubs = _cpp.function(
        "_ZN5torch8profiler4impl26registerPrivateUse1MethodsEPNS1_13ProfilerStubsE",
        "torch_cpu.dll",
        "?registerPrivateUse1Methods@impl@profiler@torch@@YAXPEAUProfilerStubs@123@@Z",
    )
    if not register_stubs:
        return
    register_stubs(ctypes.c_void_p(_profiler_stubs(_cpp.virtual_functions("torch/csrc/profiler/stubs/base.h"))))
    init, start, stop = profile.__init__, profile._start_trace, profile.__exit__

    @wraps(init)
    def init_with_stubs(self: Any, *args: Any, **kwargs: Any) -> None:
        """PyTorch would leave the device to a plug-in of Kineto, which only C++ can give."""
        init(self, *args, **kwargs)
        if self.enabled and self.use_device == NAME:
            self.profiler_kind = ProfilerState.KINETO_PRIVATEUSE1_FALLBACK
            # The device's time is noted on the host's calls.
            self.kineto_activities = self.kineto_activities - {ProfilerActivity.PrivateUse1} | {ProfilerActivity.CPU}

    @wraps(start)
    def start_timing(self: Any) -> None:
        start(self)
        _time_launches(self.use_device == NAME)

    @wraps(stop)
    def stop_timing(self: Any, *error: Any) -> Any:
        if self.enabled:
            _time_launches(False)
        return stop(self, *error)

    for name, method in (("__init__", init_with_stubs), ("_start_trace", start_timing), ("__exit__", stop_timing)):
        setattr(profile, name, method)
