import pickle

import pytest
import torch
from torch.testing import assert_close

import tilewright
from tilewright.torch import Backend

aten, backend = torch.ops.aten, Backend()


def test_the_keys_are_overloads():
    assert aten.add.Tensor in backend and aten.i0.default not in backend and "aten.add.Tensor" not in backend
    with pytest.raises(KeyError, match="aten.i0.default"):
        backend[aten.i0.default]


@pytest.mark.parametrize(
    "call",
    [
        lambda find, x: find(aten.add.Tensor)(x.T, x[:, 0], alpha=2),
        lambda find, x: find(aten.cat.default)([x, x[1:]]),
        lambda find, x: find(aten.max.dim)(x, 1),
        lambda find, x: find(aten.new_zeros.default)(x, [2], dtype=torch.int64, device=torch.device("cpu")),
        lambda find, x: find(aten.mul_.Tensor)(x[1], x[2]),
        lambda find, x: find(aten.native_batch_norm.default)(x[:2], None, None, x[2], x[3], True, 0.1, 1e-5),
    ],
)
def test_results_and_writes_come_back(call):
    ours = torch.rand(4, 4)
    theirs, before = ours.clone(), tilewright.launch_count()
    assert_close((call(backend.__getitem__, ours), ours), (call(lambda op: op, theirs), theirs))
    assert tilewright.launch_count() > before


def test_views_and_in_place_results_alias_their_argument():
    x = torch.zeros(2, 3)
    backend[aten.select.int](x[1:], 1, 2).fill_(1)
    assert backend[aten.unsqueeze_.default](x, 0) is x
    assert x.tolist() == [[[0, 0, 0], [0, 0, 1]]]


def test_a_sparse_result_comes_back():
    op, parts = aten._sparse_coo_tensor_with_dims_and_tensors.default, (torch.tensor([[2]]), torch.ones(1))
    with torch.sparse.check_sparse_tensor_invariants():
        sparse = backend[op](1, 0, [3], *parts, dtype=torch.float32, layout=torch.sparse_coo, device="cpu")
    assert sparse.to_dense().tolist() == [0, 0, 1]


def test_a_function_can_be_sent_to_a_worker():
    assert pickle.loads(pickle.dumps(backend[aten.add.Tensor]))(torch.ones(1), torch.ones(1), alpha=2).item() == 3
