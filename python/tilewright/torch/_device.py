"""Makes the device known to PyTorch."""

import ctypes
import sys
from typing import Any

import torch
from torch.utils.backend_registration import _DummyPrivateUse1Hook, _setup_privateuseone_for_python_backend

from .._tilewright import _raise_postponed, _take_over_guard, _take_over_hooks
from . import _accelerator, _bystanders, _cpp, _distributed, _hugging_face, _inductor, _module, _profiler, _storage
from ._cpp import virtual_functions
from ._table import NAME, untraced


class _Guard(torch._C._acc.DeviceGuard):
    @untraced
    def type_(self) -> Any:
        """Rust answers PyTorch in place of this object, and calls this to have an exception thrown through C++."""
        _raise_postponed()


def _new_guard() -> _Guard:
    guard = _Guard()
    _take_over_guard(guard, virtual_functions("c10/core/impl/DeviceGuardImplInterface.h"))
    return guard


def _generator_recipe() -> tuple[int, int] | None:
    """The address of the function that makes a generator for the CPU, and where in one its device is."""
    symbol = "_ZN2at6detail18createCPUGeneratorE" + ("y" if sys.platform == "darwin" else "m")
    create = _cpp.function(symbol, "torch_cpu.dll", "?createCPUGenerator@detail@at@@YA?AUGenerator@2@_K@Z")
    sample: Any = torch.Generator()
    # The device comes after a mutex, whose size differs between systems, and in the word before the dispatch keys.
    words = list((ctypes.c_uint64 * 16).from_address(sample._cdata))
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU).raw_repr()
    return (_cpp.address(create), 8 * (words.index(keys, 2) - 1)) if create and keys in words[2:] else None


def _new_hooks() -> _DummyPrivateUse1Hook:
    getter = _cpp.function("_ZN3c1015GetCPUAllocatorEv", "c10.dll", "?GetCPUAllocator@c10@@YAPEAUAllocator@1@XZ")
    functions = virtual_functions("ATen/detail/AcceleratorHooksInterface.h", "ATen/detail/PrivateUse1HooksInterface.h")
    hooks = _DummyPrivateUse1Hook()
    _take_over_hooks(hooks, functions, _cpp.address(getter), _generator_recipe())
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
    _profiler.register()
    _distributed.register()
    _inductor.register()
    _hugging_face.register()
    _bystanders.protect(former)
