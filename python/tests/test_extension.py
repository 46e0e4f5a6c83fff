"""The schemas of authors' operators. `examples/my_ops` tests whole ones."""

import pytest
import torch

import tilewright
from tilewright.torch._extension import _schema

pytestmark = pytest.mark.interpreter


def parameter(name, kind, default=None, is_list=False, is_optional=False):
    return {"name": name, "kind": kind, "default": default, "is_list": is_list, "is_optional": is_optional}


def schema(parameters, returns):
    operator = {"name": "mine.op", "parameters": parameters, "returns": returns, "is_in_place": False}
    return torch._C.parse_schema("mine::op" + _schema(operator))


def test_literals_become_defaults():
    parameters = [
        parameter("tensors", "Tensor", is_list=True),
        parameter("dims", "Int", "& [- 1, 1_000]", is_list=True),
        parameter("mode", "Str", '"true & plain"'),
        parameter("eps", "Float", "Some(1e-5)", is_optional=True),
        parameter("bias", "Tensor", "None", is_optional=True),
        parameter("keep", "Bool", "false"),
    ]
    parsed = schema(parameters, "(tilewright :: Tensor, Vec < Tensor >, i64)")
    assert [own.default_value for own in parsed.arguments[1:]] == [[-1, 1000], "true & plain", 1e-5, None, False]
    assert [str(own.type) for own in parsed.returns] == ["Tensor", "List[Tensor]", "int"]


def test_any_other_default_makes_its_parameter_and_those_before_it_required():
    parameters = [parameter("a", "Int", "1"), parameter("b", "DType", "DType::F32"), parameter("c", "Int", "3")]
    assert [own.has_default_value() for own in schema(parameters, "Tensor").arguments] == [False, False, True]


def test_a_result_that_pytorch_cannot_take_is_refused():
    with pytest.raises(tilewright.Error, match="mine.op: gives `SparseCoo`"):
        schema([], "SparseCoo")
