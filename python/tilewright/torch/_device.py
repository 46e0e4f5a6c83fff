"""Makes the device known to PyTorch."""

import ctypes
import re
import sys
from pathlib import Path
from typing import Any

import torch
from torch.utils.backend_registration import _DummyPrivateUse1Hook, _setup_privateuseone_for_python_backend

from .._tilewright import _pin_with_cpu_allocator, _raise_postponed, _take_over_guard
from . import _accelerator, _bystanders, _module, _storage
from ._table import NAME, untraced


class _Guard(torch._C._acc.DeviceGuard):
    @untraced
    def type_(self) -> Any:
        """Rust answers PyTorch in place of this object, and calls this to have an exception thrown through C++."""
        _raise_postponed()


def _virtual_functions(*headers: str) -> list[str]:
    """Their order changes between versions, and PyTorch's own headers have it."""
    text = "".join((Path(torch.__file__).parent / "include" / header).read_text("utf-8") for header in headers)
    return re.findall(r"^\s*virtual [^(]*?(~?\w+)\(", text, re.MULTILINE)


def _new_guard() -> _Guard:
    guard = _Guard()
    _take_over_guard(guard, _virtual_functions("c10/core/impl/DeviceGuardImplInterface.h"))
    return guard


def _new_hooks() -> _DummyPrivateUse1Hook:
    if sys.platform == "win32":
        getter = ctypes.CDLL("c10.dll")["?GetCPUAllocator@c10@@YAPEAUAllocator@1@XZ"]
    else:
        getter = ctypes.CDLL(torch._C.__file__)["_ZN3c1015GetCPUAllocatorEv"]
    functions = _virtual_functions("ATen/detail/AcceleratorHooksInterface.h", "ATen/detail/PrivateUse1HooksInterface.h")
    hooks = _DummyPrivateUse1Hook()
    _pin_with_cpu_allocator(hooks, functions, ctypes.c_size_t.from_buffer(getter).value)
    return hooks


class _Engine(torch._C._ImperativeEngine):
    """Runs a backward pass on the thread that asks for it.

    Autograd has no thread for the device if its first pass came before the device was used. And Ctrl-C and a kernel's
    faults go to the thread that the program runs on.
    """

    def run_backward(self, *args: Any, **kwargs: Any) -> Any:
        with torch.autograd.set_multithreading_enabled(False):
            return super().run_backward(*args, **kwargs)


def register() -> None:
    if (taken := torch._C._get_privateuse1_backend_name()) != "privateuseone":
        raise ImportError(f"PyTorch has room for one outside device, and `{taken}` has taken it")
    former = torch._C._get_accelerator()
    _setup_privateuseone_for_python_backend(NAME, _module, _new_hooks(), _new_guard())
    untraced(_Engine.run_backward)
    torch.autograd.Variable._execution_engine = _Engine()
    _accelerator.register()
    _storage.register()
    _bystanders.protect(former)
