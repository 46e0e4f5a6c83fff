"""PyTorch's side of a graph: its own parser reads the IR, which becomes a Python function that it can compile."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from .arguments import Blank, Constant

#: The text has no values for its scalar inputs.
SCALARS = {"IntType": 2, "FloatType": 3.0, "BoolType": False}
NEED_POSITIVE_VALUES = {"aten::div", "aten::log", "aten::reciprocal", "aten::rsqrt", "aten::sqrt"}
#: What each node of these kinds gives, from its inputs.
STRUCTURE: dict[str, Callable[[list[Any]], Any]] = {
    "prim::ListConstruct": list,
    "prim::TupleConstruct": tuple,
    "prim::ListUnpack": operator.itemgetter(0),
    "prim::TupleUnpack": operator.itemgetter(0),
    "prim::NumToTensor": operator.itemgetter(0),
    "aten::Int": operator.itemgetter(0),
}


class Graph:
    def __init__(self, text: str) -> None:
        text = re.sub(r"(, scope: | # ).*", "", text)
        # The parser would put a random value in a constant tensor. A traced one was a Python number.
        text = re.sub(r"prim::Constant\[value=\{(.*?)\}\]", r'traced::Number[digits="\1"]', text)
        self._graph = torch.parse_ir("\n".join(f"  {line.strip()}" for line in text.splitlines()).strip())

    def inputs(self) -> list[Any]:
        def blank(kind: Any) -> Blank:
            return Blank(kind.sizes(), Constant(str(kind.dtype()).removeprefix("torch.")), kind.strides())

        kinds = [value.type() for value in self._graph.inputs()]
        return [SCALARS[kind.kind()] if kind.kind() in SCALARS else blank(kind) for kind in kinds]

    def positive_inputs(self) -> list[int]:
        """The places of the variances, or of all inputs if any of them may reach a root, a logarithm or a divisor."""
        nodes = list(self._graph.nodes())
        everything = any(node.kind() in NEED_POSITIVE_VALUES for node in nodes)
        variances = {node.inputsAt(4).unique() for node in nodes if node.kind().endswith("batch_norm")}
        return [at for at, value in enumerate(self._graph.inputs()) if everything or value.unique() in variances]

    def function(self, device: str, spell: Callable[[Any], Any] = lambda op: op) -> Callable[..., Any]:
        """`spell` gives what to call for each operator."""
        program = fx.Graph()
        known = {value.unique(): program.placeholder(f"x{at}") for at, value in enumerate(self._graph.inputs())}
        for node in self._graph.nodes():
            operands, outputs = [known[value.unique()] for value in node.inputs()], list(node.outputs())
            if node.kind() == "prim::Constant":
                result = _constant(node.output(), device)
            elif node.kind() == "traced::Number":
                number = ast.literal_eval(node.s("digits"))
                result = float(number) if node.output().type().dtype().is_floating_point else number
            elif node.kind() in STRUCTURE:
                result = STRUCTURE[node.kind()](operands)
            else:
                result = _call(program, node, operands, spell)
            if len(outputs) == 1 and not node.kind().endswith("Unpack"):
                known[outputs[0].unique()] = result
                continue
            for at, value in enumerate(outputs):
                is_call = isinstance(result, fx.Node)
                known[value.unique()] = program.call_function(operator.getitem, (result, at)) if is_call else result[at]
        program.output([known[value.unique()] for value in self._graph.outputs()])
        return fx.GraphModule(torch.nn.Module(), program).forward


def _constant(value: Any, device: str) -> Any:
    return torch.device(device) if value.type().kind() == "DeviceObjType" else value.toIValue()


def _call(program: fx.Graph, node: Any, operands: list[Any], spell: Callable[[Any], Any]) -> fx.Node:
    if node.schema() == "(no schema)":
        raise NotImplementedError(f"PyTorch has no overload for `{str(node).strip()}`")
    schema = torch._C.parse_schema(node.schema())
    op = getattr(getattr(torch.ops.aten, schema.name.removeprefix("aten::")), schema.overload_name or "default")
    pairs = list(zip(schema.arguments, operands, strict=True))
    args = tuple(operand for parameter, operand in pairs if not parameter.kwarg_only)
    kwargs = {parameter.name: operand for parameter, operand in pairs if parameter.kwarg_only}
    return program.call_function(spell(op), args, kwargs)
