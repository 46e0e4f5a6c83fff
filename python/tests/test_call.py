import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import tilewright
from tilewright import call, from_torch


def test_arguments_go_by_position_or_keyword():
    x = from_torch(torch.tensor([1.0, 2.0]))
    launches = tilewright.launch_count()
    assert call("aten.add.Tensor", x, 3, alpha=0.5).to_torch().tolist() == [2.5, 3.5]
    assert call("aten.add.Tensor", other=x, self=x).to_torch().tolist() == [2, 4]
    assert tilewright.launch_count() == launches + 2


def test_pytorchs_constants_are_understood():
    x = from_torch(torch.ones(1, 2, 3, 4))
    modes = {"dtype": torch.bfloat16, "layout": torch.strided, "memory_format": torch.channels_last}
    y = call("aten._to_copy", x, device=torch.device("cpu"), **modes)
    assert (y.dtype, y.strides[1:]) == (torch.bfloat16, (1, 8, 2))


def list_that_holds_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("one", "expected a tensor or a number, got a string"),
        (2**64, "the integer does not fit in 64 bits"),
        (torch.ones(2), "is a torch.Tensor"),
        (torch.uint16, "torch.uint16 is not supported"),
        (list_that_holds_itself(), "cannot take [[...]]"),
    ],
)
def test_a_bad_argument_is_named(other, message):
    with pytest.raises(tilewright.Error, match=re.escape(f"aten.add.Tensor: argument `other`: {message}")):
        call("aten.add.Tensor", from_torch(torch.ones(2)), other)


def test_an_unknown_operator_is_a_runtime_error():
    assert "aten.add.Tensor" in tilewright.operators()
    with pytest.raises(RuntimeError, match="aten.absent.default: there is no such operator"):
        call("aten.absent.default")


def test_threads_share_the_device():
    def count_up(step):
        x = from_torch(torch.zeros(5))
        for _ in range(50):
            x = call("aten.add.Tensor", x, step)
        return x.to_torch().tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_up, range(4))) == [[50 * step] * 5 for step in range(4)]


def test_an_in_place_operator_returns_its_argument_and_may_reshape_it():
    x = from_torch(torch.ones(4))
    assert call("aten.unsqueeze_.default", x, 0) is x
    assert call("aten.unsqueeze_.default", dim=2, self=x) is x
    assert x.shape == (1, 4, 1)


@pytest.mark.filterwarnings("ignore:Sparse invariant checks")
def test_a_sparse_result_keeps_repeated_coordinates():
    indices, values = from_torch(torch.tensor([[1, 1, 3]])), from_torch(torch.tensor([1.0, 2.0, 4.0]))
    modes = {"dtype": torch.float32, "layout": torch.sparse_coo}
    sparse = call("aten._sparse_coo_tensor_with_dims_and_tensors", 1, 0, [4], indices, values, **modes).to_torch()
    assert (sparse._values().tolist(), sparse.to_dense().tolist()) == ([1, 2, 4], [0, 3, 0, 4])


def test_a_seed_repeats_the_draws():
    def draws(seed):
        tilewright.manual_seed(seed)
        return call("aten.bernoulli_.float", from_torch(torch.zeros(64))).to_torch().tolist()

    assert draws(1) == draws(1) != draws(2)
