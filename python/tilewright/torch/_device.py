"""Makes the device known to PyTorch."""

import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from .._tilewright import _raise_postponed, _take_over_guard
from . import _accelerator, _bystanders, _module, _storage
from ._table import NAME, untraced

_library = torch.library.Library("aten", "IMPL")


class _Guard(torch._C._acc.DeviceGuard):
    @untraced
    def type_(self) -> Any:
        """Rust answers PyTorch in place of this object, and calls this to have an exception thrown through C++."""
        _raise_postponed()


def _new_guard() -> _Guard:
    # The order of the virtual functions changes between versions, and PyTorch's own header has it.
    header = Path(torch.__file__).parent / "include/c10/core/impl/DeviceGuardImplInterface.h"
    guard = _Guard()
    _take_over_guard(guard, re.findall(r"^\s*virtual [^(]*?(~?\w+)\(", header.read_text("utf-8"), re.MULTILINE))
    return guard


class _Engine(torch._C._ImperativeEngine):  # type: ignore[misc]
    """Runs a backward pass on the thread that asks for it.

    Autograd has no thread for the device if its first pass came before the device was used. And Ctrl-C and a kernel's
    faults go to the thread that the program runs on.
    """

    def run_backward(self, *args: Any, **kwargs: Any) -> Any:
        with torch.autograd.set_multithreading_enabled(False):
            return super().run_backward(*args, **kwargs)


@untraced
def _pin_memory(input: Tensor, device: torch.device | None = None) -> Tensor:
    """PyTorch would ask this device for pinned memory. An upload gains nothing from it."""
    return input.clone()


def register() -> None:
    if (taken := torch._C._get_privateuse1_backend_name()) != "privateuseone":
        raise ImportError(f"PyTorch has room for one outside device, and `{taken}` has taken it")
    former = torch._C._get_accelerator()
    _setup_privateuseone_for_python_backend(NAME, _module, device_guard=_new_guard())
    untraced(_Engine.run_backward)
    torch.autograd.Variable._execution_engine = _Engine()
    _accelerator.register()
    _storage.register()
    _bystanders.protect(former)
    _library.impl("_pin_memory", _pin_memory, "CPU")
