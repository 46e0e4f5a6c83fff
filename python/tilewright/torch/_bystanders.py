"""Keeps code that never names the device on the CPU.

PyTorch makes an outside device the process's accelerator, and some code takes that as leave to use it.
"""

import importlib
import importlib.util
import os
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, create_mask

from ._table import NAME


class _SafetensorsFile:
    """As much of `safe_open` as `load_file` needs. It reads on the CPU, since safetensors refuses our device."""

    def __init__(self, file: Any, device: torch.device) -> None:
        self._file, self._device = file, device
        self.keys, self.metadata = file.keys, file.metadata

    def __enter__(self) -> "_SafetensorsFile":
        return self

    def __exit__(self, *error: object) -> None:
        self._file.__exit__(*error)

    def offset_keys(self) -> list[str]:
        return self._file.offset_keys()

    def get_tensor(self, name: str) -> Tensor:
        return self._file.get_tensor(name).to(self._device)

    def get_tensors(self) -> dict[str, Tensor]:
        return {name: self.get_tensor(name) for name in self.offset_keys()}


def _teach_safetensors() -> None:
    """PEFT loads an adapter's file to the accelerator, wherever the model is."""
    module = importlib.import_module("safetensors.torch")
    theirs = module.safe_open

    def safe_open(filename: Any, framework: str, device: Any = "cpu", **options: Any) -> Any:
        if str(device).partition(":")[0] != NAME:
            return theirs(filename, framework, device, **options)
        return _SafetensorsFile(theirs(filename, framework, "cpu", **options), torch.device(device))

    vars(module).update(safe_open=safe_open)


def _hide_from_data_parallel() -> None:
    """It would move a model to the device and scatter with CUDA's functions. With no device, it calls the model."""
    module = importlib.import_module("torch.nn.parallel.data_parallel")
    theirs = module._get_available_device_type
    vars(module).update(_get_available_device_type=lambda: None if (found := theirs()) == NAME else found)


def _hide_from_distributed(former: torch.device) -> None:
    """`torch.distributed` picks its back end and default mesh by this function."""
    # The one other caller is cached, and must go on finding the device.
    torch.get_device_module.cache_clear()
    torch.get_device_module(), torch.get_device_module(None), torch.get_device_module(device=None)
    vars(torch._C).update(_get_accelerator=lambda check=False: former)


def _hide_from_flex_attention(device: torch.device) -> None:
    """Its masks go to the accelerator unless they are given a device, which is their first optional argument."""
    for function in (create_block_mask, create_mask):
        function.__defaults__ = (device, *(function.__defaults__ or ())[1:])


def protect(former: torch.device) -> None:
    """`former` was the accelerator until the device was registered, or is the CPU."""
    has_another = former.type != "cpu" and torch.get_device_module(former).device_count()
    _hide_from_flex_attention(former if has_another else torch.device("cpu"))
    _hide_from_data_parallel()
    _hide_from_distributed(former)
    if importlib.util.find_spec("safetensors"):
        _teach_safetensors()
    # Accelerate would move a model to the device, while Transformers' `Trainer` leaves its batches on the CPU.
    # Both obey this. Child processes inherit it, so it is not set where they might want another accelerator.
    if not has_another:
        os.environ.setdefault("ACCELERATE_TORCH_DEVICE", "cpu")
