"""A call's arguments as Python values, from the text that the program has read and listed. Nothing is executed."""

import ast
import math
from dataclasses import dataclass
from typing import Any

SHORT_DTYPES = {
    "b8": "bool",
    "u8": "uint8",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "c32": "complex32",
    "c64": "complex64",
}
WORDS = {"inf": math.inf, "nan": math.nan, "null": None}
#: Each side runs on its own device, whatever was recorded.
PLACEMENT = ("device", "pin_memory")


@dataclass(frozen=True)
class Constant:
    """A dtype, layout or memory format, by its name in `torch`."""

    name: str


@dataclass(frozen=True)
class Blank:
    """A tensor that has no values yet. Without strides it is row-major."""

    sizes: list[int]
    dtype: Constant
    stride: list[int] | None = None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return {key.value: _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("T"), parts, named):
            return Blank(*map(_value, parts), **{each.arg: _value(each.value) for each in named})
        case ast.Call(ast.Attribute(attr="Size"), [sizes]):
            return _value(sizes)
        case ast.Call(ast.Name("device") | ast.Attribute(attr="device")):
            return None
        case ast.Name(word) if word in WORDS:
            return WORDS[word]
        case ast.Name(word) | ast.Attribute(ast.Name("torch"), word):
            return Constant(SHORT_DTYPES.get(word, word))
        case ast.Constant(str(text)):
            word = text.removeprefix("torch.")
            word = SHORT_DTYPES.get(word, word)
            return Constant(word) if word in SHORT_DTYPES.values() else text
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
    return ast.literal_eval(node)


def parse(text: str) -> tuple[list[Any], dict[str, Any]]:
    """Takes a recorded call, `((T([2], f16), 1), {'alpha': 2})`, or a benchmark's, `T([2], float16), group=2`."""
    if text.startswith("("):
        args, kwargs = _value(ast.parse(text, mode="eval").body)
    else:
        call = ast.parse(f"call({text})", mode="eval").body
        args = [_value(each) for each in call.args]
        kwargs = {each.arg: _value(each.value) for each in call.keywords}
    return args, {name: value for name, value in kwargs.items() if name not in PLACEMENT}
