"""Makes an author's operators, from a module of their own, operators of PyTorch."""

import ast
import re
from collections.abc import Callable
from typing import Any

import torch

from .._tilewright import Error, _Kernel, _load_operators
from ._table import AUTHORED, NAME, Function, untraced

_PARAMETER_TYPES = {
    "Tensor": "Tensor",
    "Operand": "Tensor",
    "Number": "Scalar",
    "Int": "SymInt",
    "Float": "float",
    "Bool": "bool",
    "Str": "str",
    "DType": "ScalarType",
    "Layout": "Layout",
    "MemoryFormat": "MemoryFormat",
    "Device": "Device",
}
_RESULT_TYPES = {"Tensor": "Tensor", "Vec<Tensor>": "Tensor[]", "i64": "SymInt", "f64": "float", "bool": "bool"}


def _default(rust: str | None) -> str | None:
    """A literal of Rust as a schema spells it. None for any other expression."""
    try:
        text = re.sub(r"^Some\((.*)\)$", r"\1", rust or "")
        text = text if text.startswith('"') else text.replace("&", "").replace("true", "True").replace("false", "False")
        return repr(ast.literal_eval(text.strip()))
    except (SyntaxError, ValueError):
        return None


def _parameters(operator: dict[str, Any]) -> list[str]:
    parameters: list[str] = []
    may_default = True
    for position, parameter in reversed(list(enumerate(operator["parameters"]))):
        is_written = operator["is_in_place"] and position == 0
        suffix = "(a!)" * is_written + "[]" * parameter["is_list"] + "?" * parameter["is_optional"]
        # In a schema only the last parameters can have defaults.
        default = _default(parameter["default"]) if may_default else None
        may_default = default is not None
        declared = f"{_PARAMETER_TYPES[parameter['kind']]}{suffix} {parameter['name']}"
        parameters.insert(0, f"{declared}={default}" if may_default else declared)
    return parameters


def _results(operator: dict[str, Any]) -> str:
    # `torch.compile` takes an operator that writes to an argument only if it does not return that.
    if operator["is_in_place"]:
        return "()"
    rust = re.sub(r"\s|\w+\s*::", "", operator["returns"])
    parts = [_RESULT_TYPES.get(part) for part in rust.strip("(,)").split(",")]
    if None in parts:
        known = ", ".join(_RESULT_TYPES)
        raise Error(f"{operator['name']}: gives `{rust}`, but PyTorch can take only {known}, or a tuple of those")
    return f"({', '.join(map(str, parts))})"


def _schema(operator: dict[str, Any]) -> str:
    return f"({', '.join(_parameters(operator))}) -> {_results(operator)}"


def _function(operator: dict[str, Any]) -> Function:
    kernel, is_in_place = _Kernel(operator["name"]), operator["is_in_place"]

    def run(*args: Any, **kwargs: Any) -> Any:
        result = kernel(*args, **kwargs)
        return None if is_in_place else list(result) if operator["returns"].startswith("Vec") else result

    run.__doc__ = operator["doc"]
    return untraced(run)


def define_operators(answer: Callable[[str], str]) -> None:
    """Adds to `torch.ops` the operators behind `answer`, an author's export of `ops::extension::answer`."""
    operators = _load_operators(answer)
    for operator, schema in [(operator, _schema(operator)) for operator in operators]:
        name = operator["name"].removesuffix(".default").replace(".", "::", 1)
        written = [operator["parameters"][0]["name"]] if operator["is_in_place"] else []
        torch.library.custom_op(name, _function(operator), mutates_args=written, device_types=NAME, schema=schema)
        namespace, stem, overload = [*operator["name"].split("."), "default"][:3]
        AUTHORED.add(getattr(getattr(getattr(torch.ops, namespace), stem), overload))
