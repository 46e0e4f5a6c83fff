"""Where the device's operators are noted, until `_dispatch` registers them."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, TypeVar

import torch
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map_only

from .._tilewright import _Kernel, operators

NAME = "tilewright"
aten: Any = torch.ops.aten
Operator: TypeAlias = "OpOverload[..., Any]"
Function: TypeAlias = Callable[..., Any]
F = TypeVar("F", bound=Function)

#: Functions that need real tensors.
KERNELS: dict[Operator, Function] = {}
#: Functions made of other operators, which `torch.compile` can trace.
COMPOSITIONS: dict[Operator, Function] = {}
#: Compositions that autograd follows, so that their gradients need no operator of their own.
FOLLOWED: set[Operator] = set()
#: The operators of authors' modules, which `define_operators` has put in the registry.
AUTHORED: set[Operator] = set()


def overload(name: str) -> "Operator | None":
    """The operator with a name such as `aten.add.Tensor`, if this PyTorch has it."""
    namespace, stem, *rest = name.split(".")
    packet = getattr(aten, stem, None) if namespace == "aten" else None
    found = getattr(packet, rest[0] if rest else "default", None)
    return found if isinstance(found, OpOverload) and torch._C._dispatch_has_kernel(found.name()) else None


def has_kernel(op: Operator, key: str) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key)


def is_view(op: Operator) -> bool:
    return op.is_view or torch.Tag.inplace_view in op.tags or op is aten._unsafe_view.default


def written(op: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    """The tensors that a call writes."""
    parameters = op._schema.arguments
    named = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
    names = [parameter.name for parameter in parameters if parameter.alias_info and parameter.alias_info.is_write]
    if op is aten.native_batch_norm.default and named["training"]:
        # The schema does not say so.
        names = ["running_mean", "running_var"]
    return [tensor for tensor in tree_leaves([named.get(name) for name in names]) if tensor is not None]


def is_pending(tensor: torch.Tensor) -> bool:
    """Whether its values are the conjugates or the negatives of those in its storage."""
    return tensor.is_conj() or tensor.is_neg()


@cache
def native(op: Operator) -> _Kernel:
    return _Kernel(str(op))


#: The operators that are written in Rust, but for those that PyTorch takes apart itself.
NATIVE = frozenset(op for op in map(overload, operators()) if op and not native(op).is_composite)


def untraced(function: F) -> F:
    """Keeps `torch.compile` out of a function that the dispatcher calls between its graphs."""
    frames: Any = torch._C._dynamo.eval_frame
    if code := getattr(function, "__code__", None):
        frames.set_code_exec_strategy(
            code, frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        )
    return function


def widened(function: Function) -> Function:
    """Works out a function of 16-bit floats in f32, and rounds each result once."""

    def run(*args: Any, **kwargs: Any) -> Any:
        narrow = args[0].dtype
        if narrow not in (torch.float16, torch.bfloat16) or any(_is_other_float(value, narrow) for value in args):
            return function(*args, **kwargs)
        return _converted(function(*_converted(args, narrow, torch.float32), **kwargs), torch.float32, narrow)

    return run


def _is_other_float(value: Any, dtype: torch.dtype) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point() and value.dtype != dtype


def _converted(values: Any, old: torch.dtype, new: torch.dtype) -> Any:
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(new) if tensor.dtype == old else tensor, values)


def kernel(*ops: Operator) -> Callable[[F], F]:
    def note(function: F) -> F:
        KERNELS.update(dict.fromkeys(ops, function))
        return function

    return note


def composition(*ops: Operator, followed: bool = False) -> Callable[[F], F]:
    def note(function: F) -> F:
        COMPOSITIONS.update(dict.fromkeys(ops, function))
        FOLLOWED.update(ops if followed else ())
        return function

    return note
