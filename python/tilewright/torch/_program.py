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

from ._lowering import Emitter, Like, can_lower, lower
from ._table import NAME, aten, is_pending, is_view

log = logging.getLogger("tilewright.torch")
#: A backward graph is cut into at most so many steps, and the activations that each has used are freed after it.
_RELEASES = 8
#: Nothing before one of these fuses with it, so a cut there costs no launch.
_PRODUCTS = (aten.convolution_backward.default, aten.mm.default, aten.bmm.default)
#: Their results keep the gaps and the offset of their first argument.
_SCATTERS = (aten.slice_scatter.default, aten.select_scatter.default, aten.diagonal_scatter.default)
_SYMBOLIC = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}


class _Step(NamedTuple):
    run: Callable[[list[Any]], Sequence[Any]]
    reads: list[fx.Node]
    writes: list[fx.Node]


def _value(node: fx.Node) -> Any:
    return node.meta.get("val")


def _is_number(value: Any) -> bool:
    """A tensor of rank 0 on the CPU stands for a number, and is uploaded."""
    return isinstance(value, Tensor) and value.is_cpu and not value.dim() and not is_pending(value)


def _is_view(node: Any) -> bool:
    """The gradient of a product takes the conjugate of a plain number too, and that shows no other node."""
    return isinstance(node.target, OpOverload) and is_view(node.target) and isinstance(node.args[0], fx.Node)


def base(node: Any) -> fx.Node:
    """The node that made the storage."""
    while True:
        source = node.args[0] if node.target is operator.getitem else node
        if not _is_view(source):
            return node
        node = source.args[0]


class _Planner:
    def __init__(self, graph: fx.Graph, sizes: dict[Any, int], visible: Sequence[Any], default: torch.dtype) -> None:
        self.sizes, self.default_dtype = sizes, default
        #: The nodes that only work out sizes, with their values.
        self.numbers = {node: number for node in graph.nodes if (number := self.number(_value(node))) is not None}
        self.inputs = graph.find_nodes(op="placeholder")
        self.calls = [node for node in graph.nodes if node.op == "call_function" and node not in self.numbers]
        #: These must have the layouts that PyTorch traced with, since something sees their storage.
        self.exact = {base(node) for node in visible if isinstance(node, fx.Node)}
        for node in reversed(self.calls):
            if self.sees_storage(node):
                self.exact.add(base(node.args[0]))

    def sees_storage(self, node: Any) -> bool:
        if node.target in (aten.as_strided.default, aten.as_strided_scatter.default):
            return True
        keeps_layout = _is_view(node) or node.target in _SCATTERS
        return keeps_layout and not self.is_fusable(node)

    def exact_strides(self, node: fx.Node) -> list[int] | None:
        if node not in self.exact or not self.is_ours(_value(node)):
            return None
        strides = [self.number(stride) for stride in _value(node).stride()]
        return None if None in strides else strides

    def number(self, value: Any) -> Any:
        """None for all but a number that the inputs' sizes decide."""
        if type(value) not in _SYMBOLIC:
            return value if isinstance(value, int | float) else None
        expression = value.node.expr
        return _SYMBOLIC[type(value)](expression.subs(self.sizes)) if expression.free_symbols <= {*self.sizes} else None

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
        return node.target is aten.copy_.default and all(self.is_ours(_value(part)) for part in node.all_input_nodes)

    def like(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.like(item) for item in value]
        return None if value is None else Like([self.number(size) for size in value.shape], value.dtype)

    def steps(self, is_backward: bool) -> list[_Step]:
        # Gradients and saved activations come in any layout.
        loose = self.inputs if is_backward else []
        steps = [_restride(node, strides) for node in loose if (strides := self.exact_strides(node))]
        # Each part of a result is taken in the step that makes it.
        calls = [node for node in self.calls if not (node.target is operator.getitem and self.is_fusable(node))]
        cuts = self.cuts(calls) if is_backward else {}
        for (is_fusable, is_write_back, _), run in groupby(
            calls, lambda node: (self.is_fusable(node), self.is_write_back(node), cuts.get(node))
        ):
            nodes = list(run)
            if is_fusable or is_write_back:
                steps.append(self.fused(nodes) if is_fusable else _write_back(nodes))
            else:
                steps += map(self.plain, nodes)
        return steps

    def cuts(self, calls: list[fx.Node]) -> dict[fx.Node, int]:
        """A number for each call, which goes up whenever a share of the inputs' bytes has had its last use."""
        last_users = {source: node for node in calls for source in node.all_input_nodes if source.op == "placeholder"}
        freed = dict.fromkeys(calls, 0)
        for source, node in last_users.items():
            if self.is_ours(value := _value(source)):
                freed[node] += torch.Size(self.like(value).shape).numel() * value.element_size()
        share, parts, part, so_far = max(sum(freed.values()) / _RELEASES, 1), {}, 0, 0
        for node in calls:
            parts[node] = part = int(so_far / share) if node.target in _PRODUCTS else part
            so_far += freed[node]
        return parts

    def fused(self, nodes: list[fx.Node]) -> _Step:
        emit, reads = Emitter(), []
        variables: dict[fx.Node, Any] = {}

        def define(node: fx.Node, variable: Any) -> None:
            if isinstance(variable, list):
                for part in node.users:
                    define(part, variable[part.args[1]])  # type: ignore[index]
                return
            strides = self.exact_strides(node)
            variables[node] = emit("prim::with_strides", variable, strides) if strides else variable

        def argument(node: fx.Node) -> Any:
            if node in self.numbers:
                return self.numbers[node]
            if node not in variables:
                reads.append(node)
                variables[node] = emit.builder.input(node.name)
            return variables[node]

        for node in nodes:
            op: Any = node.target
            define(node, lower(emit, op, self.like(_value(node)), *map_arg((node.args, node.kwargs), argument)))
        inside, imported = {*nodes, *self.numbers}, set(reads)
        writes = [node for node in variables if node not in imported and not node.users.keys() <= inside]
        graph = emit.builder.compile([variables[node] for node in writes], self.default_dtype)
        anchor = torch.empty(0, device=NAME)

        def run(inputs: list[Any]) -> Sequence[Any]:
            return graph([anchor, *inputs])

        return _Step(run, reads, writes)

    def plain(self, node: Any) -> _Step:
        """Runs a call through PyTorch's dispatcher."""
        log.debug("%s is not fused", node.target)
        reads, strides = node.all_input_nodes, self.exact_strides(node)

        def run(inputs: list[Any]) -> Sequence[Any]:
            args, kwargs = map_arg((node.args, node.kwargs), dict(zip(reads, inputs, strict=True)).__getitem__)
            result = node.target(*args, **kwargs)
            result = _with_strides(result, strides) if strides else result
            # Autograd forbids a write to a view that a graph made.
            return [result.detach() if isinstance(result, Tensor) and result._is_view() else result]

        return _Step(run, reads, [node])


def _write_back(copies: list[Any]) -> _Step:
    """Stores the new values of inputs, such as running statistics, in few launches."""

    def run(tensors: list[Any]) -> Sequence[Any]:
        torch._foreach_copy_(tensors[::2], tensors[1::2])
        return tensors[::2]

    return _Step(run, [source for node in copies for source in node.args[:2]], copies)


def _with_strides(tensor: Tensor, strides: list[int]) -> Tensor:
    if list(tensor.stride()) == strides and not is_pending(tensor):
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


def _restride(node: fx.Node, strides: list[int]) -> _Step:
    return _Step(lambda inputs: [_with_strides(inputs[0], strides)], [node], [node])


class Program:
    """A graph for one set of sizes. The `visible` outputs are those that the user's code gets."""

    def __init__(
        self,
        module: fx.GraphModule,
        sizes: dict[Any, int],
        visible: slice,
        is_backward: bool,
        default_dtype: torch.dtype,
    ) -> None:
        outputs: Any = module.graph.output_node().args[0]
        planner = _Planner(module.graph, sizes, outputs[visible], default_dtype)
        steps, inputs = planner.steps(is_backward), planner.inputs
        known = {node: operator.attrgetter(node.target)(module) for node in module.graph.find_nodes(op="get_attr")}
        made = {node: None for step in steps for node in step.writes}
        rest = {node: value for node, value in (known | planner.numbers | made).items() if node.op != "placeholder"}
        slots = {node: slot for slot, node in enumerate([*inputs, *rest])}

        self._initial = list(rest.values())
        self._outputs = []
        for output in outputs:
            if isinstance(output, fx.Node):
                self._outputs.append(slots[output])
            else:
                self._outputs.append(len(inputs) + len(self._initial))
                self._initial.append(output)
        self._steps: list[tuple[Callable[..., Any], list[int], list[int], set[int]]] = []
        needed = set(self._outputs)
        for step in reversed(steps):
            reads, writes = ([slots[node] for node in nodes] for nodes in (step.reads, step.writes))
            # What lasts to the end of the call needs no freeing.
            freed = {*reads, *writes} - needed if self._steps else set()
            self._steps.insert(0, (step.run, reads, writes, freed))
            needed.update(reads)

    def __call__(self, inputs: list[Any]) -> list[Any]:
        values = inputs + self._initial
        inputs.clear()
        for run, reads, writes, freed in self._steps:
            for slot, result in zip(writes, run([values[slot] for slot in reads]), strict=True):
                values[slot] = result
            for slot in freed:
                values[slot] = None
        return [values[slot] for slot in self._outputs]
