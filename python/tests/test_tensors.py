import subprocess
import sys

import pytest
import torch

import tilewright

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf")

DTYPES = "float16 bfloat16 float32 float64 int32 int64 uint8 bool complex32 complex64".split()
VIEWS = {
    "whole": lambda t: t,
    "transposed": lambda t: t.T,
    "gaps and an odd offset": lambda t: t[1:, 2::3],
    "broadcast": lambda t: t[3].expand(2, 7),
    "rank 0": lambda t: t[2, 3],
    "empty view": lambda t: t[5:, 7:],
    "empty storage": lambda t: t.new_empty(3, 0),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_round_trip_keeps_values_and_layout(dtype, view):
    original = VIEWS[view]((torch.arange(35).view(5, 7) % 11).to(getattr(torch, dtype)))
    ours = tilewright.from_torch(original)
    assert (ours.shape, ours.strides, ours.dtype) == (original.shape, original.stride(), original.dtype)
    assert ours.offset == original.storage_offset() or not original.numel()
    back = ours.to_torch()
    assert (back.shape, back.dtype, back.tolist()) == (original.shape, original.dtype, original.tolist())


def test_pending_conjugation_and_negation_are_applied():
    conjugate = torch.tensor([1 + 2j, 3 - 4j]).conj()
    assert conjugate.is_conj() and conjugate.imag.is_neg()
    assert tilewright.from_torch(conjugate).to_torch().tolist() == [1 - 2j, 3 + 4j]
    assert tilewright.from_torch(conjugate.imag).to_torch().tolist() == [-2, 4]


@pytest.mark.parametrize(
    ("thing", "message"),
    [
        ([1.0], "expected a torch.Tensor"),
        (torch.ones(2, dtype=torch.uint16), "torch.uint16 is not supported"),
        (torch.ones(2).to_sparse(), "torch.sparse_coo is not supported"),
        (torch.ones(2, device="meta"), "must be on the CPU"),
    ],
)
def test_what_cannot_be_copied_is_refused(thing, message):
    with pytest.raises(tilewright.Error, match=message):
        tilewright.from_torch(thing)


def test_the_module_works_without_torch(tmp_path):
    code = "import sys; sys.modules['torch'] = None; import tilewright as t; t.synchronize(); print(t.launch_count())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "0\n"
