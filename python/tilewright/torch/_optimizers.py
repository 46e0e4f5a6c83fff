"""Optimizers with `fused=True`."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ._table import KERNELS, Function, aten, native


def _step(kernel: Function, params: list[Tensor], *lists: list[Tensor], **options: Any) -> None:
    if params:
        kernel(params, *lists, **options)
        torch._C._increment_version(params)


for _packet in (aten._fused_adam_, aten._fused_adamw_, aten._fused_sgd_):
    KERNELS[_packet.default] = KERNELS[_packet.tensor_lr] = partial(_step, native(_packet.default))
