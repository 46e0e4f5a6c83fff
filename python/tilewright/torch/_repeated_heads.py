"""Has attention read grouped keys and values where they are. Models copy each head for its group of queries first."""

from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ._table import aten


def _uncopied(node: Any) -> Any:
    return _uncopied(node.args[0]) if node.target is aten.clone.default else node


def _repeated(node: Any) -> Any:
    """If the node copies a view with the axes batch, head, repeat, position and depth to one with four, that view."""
    joined = _uncopied(node)
    if joined.target not in (aten.view.default, aten._unsafe_view.default):
        return None
    view = _uncopied(joined.args[0])
    before, after = view.meta["val"], node.meta["val"]
    if view.target is not aten.expand.default or (before.dim(), after.dim()) != (5, 4):
        return None
    pairs = [(before.stride(2), 0), *((before.shape[at], after.shape[at]) for at in (0, -2, -1))]
    return view if all(statically_known_true(a == b) for a, b in pairs) else None


def read_heads_in_groups(graph: fx.Graph) -> None:
    for call in graph.find_nodes(op="call_function", target=torch.ops.tilewright.attention.default):
        key, value = views = [*map(_repeated, call.args[1:3])]
        if key and value and statically_known_true(key.meta["val"].shape[2] == value.meta["val"].shape[2]):
            for position, view in enumerate(views, 1):
                with graph.inserting_before(call):
                    heads = graph.call_function(aten.select.int, (view, 2, 0))
                heads.meta["val"] = view.meta["val"].select(2, 0)
                call.update_arg(position, heads)
