"""Which nodes of a functional FX graph share storage, and which may write an input where it is."""

import operator
from collections.abc import Callable
from typing import Any

from torch import fx
from torch._ops import OpOverload

from ._table import aten, is_view

#: These show all of a tensor as it is, if they keep its sizes.
_RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.alias.default)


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


def update_in_place(graph: fx.Graph, can_update: Callable[[fx.Node], bool]) -> set[fx.Node]:
    """Finds the calls that may write an input itself, and not a copy that is stored over it at the end.

    Their users are given the input itself, and that store is removed.
    """
    order, found = {node: at for at, node in enumerate(graph.nodes)}, set()

    def may_overwrite(call: Any, store: fx.Node) -> bool:
        """Whether nothing else needs the values that the call is given, within it or afterwards."""
        old = _aliases(base(call.args[0]))
        others: list[fx.Node] = []
        fx.node.map_arg((call.args[1:], call.kwargs), others.append)
        users = (user for alias in old for user in alias.users if user is not store)
        return old.isdisjoint(others) and all(order[user] <= order[call] for user in users)

    for store in graph.find_nodes(op="call_function", target=aten.copy_.default):
        input, value = store.args[:2]
        calls = _updates(input, value, can_update) if input.op == "placeholder" else None
        writes = [call for call in calls or () if can_update(call)]
        if not writes or not all(may_overwrite(call, store) for call in writes):
            continue
        # An output must keep its values when the input is next written.
        if any(graph.output_node() in alias.users for alias in _aliases(writes[-1])):
            continue
        for node in (*(calls or ()), store):
            node.replace_all_uses_with(input)
        for node in {store, *(calls or ())} - {*writes}:
            graph.erase_node(node)
        found.update(writes)
    return found
