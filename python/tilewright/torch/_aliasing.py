"""What a captured graph does to storage.

AOTAutograd turns each write into a new tensor, and so loses track of offsets and of what aliases what. Dynamo's graph
still has eager PyTorch's facts, so they are read here, and AOTAutograd gets a graph whose tensors are all apart.
"""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor, fx
from torch._ops import OpOverload, OpOverloadPacket
from torch._subclasses import FakeTensor
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from ._table import aten, is_pending

#: These give views, though no schema says so.
_OTHER_VIEWS = """_get_data_attr atleast_1d atleast_2d atleast_3d broadcast_tensors einsum getattr getitem meshgrid
    sum_to_size""".split()
#: These take a second tensor only for its sizes, dtype or device.
_BY_MODEL = ("expand_as", "reshape_as", "to", "type_as", "view_as")
_BY_ADDRESS = ("as_strided", "as_strided_", "as_strided_copy", "as_strided_scatter")
_AUGMENTED = "iadd iand ifloordiv ilshift imod imul ior ipow irshift isub itruediv ixor setitem".split()
_KEEP_OFFSET = ("diagonal_scatter", "select_scatter", "slice_scatter")
_address: Callable[[Tensor], int] = torch._C._storage_address  # type: ignore[attr-defined]


def _example(node: fx.Node) -> Any:
    return node.meta.get("example_value")


def _storage(value: Any) -> int | None:
    is_plain = type(value) is FakeTensor and value.layout == torch.strided
    return _address(value) if is_plain else None


def _storages(*nodes: fx.Node) -> set[int]:
    return set(filter(None, map(_storage, tree_leaves([_example(node) for node in nodes]))))


def _name(node: fx.Node) -> str:
    """That of the function or method that is called."""
    name = getattr(node.target, "__name__", node.target) if node.op.startswith("call_") else ""
    return str(name).partition(".")[0]


def _overloads(node: fx.Node) -> list["OpOverload[..., Any]"]:
    packet = getattr(aten, _name(node), None)
    return [getattr(packet, name) for name in packet.overloads()] if isinstance(packet, OpOverloadPacket) else []


def _inputs(graph: fx.Graph) -> list[fx.Node]:
    return list(graph.find_nodes(op="placeholder"))


def needs_real_storage(graph: fx.Graph) -> bool:
    """Whether the graph's results depend on facts about storage that AOTAutograd would lose."""
    given, shown = _storages(*_inputs(graph)), _storages(*graph.output_node().all_input_nodes)
    #: Tensors in which elements repeat, and their views.
    repeating: set[fx.Node] = set()
    for node in graph.nodes:
        name, result = _name(node), _example(node)
        source = _example(node.all_input_nodes[0]) if node.all_input_nodes else None
        if name in _BY_ADDRESS and (_storage(source) in given or _is_written(source)):
            return True
        if name in _KEEP_OFFSET and _storage(result) in shown and (_is_written(source) or _is_written(result)):
            return True
        if _is_written(result) and is_pending(result):
            return True
        if repeating.intersection(_targets(node)):
            return True
        is_view_of_one = any(_storages(node) & _storages(other) for other in repeating & {*node.all_input_nodes})
        # AOTAutograd takes even a lone window of `unfold` for an overlap.
        if is_view_of_one or _is_written(result) and (name == "unfold" or _may_repeat(result)):
            repeating.add(node)
    return False


def _targets(node: fx.Node) -> list[Any]:
    """The arguments that a call writes."""
    name = _name(node)
    is_augmented = name.strip("_") in _AUGMENTED or node.kwargs.get("inplace")
    is_in_place = is_augmented or name.endswith("_") and not name.endswith("__")
    return tree_leaves([node.args[:1] if is_in_place else [], node.kwargs.get("out", [])])


def _may_repeat(example: Tensor) -> bool:
    reach = 0
    for stride, size in sorted(map(_hints, example.stride(), example.shape)):
        if size > 1 and stride <= reach:
            return True
        reach += (size - 1) * stride
    return False


def _hints(*numbers: int) -> tuple[int, ...]:
    """Their values in this call, which adds no guard."""
    return tuple((number.node.hint or 1) if isinstance(number, torch.SymInt) else number for number in numbers)


def spell_out_copies(module: fx.GraphModule) -> None:
    """Where `reshape` or the like copies, it must also under AOTAutograd, which may give its input other strides."""
    for node in list(module.graph.nodes):
        if not (node.all_input_nodes and _storage(result := _example(node))):
            continue
        source = _example(node.all_input_nodes[0])
        may_alias = any(op.is_view for op in _overloads(node))
        is_copy = _storage(source) and _storage(result) not in _storages(*node.all_input_nodes)
        if may_alias and is_copy and _is_written(source) and result.dtype == source.dtype:
            with module.graph.inserting_after(node):
                copy = module.graph.call_method("clone", (node,))
            node.replace_all_uses_with(copy, lambda user, copy=copy: user is not copy)
            copy.meta["example_value"], node.meta["example_value"] = result, None


def _is_written(example: Any) -> bool:
    """Whether the graph writes to its storage, at any point."""
    return bool(_storage(example)) and not example.is_inference() and example._version > 0


def _origin(node: fx.Node) -> fx.Node:
    """A call such as `add_` gives the very tensor that it took."""
    value = _example(node)
    while _storage(value) and (same := [source for source in node.all_input_nodes if _example(source) is value]):
        node = same[0]
    return node


class Views:
    """Takes the views among a graph's outputs out of it, to be made afterwards from the tensors that they show."""

    def __init__(self, module: fx.GraphModule) -> None:
        self._graph = graph = module.graph
        relayouts = [node for node in graph.nodes if any(torch.Tag.inplace_view in op.tags for op in _overloads(node))]
        #: A view of one of these would come out otherwise at the end of the graph than in its place.
        self._unsteady = _storages(*relayouts)
        self._moved: set[fx.Node] = set()
        self._kept: list[fx.Node] = []
        output = graph.output_node()
        outputs = fx.node.map_arg(output.args[0], self._take)
        #: From the graph's new outputs and its inputs to the outputs that it had.
        self.finish: Callable[..., Any] = self._epilogue(outputs)
        output.args = (tuple(self._kept),)
        module.recompile()

    def _is_view(self, node: fx.Node) -> bool:
        sources, value, storages = node.all_input_nodes, _example(node), _storages(node)
        if node.target is operator.getitem and isinstance(_example(sources[0]), list | tuple):
            return self._is_view(sources[0])
        if not storages or not storages <= _storages(*sources) - self._unsteady:
            return False
        # A write gave this one a history of its own after it was detached.
        if isinstance(value, Tensor) and value.requires_grad and not value._is_view():
            return False
        # Any other tensor holds positions, which may change later.
        others = [_example(source) for source in sources if not _storages(source) & storages]
        if _name(node) not in _BY_MODEL and any(isinstance(other, Tensor) for other in others):
            return False
        return _name(node) in _OTHER_VIEWS or any(op.is_view for op in _overloads(node))

    def _take(self, node: fx.Node) -> fx.Node:
        """Sees to it that the epilogue has this value, and gives the node that stands for it."""
        node = _origin(node)
        if node.op == "placeholder" or node in self._moved or node in self._kept:
            return node
        if not self._is_view(node):
            self._kept.append(node)
            return node
        self._moved.add(node)
        with self._graph.inserting_before(node):
            node.args, node.kwargs = fx.node.map_arg((node.args, node.kwargs), self._spelled_out)
        for source in node.all_input_nodes:
            if isinstance(_example(source), Tensor) and not _storages(source) & _storages(node):
                # A model is not read, so it need not be stored, and gets no gradient.
                with self._graph.inserting_before(node):
                    node.replace_input_with(source, source := self._graph.call_function(torch.empty_like, (source,)))
            self._take(source)
        return node

    def _spelled_out(self, node: fx.Node) -> Any:
        """Sizes as one number after another, since AOTAutograd takes no output that is a sequence."""
        sizes = _example(node)
        if not isinstance(sizes, list | tuple) or _storages(node):
            return node
        return tuple(self._graph.call_function(operator.getitem, (node, at)) for at in range(len(sizes)))

    def _epilogue(self, outputs: Any) -> Callable[..., Any]:
        graph = fx.Graph()
        results = graph.placeholder("results")
        copies = {node: graph.placeholder(f"input_{at}") for at, node in enumerate(_inputs(self._graph))}
        copies |= {node: graph.call_function(operator.getitem, (results, at)) for at, node in enumerate(self._kept)}
        switches = self._graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
        if switches:
            graph.call_function(torch._C._set_grad_enabled, (torch.is_grad_enabled(),))
        for node in self._graph.nodes:
            if node in self._moved or node in switches:
                copies[node] = graph.node_copy(node, lambda source: copies[_origin(source)])
        graph.output(fx.node.map_arg(outputs, copies.__getitem__))
        return fx.GraphModule({}, graph).forward

    def are_all_out(self) -> bool:
        """Whether each output that stays in the graph has a storage that no other output or input has."""
        uses = Counter(storage for node in (*_inputs(self._graph), *self._kept) for storage in _storages(node))
        return all(uses[storage] == 1 for storage in _storages(*self._kept))

    def examples(self) -> list[Tensor | None]:
        """For each output that stays in the graph, a tensor with eager PyTorch's layout, if that is known."""
        values = map(_example, self._kept)
        return [value if _storage(value) and not has_free_unbacked_symbols(value) else None for value in values]


def apart(graph: fx.Graph, inputs: Sequence[Any]) -> list[Any]:
    """The inputs to trace with. Those that share a storage get one each, or their offsets would become constants."""
    examples = [_example(node) for node in _inputs(graph)]
    uses = Counter(filter(None, map(_storage, examples)))

    def alone(real: Tensor, example: Tensor) -> Tensor:
        with torch._guards.TracingContext.get().fake_mode, torch.enable_grad():  # type: ignore[union-attr]
            fake = torch.empty_strided(example.shape, example.stride(), dtype=real.dtype, device=real.device)
            torch._C._set_conj(fake, real.is_conj())
            torch._C._set_neg(fake, real.is_neg())
            fake.requires_grad_(real.requires_grad)
            return fake if real.is_leaf else torch._C._functions.DelayedError("only an example", 1)(fake)

    return [
        alone(real, example) if uses[_storage(example) or 0] > 1 else real
        for real, example in zip(inputs, examples, strict=True)
    ]


def overlap_test(graph: fx.Graph, written: Collection[int], by_bytes: bool) -> Callable[[Sequence[Any]], bool]:
    """A function that says whether a `written` input shares its storage with another, or only if they share bytes."""
    positions = [at for at, node in enumerate(_inputs(graph)) if _storage(_example(node))]
    are_written = [at in written for at in positions]

    def test(inputs: Sequence[Any]) -> bool:
        tensors = [inputs[at] for at in positions]
        storages = list(map(_address, tensors))
        if len(set(storages)) == len(storages):
            return False
        uses = Counter(storages)
        if not by_bytes:
            return any(uses[storage] > 1 for storage in compress(storages, are_written))
        shared = (
            row for row in zip(storages, tensors, are_written, strict=True) if uses[row[0]] > 1 and row[1].numel()
        )
        reach = written_reach = (0, 0)
        for storage, (start, end), is_written in sorted((row[0], _bytes(row[1]), row[2]) for row in shared):
            if (storage, start) < (reach if is_written else written_reach):
                return True
            reach = max(reach, (storage, end))
            written_reach = max(written_reach, (storage, end)) if is_written else written_reach
        return False

    return test


def _bytes(tensor: Tensor) -> tuple[int, int]:
    """From where to where it reaches in its storage."""
    first = int(tensor.storage_offset())
    last = first + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return first * tensor.element_size(), (last + 1) * tensor.element_size()
