"""A storage on the device does what one on the CPU does."""

import copy
import io
from multiprocessing.reduction import ForkingPickler

import pytest
import torch

import tilewright
import tilewright.torch

DEVICE = "tilewright"


def through_a_file(storage):
    file = io.BytesIO()
    storage._write_file(file, False, True, 1)
    return storage.clone().fill_(0)._set_from_file(io.BytesIO(file.getvalue()), None, False, 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda s: s.new(),
        lambda s: s[1:3].new().resize_(3).fill_(7),
        lambda s: s.byteswap(torch.float32),
        lambda s: s.byteswap(torch.complex32),
        lambda s: s.resizable(),
        lambda s: s.resize_(3),
        lambda s: s.resize_(21)[:8],
        lambda s: s.resize_(0).resize_(4).fill_(1),
        lambda s: s[2:5].fill_(9),
        lambda s: s.__setitem__(7, 5),
        lambda s: s.to(device="cpu", non_blocking=True),
        lambda s: s.share_memory_(),
        lambda s: s.half(),
        copy.deepcopy,
        through_a_file,
    ],
)
def test_a_method_gives_what_it_gives_on_the_cpu(call):
    def outcome(device):
        storage = torch.tensor([1.5, -2.0], device=device).untyped_storage()
        result = call(storage)
        return result.tolist() if hasattr(result, "tolist") else result, storage.nbytes(), storage.tolist()[:8]

    assert outcome(DEVICE) == outcome("cpu")


@pytest.mark.parametrize(
    "grow",
    [
        lambda x: x.resize_(8),
        lambda x: x[1:].resize_(2, 4),
        lambda x: x.resize_as_(x.new_empty(9)),
        lambda x: x.new_empty(0).set_(x.untyped_storage(), 1, [6]),
        lambda x: x.untyped_storage().resize_(30),
        lambda x: x.view(torch.uint8).resize_(13),
        lambda x: torch.ones(5, device=x.device, out=x[:0]),
    ],
)
def test_views_follow_a_storage_that_grows(grow):
    def outcome(device):
        x = torch.tensor([1.0, 2.0, 3.0], device=device)
        view, bits = x[1:3], x.view(torch.int32)
        grow(x)
        kept = view.tolist()
        x[2] = 7
        return kept, view.tolist(), bits.tolist(), view.untyped_storage().nbytes()

    assert outcome(DEVICE) == outcome("cpu")


def test_a_storage_that_shrinks_gives_its_memory_back_and_refuses_reads_past_its_end():
    x = torch.ones(1 << 16, device=DEVICE)
    before = torch.tilewright.memory_allocated()
    x.untyped_storage().resize_(0)
    assert torch.tilewright.memory_allocated() < before - x.nbytes // 2
    with pytest.raises(tilewright.Error, match="storage"):
        x.cpu()


def test_a_byte_cannot_be_deleted():
    with pytest.raises(TypeError, match="cannot be deleted"):
        del torch.ones(2, device=DEVICE).untyped_storage()[0]


def test_a_tensor_cannot_be_shared_with_another_process_and_is_left_as_it_was():
    x = torch.ones(2, device=DEVICE)
    with pytest.raises(tilewright.Error, match="a copy on the CPU"):
        ForkingPickler.dumps(x)
    assert (x.untyped_storage().device.type, x.tolist()) == (DEVICE, [1, 1])
