"""An FX graph as a few steps. Most graphs are one step, which runs fused in Rust."""

import logging
import operator
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch._ops import OpOverload
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from ._in_place import base, is_view_node, update_in_place
from ._lowering import Emitter, Like, can_lower, can_lower_in_place, lower, lower_in_place
from ._sizes import Sizes, Symbolic
from ._table import NAME, aten, is_pending

log = logging.getLogger("tilewright.torch")
#: Their results keep the gaps and the offset of their first argument.
_SCATTERS = (aten.slice_scatter.default, aten.select_scatter.default, aten.diagonal_scatter.default)
#: What has a value in each call.
_Key = fx.Node | Symbolic
#: Stands for the first input of each graph in Rust, which is `Emitter.anchor`.
_ANCHOR = object()


class _Step(NamedTuple):
    run: Callable[[list[Any]], Sequence[Any]]
    #: Nodes and numbers.
    reads: list[Any]
    writes: list[fx.Node]


def _value(node: fx.Node) -> Any:
    return node.meta.get("val")


def _outputs(graph: fx.Graph) -> Any:
    return graph.output_node().args[0]


def _is_number(value: Any) -> bool:
    """A tensor of rank 0 on the CPU stands for a number, and is uploaded."""
    return isinstance(value, Tensor) and value.is_cpu and not value.dim() and not is_pending(value)


class _Planner:
    def __init__(self, graph: fx.Graph, visible: slice, default_dtype: torch.dtype) -> None:
        self.sizes, self.default_dtype = Sizes(graph), default_dtype
        self.number = self.sizes.number
        #: The nodes that only work out sizes, with their values.
        self.numbers = {node: number for node in graph.nodes if (number := self.number(_value(node))) is not None}
        self.inputs = graph.find_nodes(op="placeholder")
        self.calls = [node for node in graph.nodes if node.op == "call_function" and node not in self.numbers]
        #: These must have the layouts that PyTorch traced with, since something sees their storage.
        self.exact = {base(node) for node in _outputs(graph)[visible] if isinstance(node, fx.Node)}
        for node in reversed(self.calls):
            if self.sees_storage(node):
                self.exact.add(base(node.args[0]))
        self.in_place = update_in_place(graph, self.can_update)
        self.calls = [node for node in self.calls if not node._erased]

    def can_update(self, node: Any) -> bool:
        return can_lower_in_place(node.target) and node not in self.exact and self.is_fusable(node)

    def sees_storage(self, node: Any) -> bool:
        if node.target in (aten.as_strided.default, aten.as_strided_scatter.default):
            return True
        keeps_layout = is_view_node(node) or node.target in _SCATTERS
        return keeps_layout and not self.is_fusable(node)

    def exact_strides(self, node: fx.Node) -> list[Any] | None:
        if node not in self.exact or not self.is_ours(_value(node)):
            return None
        strides = [self.number(stride) for stride in _value(node).stride()]
        return None if None in strides else strides

    def is_ours(self, value: Any) -> bool:
        """Whether a graph in Rust can hold it."""
        is_plain = isinstance(value, Tensor) and value.device.type == NAME and not is_pending(value)
        return is_plain and None not in map(self.number, value.shape)

    def is_fusable(self, node: Any) -> bool:
        if node.target is operator.getitem:
            return self.is_fusable(node.args[0])
        if not (isinstance(node.target, OpOverload) and can_lower(node.target)):
            return False
        if node.target in _SCATTERS and node in self.exact and self.may_have_offset(node):
            return False
        # Its lowering computes with the probability.
        if node.target is aten.native_dropout.default and isinstance(node.args[1], fx.Node):
            return False
        inputs = (_value(source) for source in node.all_input_nodes if source not in self.numbers)
        return all(self.is_ours(value) or _is_number(value) for value in inputs) and all(
            value is None or self.is_ours(value) for value in tree_leaves(_value(node))
        )

    def may_have_offset(self, node: Any) -> bool:
        """An input's offset can change from call to call."""
        made_by = base(node)
        if made_by.op == "placeholder" or self.number(_value(node).storage_offset()) != 0:
            return True
        return made_by.target in _SCATTERS and self.may_have_offset(made_by.args[0])

    def is_write_back(self, node: fx.Node) -> bool:
        """It may wait for the end of its step, since no call reads what it stores."""
        is_store = node.target is aten.copy_.default and all(user.op == "output" for user in node.users)
        return is_store and all(self.is_ours(_value(part)) for part in node.all_input_nodes)

    def steps(self, is_backward: bool) -> list[_Step]:
        # Gradients and saved activations come in any layout.
        loose = self.inputs if is_backward else []
        steps = [_restride(node, strides) for node in loose if (strides := self.exact_strides(node))]
        # Each part of a result is taken in the step that makes it.
        calls = [node for node in self.calls if not (node.target is operator.getitem and self.is_fusable(node))]
        for is_fused, run in groupby(calls, lambda node: self.is_fusable(node) or self.is_write_back(node)):
            nodes = list(run)
            steps += [self.fused(nodes)] if is_fused else map(self.plain, nodes)
        return steps

    def fused(self, nodes: list[fx.Node]) -> _Step:
        emit, reads = Emitter(), []
        variables: dict[_Key, Any] = {}

        def variable(source: Any) -> Any:
            """For a node or a number."""
            source = self.numbers.get(source, source) if isinstance(source, fx.Node) else source
            if isinstance(source, _Key) and source not in variables:
                reads.append(source)
                kind = source.kind if isinstance(source, Symbolic) else Tensor
                variables[source] = emit.builder.input(str(source), kind)
            return variables[source] if isinstance(source, _Key) else source

        def like(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [like(item) for item in value]
            return None if value is None else Like([variable(self.number(size)) for size in value.shape], value.dtype)

        def define(node: fx.Node, result: Any) -> None:
            if isinstance(result, list):
                for part in node.users:
                    define(part, result[part.args[1]])  # type: ignore[index]
                return
            strides = self.exact_strides(node)
            variables[node] = emit("prim::with_strides", result, [*map(variable, strides)]) if strides else result

        #: Each input that gets a new value at the end, such as a running statistic, and then that value.
        stores: list[Any] = []
        for node in nodes:
            op: Any = node.target
            args, kwargs = map_arg((node.args, node.kwargs), variable)
            if node in self.in_place:
                lower_in_place(emit, op, args, kwargs)
            elif self.is_write_back(node):
                stores += args[:2]
                variables[node] = args[0]
            else:
                define(node, lower(emit, op, like(_value(node)), args, kwargs))
        inside, imported = {*nodes, *self.numbers}, set(reads)
        made = (node for node in variables if isinstance(node, fx.Node) and node not in imported)
        writes = [node for node in made if not node.users.keys() <= inside]
        shown = {base(node.args[0] if self.is_write_back(node) else node) for node in writes}
        graph = emit.builder.compile(
            [variables[node] for node in writes],
            stores,
            [at for at, source in enumerate(reads, 1) if isinstance(source, fx.Node) and base(source) in shown],
            self.default_dtype,
            [None, *map(self.awkward, reads)] if self.sizes.may_change else None,
        )
        return _Step(graph, [_ANCHOR, *reads], writes)

    def awkward(self, source: _Key) -> Any:
        """The sizes of a node, or the value of a number, when every symbol is odd."""
        if isinstance(source, Symbolic):
            return self.sizes.awkward(source)
        return [self.sizes.awkward(self.number(size)) for size in _value(source).shape]

    def plain(self, node: Any) -> _Step:
        """Runs a call through PyTorch's dispatcher."""
        log.debug("%s is not fused", node.target)
        sources, strides = node.all_input_nodes, self.exact_strides(node) or []

        def run(inputs: list[Any]) -> Sequence[Any]:
            args, kwargs = map_arg((node.args, node.kwargs), dict(zip(sources, inputs, strict=False)).__getitem__)
            result = node.target(*args, **kwargs)
            result = _with_strides(result, inputs[len(sources) :]) if strides else result
            # Autograd forbids a write to a view that a graph made.
            return [result.detach() if isinstance(result, Tensor) and result._is_view() else result]

        return _Step(run, [*sources, *strides], [node])


def _with_strides(tensor: Tensor, strides: list[int]) -> Tensor:
    if list(tensor.stride()) == strides and not is_pending(tensor):
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


def _restride(node: fx.Node, strides: list[Any]) -> _Step:
    return _Step(lambda inputs: [_with_strides(inputs[0], inputs[1:])], [node, *strides], [node])


class Program:
    """A graph, for any sizes. The `visible` outputs are those that the user's code gets."""

    def __init__(self, module: fx.GraphModule, visible: slice, is_backward: bool, default_dtype: torch.dtype) -> None:
        planner = _Planner(module.graph, visible, default_dtype)
        steps = planner.steps(is_backward)
        known = {node: operator.attrgetter(node.target)(module) for node in module.graph.find_nodes(op="get_attr")}
        #: The values that follow the inputs at the start of a call.
        self._initial: list[Any] = []
        slots: dict[Any, int] = {node: slot for slot, node in enumerate(planner.inputs)}

        def new_slot(value: Any) -> int:
            self._initial.append(value)
            return len(planner.inputs) + len(self._initial) - 1

        def slot(source: Any) -> int:
            source = planner.numbers.get(source, source) if isinstance(source, fx.Node) else source
            if source is _ANCHOR:
                return new_slot(torch.empty(0, device=NAME))
            if not isinstance(source, _Key):
                return new_slot(source)
            if source not in slots:
                slots[source] = new_slot(known.get(source))
            return slots[source]

        self._outputs = [slot(output) for output in _outputs(module.graph)]
        #: Each with the slots that it reads, those of them that it is the last to read, and those that it writes.
        self._steps: list[tuple[Callable[..., Any], list[int], set[int], list[int | None]]] = []
        needed = set(self._outputs)
        for step in reversed(steps):
            reads = list(map(slot, step.reads))
            writes = [written if written in needed else None for written in map(slot, step.writes)]
            self._steps.insert(0, (step.run, reads, {*reads} - needed, writes))
            needed.update(reads)
        symbolic = {key: at for key, at in slots.items() if isinstance(key, Symbolic)}
        self._evaluate, self._evaluated = planner.sizes.evaluator([*symbolic]), [*symbolic.values()]

    def __call__(self, inputs: list[Any]) -> list[Any]:
        """Takes the inputs out of their list, so that each is freed after its last use."""
        values = inputs + self._initial
        for slot, number in zip(self._evaluated, self._evaluate(inputs), strict=True):
            values[slot] = number
        inputs.clear()
        for run, reads, last_reads, writes in self._steps:
            arguments = [values[slot] for slot in reads]
            for slot in last_reads:
                values[slot] = None
            _store(values, writes, run(arguments))
        return [values[slot] for slot in self._outputs]


def _store(values: list[Any], slots: list[int | None], results: Sequence[Any]) -> None:
    """A function of its own, so that no variable of the caller's keeps a result alive."""
    for slot, result in zip(slots, results, strict=True):
        if slot is not None:
            values[slot] = result
