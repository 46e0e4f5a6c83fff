"""Turns the calls of a functional FX graph into calls of a graph in Rust."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch

from .._tilewright import _Builder, _Variable
from ._in_place import SCATTERED_VIEWS
from ._table import AUTHORED, NATIVE, Operator, aten, native


class Emitter:
    def __init__(self) -> None:
        self.builder = _Builder()
        #: An empty tensor, which tells `new_empty` and the like their device.
        self.anchor = self.builder.input("the device", torch.Tensor)

    def __call__(self, name: object, *args: Any) -> _Variable:
        return self.builder.call(str(name), args, None)[0]

    def several(self, count: int, name: object, *args: Any) -> list[_Variable]:
        return self.builder.call(str(name), args, count)

    def new(self, like: Any, value: Any) -> _Variable:
        return self(aten.new_full.default, self.anchor, like.shape, value, like.dtype)

    def draw(self, like: Any, p: float) -> _Variable:
        return self(aten.bernoulli_.float, self(aten.new_empty.default, self.anchor, like.shape, like.dtype), p)


class Like:
    """The sizes and dtype of a result."""

    def __init__(self, shape: list[Any], dtype: torch.dtype) -> None:
        self.shape, self.dtype = shape, dtype


#: Gets an emitter, a `Like` for the result or for each result, and then all the arguments by position.
Rule: TypeAlias = Callable[..., Any]
_RULES: dict[Operator, Rule] = {}


def _rule(*ops: Operator) -> Callable[[Rule], None]:
    return lambda rule: _RULES.update(dict.fromkeys(ops, rule))


@_rule(aten.alias.default, aten.detach.default)
def _same(emit: Emitter, like: Like, input: _Variable) -> _Variable:
    return input


@_rule(aten.view.default, aten._unsafe_view.default, aten._reshape_alias.default)
def _view(emit: Emitter, like: Like, input: _Variable, *_: Any) -> _Variable:
    """Our results may have other strides than those that PyTorch traced with."""
    return emit(aten.reshape.default, input, like.shape)


@_rule(aten.empty.memory_format, aten.empty_like.default, aten.empty_strided.default, aten.empty_permuted.default)
def _empty(emit: Emitter, like: Like, *_: Any) -> _Variable:
    return emit(aten.new_empty.default, emit.anchor, like.shape, like.dtype)


@_rule(aten.zeros.default, aten.zeros_like.default, aten.zero.default)
def _zeros(emit: Emitter, like: Like, *_: Any) -> _Variable:
    return emit.new(like, 0)


@_rule(aten.ones.default, aten.ones_like.default)
def _ones(emit: Emitter, like: Like, *_: Any) -> _Variable:
    return emit.new(like, 1)


@_rule(aten.full.default, aten.full_like.default, aten.fill.Scalar)
def _full(emit: Emitter, like: Like, sizes: Any, value: Any, *_: Any) -> _Variable:
    return emit.new(like, value)


@_rule(aten.scalar_tensor.default)
def _scalar(emit: Emitter, like: Like, value: Any, *_: Any) -> _Variable:
    return emit.new(like, value)


_RANGES = (aten.arange.default, aten.arange.start, aten.arange.start_step)


@_rule(*_RANGES)
def _arange(emit: Emitter, like: Like, *args: Any) -> _Variable:
    *bounds, _, _ = args
    return emit(_RANGES[len(bounds) - 1], *bounds, like.dtype)


@_rule(aten.copy.default, aten.fill.Tensor)
def _copy(emit: Emitter, like: Like, input: _Variable, src: _Variable, *_: Any) -> _Variable:
    return emit(aten._to_copy.default, emit(aten.expand.default, src, like.shape), like.dtype)


def _scatter(view: Operator) -> Rule:
    def rule(emit: Emitter, like: Like, input: _Variable, src: _Variable, *place: Any) -> _Variable:
        result = emit(aten.clone.default, input)
        emit(aten.copy_.default, emit(view, result, *place), src)
        return result

    return rule


_RULES.update({op: _scatter(view) for op, view in SCATTERED_VIEWS.items()})


@_rule(aten._native_batch_norm_legit_functional.default)
def _train_norm(emit: Emitter, likes: list[Like], *args: Any) -> list[_Variable]:
    running = [emit(aten.clone.default, statistic) for statistic in args[3:5]]
    return [*emit.several(3, aten.native_batch_norm.default, *args[:3], *running, *args[5:]), *running]


@_rule(aten._native_batch_norm_legit_no_training.default)
def _infer_norm(emit: Emitter, likes: list[Like], *args: Any) -> list[_Variable]:
    return emit.several(3, aten.native_batch_norm.default, *args[:5], False, *args[5:])


@_rule(aten._native_batch_norm_legit.no_stats)
def _untracked_norm(emit: Emitter, likes: list[Like], *args: Any) -> list[_Variable]:
    return emit.several(3, aten.native_batch_norm.default, *args[:3], None, None, *args[3:])


@_rule(aten.native_dropout.default)
def _dropout(emit: Emitter, likes: list[Like], input: _Variable, p: float, train: bool | None) -> list[_Variable]:
    """Only the mask is drawn apart, so that the product fuses with what follows."""
    p = 0 if train is False else p
    mask = emit.draw(likes[1], 1 - p)
    return [emit(aten.native_dropout_backward.default, input, mask, 0.0 if p == 1 else 1 / (1 - p)), mask]


@_rule(aten.bernoulli.p)
def _bernoulli(emit: Emitter, like: Like, input: _Variable, p: float, *_: Any) -> _Variable:
    return emit.draw(like, p)


def can_lower(op: Operator) -> bool:
    if op in _RULES or not (op in NATIVE or op in AUTHORED):
        return op in _RULES
    return not (op._schema.is_mutable or torch.Tag.nondeterministic_seeded in op.tags or native(op).reads_back)


def _by_position(op: Operator, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    return [
        args[position] if position < len(args) else kwargs.get(parameter.name, parameter.default_value)
        for position, parameter in enumerate(op._schema.arguments)
        if op in AUTHORED or parameter.name not in ("device", "pin_memory")
    ]


def lower(emit: Emitter, op: Operator, like: Like | list[Like | None], args: Any, kwargs: dict[str, Any]) -> Any:
    """The variable for the result, or a list with one for each."""
    by_position = _by_position(op, args, kwargs)
    if op in _RULES:
        return _RULES[op](emit, like, *by_position)
    return emit.several(len(like), op, *by_position) if isinstance(like, list) else emit(op, *by_position)


#: Operators that change a part of their first argument, each with its form that does so in place.
_IN_PLACE = {
    op: in_place
    for name in ("index_add", "index_copy", "index_fill", "index_put", "scatter", "scatter_add")
    for op in NATIVE
    if op.overloadpacket.__name__ == name
    and (in_place := getattr(getattr(aten, f"{name}_"), op._overloadname, None)) in NATIVE
}


def can_lower_in_place(op: Any) -> bool:
    return op in _IN_PLACE or op in SCATTERED_VIEWS


def lower_in_place(emit: Emitter, op: Operator, args: Any, kwargs: dict[str, Any]) -> None:
    """Writes the result over the first argument."""
    input, *rest = _by_position(op, args, kwargs)
    if op in SCATTERED_VIEWS:
        emit(aten.copy_.default, emit(SCATTERED_VIEWS[op], input, *rest[1:]), rest[0])
    else:
        emit(_IN_PLACE[op], input, *rest)
