"""Has the backward graph work out an activation function's steps again, so that only its argument is saved.

PyTorch's min-cut partitioner does more. But it saves inputs and outputs that eager mode leaves a program free to write.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, fx
from torch.utils._pytree import tree_leaves

from ._in_place import base
from ._table import aten


def _is_forward(node: fx.Node) -> bool:
    return node.meta.get("partitioner_tag") == "is_forward"


def _is_elementwise(node: Any) -> bool:
    tags = getattr(node.target, "tags", ())
    # Autograd detaches a result that it saves.
    is_copy = node.target in (aten._to_copy.default, aten.detach.default) and "device" not in node.kwargs
    # A checkpoint has its own plan.
    is_pure = torch.Tag.nondeterministic_seeded not in tags and "recompute" not in node.meta
    return (is_copy or torch.Tag.pointwise in tags) and is_pure and isinstance(node.meta.get("val"), Tensor)


def recompute_elementwise(joint: fx.Graph, forward_outputs: int) -> None:
    outputs = tree_leaves(joint.output_node().args)[:forward_outputs]
    shown = {base(output) for output in outputs if isinstance(output, fx.Node)}
    #: For each step that only other steps read, the one tensor that it is a function of.
    roots: dict[fx.Node, fx.Node] = {}
    for node in filter(_is_forward, joint.nodes):
        sources = {roots.get(source, source) for source in node.all_input_nodes}
        is_step = all(map(_is_elementwise, [node, *filter(_is_forward, node.users)])) and node not in shown
        if is_step and len(sources) == 1:
            [root] = sources
            is_hidden = base(root).op == "call_function" and base(root) not in shown
            value = root.meta.get("val")
            if is_hidden and isinstance(value, Tensor) and value.element_size() <= node.meta["val"].element_size():
                roots[node] = root

    @cache
    def again(node: fx.Node) -> fx.Node:
        if node not in roots:
            return node
        copy = joint.node_copy(node, again)
        copy.meta["partitioner_tag"] = "is_backward"
        return copy

    for node in [node for node in joint.nodes if node.meta.get("partitioner_tag") == "is_backward"]:
        with joint.inserting_before(node):
            for source in node.all_input_nodes:
                if source in roots:
                    node.replace_input_with(source, again(source))
