"""A plain `torch.compile(model)` means Inductor, which cannot write code for the device. Such graphs come to us."""

from collections.abc import Sequence
from functools import wraps
from typing import Any

import torch
from torch import Tensor, fx

from ._table import NAME


def register() -> None:
    wrapper: Any = torch._TorchCompileInductorWrapper
    inductor = wrapper.__call__

    @wraps(inductor)
    def compile_graph(self: object, module: fx.GraphModule, inputs: Sequence[Any], **options: Any) -> Any:
        values = [*inputs, *(node.meta.get("example_value") for node in module.graph.nodes)]
        if not any(isinstance(value, Tensor) and value.device.type == NAME for value in values):
            return inductor(self, module, inputs, **options)
        from ._compile import backend

        return backend(module, inputs)

    wrapper.__call__ = compile_graph
