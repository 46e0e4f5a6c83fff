"""`torch.distributed` on tensors of the device: Gloo works on copies of them on the CPU."""

import os
import warnings
from functools import cache, partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from ._table import NAME, Operator, aten, untraced

#: Each reads and writes its first argument.
_IN_PLACE = "allreduce_ allreduce_coalesced_ barrier broadcast_ reduce_".split()
#: Each fills its first argument from its second.
_FILLING = """_allgather_base_ _reduce_scatter_base_ allgather_ allgather_coalesced_ allgather_into_tensor_coalesced_
    alltoall_ alltoall_base_ gather_ reduce_scatter_ reduce_scatter_tensor_coalesced_ scatter_""".split()
_operators, _aten = torch.library.Library("c10d", "IMPL"), torch.library.Library("aten", "IMPL")


def _copied(tensors: Any) -> Any:
    """Gloo takes a tensor for one span of memory, and the ranks may have different layouts."""
    return tree_map_only(Tensor, lambda tensor: tensor.detach().cpu().contiguous(), tensors)


def _blank(tensors: Any) -> Any:
    return tree_map_only(Tensor, lambda tensor: torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu"), tensors)


@torch.no_grad()
def _bring_back(tensors: Any, copies: Any) -> None:
    for tensor, copy in zip(tree_leaves(tensors), tree_leaves(copies), strict=True):
        tensor.data.copy_(copy)
        # Gloo's future holds the copy as its result, which is where `DistributedDataParallel` takes gradients from.
        copy.data = tensor


@cache
def _vouch_for_pinned_memory() -> None:
    """In a backward pass, `find_unused_parameters` asserts that memory which it asked to be pinned is. Any will do."""
    op, theirs = aten.is_pinned.default, torch._C.DispatchKey.CompositeExplicitAutograd

    def is_pinned(*args: Any) -> bool:
        return torch._C._current_graph_task_id() != -1 or op._op_dk(theirs, *args)

    _aten.impl(op, untraced(is_pinned), "CPU")


def _collective(op: Operator, fills: bool, outputs: Any, /, *args: Any) -> Any:
    """It returns when it is done, since Gloo's threads cannot queue the copy back in order with the program's work."""
    _vouch_for_pinned_memory()
    copies = _blank(outputs) if fills else _copied(outputs)
    result = op(copies, *_copied(args))
    work = result[1] if isinstance(result, tuple) else result
    # Given `async_op=False`, a back end may have waited already.
    if unboxed := work is not None and dist.Work.unbox(work):
        unboxed.wait()
    _bring_back(outputs, copies)
    return (outputs, work) if isinstance(result, tuple) else work


def _send(op: Operator, tensors: list[Tensor], /, *args: Any) -> Any:
    return op(_copied(tensors), *args)


def _receiving_class() -> Any:
    class Receiving(dist.Work):
        """It must not wait at once, or two ranks that receive before they send would wait for each other."""

        #: PyTorch keeps only the C++ half of each.
        pending: set[object] = set()

        def __init__(self, op: Operator, tensors: list[Tensor], *args: Any) -> None:
            super().__init__()
            self.tensors, self.copies = tensors, _blank(tensors)
            self.work = dist.Work.unbox(op(self.copies, *args))
            self.pending.add(self)

        def wait(self, *timeout: Any, **named: Any) -> bool:
            if self in self.pending:
                self.pending.remove(self)
                self.work.wait(*timeout, **named)
                _bring_back(self.tensors, self.copies)
            return True

        def is_completed(self) -> bool:
            return self not in self.pending

        def _source_rank(self) -> int:
            return self.work._source_rank()

    return Receiving


def register() -> None:
    if not dist.is_available():
        return
    receiving = _receiving_class()
    kernels: dict[str, Any] = {name: partial(_collective, _op(name), name in _FILLING) for name in _IN_PLACE + _FILLING}
    kernels["send"] = partial(_send, _op("send"))
    for name in ("recv_", "recv_any_source_"):
        kernels[name] = partial(lambda *args: receiving(*args).boxed(), _op(name))
    with warnings.catch_warnings():
        # PyTorch's own kernels would hand our addresses to Gloo.
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, function in kernels.items():
            untraced(function.func)
            _operators.impl(name, function, "PrivateUse1")
    dist.Backend.backend_capability["gloo"].append(NAME)
    # `DistributedDataParallel` looks up a stream by its device's index, which a program sets to its rank.
    if (rank := os.environ.get("LOCAL_RANK", "")).isdecimal():
        vars(torch.nn.parallel._functions).update(_streams=[None] * (int(rank) + 1))


def _op(name: str) -> Operator:
    return getattr(torch.ops.c10d, name).default
