"""The numbers of a graph that depend on its inputs' sizes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch.utils._sympy.printers import PythonPrinter

_KINDS = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}


class Symbolic(NamedTuple):
    """A number that is worked out in each call."""

    expression: Any
    kind: type


class Sizes:
    def __init__(self, graph: fx.Graph) -> None:
        #: For each symbol, Python that gets its value from the list `inputs`.
        self._sources: dict[Any, str] = {}
        hints: dict[Any, int] = {}
        for position, node in enumerate(graph.find_nodes(op="placeholder")):
            value = node.meta.get("val")
            for axis, size in enumerate(value.shape) if isinstance(value, Tensor) else [(None, value)]:
                if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
                    part = "" if axis is None else f".shape[{axis}]"
                    self._sources.setdefault(size.node.expr, f"inputs[{position}]{part}")
                    hints[size.node.expr] = size.node.hint or 1
        odd: dict[int, int] = {}
        for hint in sorted(set(hints.values())):
            odd[hint] = (max([hint, *odd.values()]) + 1) | 1
        #: For each symbol, an odd number just above its first value. Equal ones stay so, as a guard may ask.
        self._awkward = {symbol: odd[hint] for symbol, hint in hints.items()}

    @property
    def may_change(self) -> bool:
        return bool(self._sources)

    def number(self, value: Any) -> Any:
        """A plain number, a `Symbolic`, or None for all that the inputs' sizes do not decide."""
        if type(value) not in _KINDS:
            return value if isinstance(value, int | float) else None
        expression, kind = value.node.expr, _KINDS[type(value)]
        if not expression.free_symbols:
            return kind(expression)
        return Symbolic(expression, kind) if expression.free_symbols <= self._sources.keys() else None

    def awkward(self, number: Any) -> Any:
        """Its value when every symbol is odd. Kernels for such sizes count on no alignment that others could lack."""
        if not isinstance(number, Symbolic):
            return number
        return int(number.expression.subs(self._awkward)) if number.kind is int else None

    def evaluator(self, numbers: Sequence[Symbolic]) -> Callable[[list[Any]], list[Any]]:
        """A function from the graph's inputs to these numbers. SymPy itself would take a millisecond for each."""
        values = (f"{kind.__name__}({PythonPrinter().doprint(expression)})" for expression, kind in numbers)
        lines = [f"{symbol} = {source}" for symbol, source in self._sources.items()] + [f"return [{', '.join(values)}]"]
        scope: dict[str, Any] = {"math": math, "torch": torch}
        exec("\n    ".join(["def evaluate(inputs):", *lines]), scope)
        evaluate: Callable[[list[Any]], list[Any]] = scope["evaluate"]
        return evaluate
