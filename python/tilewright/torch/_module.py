"""`torch.tilewright`, which has what `torch.cuda` has for one device with one queue."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch

from .. import _tilewright

# Checkpointing keeps the generator's state only for a device that says this.
_initialized = True

Stream = torch.Stream
Event = torch.Event


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def _lazy_init() -> None:
    """The device opens at its first tensor. But PyTorch waits only for a device that has this function."""


def _is_in_bad_fork() -> bool:
    return _tilewright._is_in_bad_fork()


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


def set_device(device: object) -> None:
    """There is only one."""


def device(device: object) -> AbstractContextManager[None]:
    return nullcontext()


def get_device_name(device: object = None) -> str:
    return _tilewright.device_name()


class DeviceProperties(NamedTuple):
    name: str
    #: In bytes.
    total_memory: int


def get_device_properties(device: object = None) -> DeviceProperties:
    return DeviceProperties(get_device_name(), mem_get_info()[1])


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Every GPU can store it, and computes it in f32."""
    return True


def mem_get_info(device: object = None) -> tuple[int, int]:
    """The bytes that are free, and that there are in all. A device whose driver does not tell is an error."""
    if found := _tilewright._free_and_total_memory():
        return found
    raise NotImplementedError(f"{get_device_name()} does not tell how much memory it has, as Vulkan's drivers do")


def synchronize(device: object = None) -> None:
    _tilewright.synchronize()


def current_stream(device: object = None) -> Stream:
    """Every stream is the one queue."""
    return torch.accelerator.current_stream(0)


default_stream = current_stream


def set_stream(stream: Stream) -> None:
    torch.accelerator.set_stream(stream)


def stream(stream: Stream | None) -> AbstractContextManager[object]:
    return nullcontext()


def memory_allocated(device: object = None) -> int:
    return _tilewright._memory()[0]


def max_memory_allocated(device: object = None) -> int:
    return _tilewright._memory()[1]


def memory_reserved(device: object = None) -> int:
    return _tilewright._memory()[2]


def max_memory_reserved(device: object = None) -> int:
    return _tilewright._memory()[3]


def reset_peak_memory_stats(device: object = None) -> None:
    _tilewright._reset_peak_memory()


def memory_stats(device: object = None) -> dict[str, int]:
    return torch.accelerator.memory_stats(0)


def empty_cache() -> None:
    _tilewright._empty_pool()


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def manual_seed(seed: int) -> None:
    _tilewright.manual_seed(seed % 2**64)


manual_seed_all = manual_seed
manual_seed(torch.initial_seed())


def get_rng_state(device: object = None) -> torch.Tensor:
    return torch.tensor(_tilewright._random_state(), dtype=torch.uint64, device="cpu").view(torch.uint8)


def set_rng_state(new_state: torch.Tensor, device: object = None) -> None:
    _tilewright._set_random_state(new_state.cpu().view(torch.uint64).tolist())
