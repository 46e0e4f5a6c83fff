"""Which nodes of a functional FX graph share storage, and which may write an input where it is."""

import operator
from collections.abc import Callable
from typing import Any

from torch import fx
from torch._ops import OpOverload

from ._table import aten, is_view

#: These show all of a tensor as it is, if they keep its sizes.
_RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.alias.default)
#: Each with the view that it writes through.
SCATTERED_VIEWS = {aten.slice_scatter.default: aten.slice.Tensor, aten.select_scatter.default: aten.select.int}


def is_view_node(node: Any) -> bool:
    """The gradient of a product takes the conjugate of a plain number too, and that shows no other node."""
    return isinstance(node.target, OpOverload) and is_view(node.target) and isinstance(node.args[0], fx.Node)


def base(node: Any) -> fx.Node:
    """The node that made the storage."""
    while True:
        source = node.args[0] if node.target is operator.getitem else node
        if not is_view_node(source):
            return node
        node = source.args[0]


def _aliases(node: fx.Node) -> set[fx.Node]:
    """The node and its views."""
    views = (user for user in node.users if user.op == "call_function" and base(user) is base(node))
    return {node}.union(*map(_aliases, views))


def _keeps_sizes(node: Any) -> bool:
    if node.target not in _RESHAPES:
        return False
    # Comparing symbolic sizes would add a guard.
    before, after = ([str(size) for size in part.meta["val"].shape] for part in (node.args[0], node))
    return before == after


def _updates(input: fx.Node, value: Any, can_update: Callable[[fx.Node], bool]) -> list[fx.Node] | None:
    """The calls that make `value` of `input`, in order, if each only changes a part of what it is given."""
    calls: list[fx.Node] = []
    while value is not input:
        if value.op != "call_function" or not (can_update(value) or _keeps_sizes(value)):
            return None
        calls.insert(0, value)
        value = value.args[0]
    return calls


def _is_same(a: Any, b: Any) -> bool:
    """AOTAutograd makes a view anew for each of its uses."""
    if a is b or not (is_view_node(a) and a.target is b.target):
        return a is b
    return (a.args[1:], a.kwargs) == (b.args[1:], b.kwargs) and _is_same(a.args[0], b.args[0])


def _nested(call: Any, can_update: Callable[[fx.Node], bool]) -> list[Any]:
    """`call` and the calls within it. A write to `cache[layer]` updates that view, and then scatters all of it back."""
    inner: Any = call.args[1]
    if call.target not in SCATTERED_VIEWS or len(inner.users) > 1 or not can_update(inner):
        return [call]
    view = inner.args[0]
    has_its_place = view.target is SCATTERED_VIEWS[call.target] and view.args[1:] == call.args[2:]
    is_its_part = has_its_place and view.kwargs == call.kwargs and _is_same(view.args[0], call.args[0])
    return [call, *_nested(inner, can_update)] if is_its_part else [call]


def update_in_place(graph: fx.Graph, can_update: Callable[[fx.Node], bool]) -> set[fx.Node]:
    """Finds the calls that may write an input itself, and not a copy that is stored over it at the end.

    Their users are given the input itself, and that store is removed.
    """
    order, found = {node: at for at, node in enumerate(graph.nodes)}, set()

    def may_overwrite(nest: list[Any], store: fx.Node) -> bool:
        """Whether nothing else needs the values that the innermost call is given, within it or afterwards."""
        *outer, call = nest
        old = _aliases(base(call.args[0]))
        others: list[fx.Node] = []
        fx.node.map_arg((call.args[1:], call.kwargs), others.append)
        users = {user for alias in old for user in alias.users} - {store, *outer, *old}
        return old.isdisjoint(others) and all(order[user] <= order[call] for user in users)

    for store in graph.find_nodes(op="call_function", target=aten.copy_.default):
        input, value = store.args[:2]
        calls = _updates(input, value, can_update) if input.op == "placeholder" else None
        nests = [_nested(call, can_update) for call in calls or () if can_update(call)]
        nests = [nest if may_overwrite(nest, store) else nest[:1] for nest in nests]
        if not nests or not all(may_overwrite(nest, store) for nest in nests):
            continue
        # An output must keep its values when the input is next written.
        if any(graph.output_node() in alias.users for alias in _aliases(nests[-1][0])):
            continue
        for node in (*(calls or ()), store):
            node.replace_all_uses_with(input)
        writes = {nest[-1] for nest in nests}
        for node in sorted({store, *(calls or ())}.union(*nests) - writes, key=order.__getitem__, reverse=True):
            graph.erase_node(node)
        found.update(writes)
    return found
