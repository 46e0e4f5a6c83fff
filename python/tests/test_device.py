"""PyTorch's tensors on the device: memory, views, files, autograd and errors."""

import copy
import gc
import io

import pytest
import safetensors.torch
import torch
from torch import nn
from torch.testing import assert_close

import tilewright
import tilewright.torch

DEVICE = "tilewright"


@pytest.mark.parametrize("dtype", "float16 bfloat16 float32 float64 int32 int64 uint8 bool complex64".split())
def test_a_round_trip_keeps_values(dtype):
    whole = (torch.arange(35).view(5, 7) % 11).to(getattr(torch, dtype))
    for view in (lambda t: t, lambda t: t.T, lambda t: t[1:, 2::3], lambda t: t[3].expand(2, 7), lambda t: t[5:]):
        assert_close(view(whole).to(DEVICE).cpu(), view(whole))
        assert_close(view(whole.to(DEVICE)).to("cpu", non_blocking=True), view(whole))


def test_views_alias_and_launch_nothing():
    x = torch.zeros(4, 6, device=DEVICE)
    before = tilewright.launch_count()
    column, corner, bits = x.t()[2], x.view(2, 12)[1, 9:], x.view(torch.int32)
    assert tilewright.launch_count() == before
    column += 1
    corner.copy_(torch.tensor([7, 8, 9]))
    bits[0, 0] = 0x40000000
    del x
    assert bits.view(torch.float32)[[0, 3]].tolist() == [[2, 0, 1, 0, 0, 0], [0, 0, 1, 7, 8, 9]]


def test_pending_conjugation_and_negation_are_applied():
    z = torch.tensor([1 + 2j, 3 - 4j], device=DEVICE).conj()
    assert (z.tolist(), (z * 2).tolist(), z.imag.clone().tolist()) == ([1 - 2j, 3 + 4j], [2 - 4j, 6 + 8j], [-2, 4])


def test_resizing_keeps_the_elements():
    x = torch.tensor([1, 2, 3], device=DEVICE)
    assert x.resize_(2, 4)[0, :3].tolist() == [1, 2, 3]
    assert x.resize_(2).tolist() == [1, 2]


def test_memory_is_counted_and_given_back():
    module, size = torch.tilewright, 1 << 20
    gc.collect()
    module.empty_cache()
    module.reset_peak_memory_stats()
    before = module.memory_allocated()
    x = torch.empty(size, dtype=torch.uint8, device=DEVICE)
    assert module.memory_allocated() == module.memory_reserved() == before + size
    del x
    assert (module.memory_allocated(), module.memory_reserved()) == (before, before + size)
    assert torch.accelerator.memory_reserved() - torch.accelerator.memory_allocated() == size
    torch.accelerator.empty_cache()
    assert module.memory_reserved() == before
    assert module.max_memory_allocated() == module.max_memory_reserved() == before + size


def test_a_tensor_prints():
    assert repr(torch.tensor([1.5, -2], device=DEVICE)) == "tensor([ 1.5000, -2.0000], device='tilewright:0')"
    assert "..., 1997, 1998, 1999]" in repr(torch.arange(2000, device=DEVICE))


def tied_model():
    model = nn.Sequential(nn.Embedding(5, 4), nn.LayerNorm(4), nn.Linear(4, 5), nn.BatchNorm1d(5))
    model[2].weight = model[0].weight
    return model


def test_tied_weights_stay_tied():
    model = tied_model()
    for change in (lambda: model.to(DEVICE), model.half, lambda: copy.deepcopy(model), model.cpu):
        changed = change()
        assert changed[2].weight is changed[0].weight


@pytest.mark.parametrize(("location", "device"), [(None, DEVICE), (DEVICE, DEVICE), ("cpu", "cpu")])
def test_a_state_dict_is_saved_and_loaded(location, device):
    model, file = tied_model(), io.BytesIO()
    expected = copy.deepcopy(model.state_dict())
    torch.save(model.to(DEVICE).state_dict(), file)
    state = torch.load(io.BytesIO(file.getvalue()), map_location=location)
    assert {tensor.device.type for tensor in state.values()} == {device}
    assert state["0.weight"].data_ptr() == state["2.weight"].data_ptr()
    other = tied_model().to(DEVICE)
    other.load_state_dict(state)
    assert_close(other.cpu().state_dict(), expected)


def test_safetensors_are_saved_and_loaded(tmp_path):
    model, other, path = tied_model().to(DEVICE), tied_model().to(DEVICE), tmp_path / "model.safetensors"
    safetensors.torch.save_model(model, path)
    safetensors.torch.load_model(other, path)
    assert_close(other.cpu().state_dict(), model.cpu().state_dict())
    assert_close(safetensors.torch.load_file(path, DEVICE)["1.weight"], torch.ones(4, device=DEVICE))


def test_a_loader_may_ask_for_pinned_memory():
    loader = torch.utils.data.DataLoader(torch.arange(4), batch_size=2, pin_memory=True)
    assert [batch.to(DEVICE, non_blocking=True).tolist() for batch in loader] == [[0, 1], [2, 3]]


def test_channels_last_is_kept():
    layer, x = nn.Conv2d(4, 8, 3).to(memory_format=torch.channels_last), torch.randn(2, 4, 6, 6)
    expected = layer(x).relu()
    y = layer.to(DEVICE)(x.to(DEVICE, memory_format=torch.channels_last)).relu()
    assert y.stride() == y.cpu().stride() == expected.stride()
    assert_close(y.cpu(), expected)


def test_autocast_narrows_products_and_the_scaler_skips_an_overflow():
    layer, x = nn.Linear(4, 3).to(DEVICE), torch.ones(2, 4, device=DEVICE)
    optimizer, scaler = torch.optim.SGD(layer.parameters(), lr=1), torch.amp.GradScaler(DEVICE, init_scale=2.0**15)
    before, moves = layer.bias.detach().cpu(), []
    for _ in range(2):
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.float16):
            y = layer(x)
            loss = y.sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        moves.append((before - layer.bias.cpu()).round().tolist())
    assert (y.dtype, loss.dtype, scaler.get_scale()) == (torch.float16, torch.float32, 2.0**14)
    assert moves == [[0] * 3, [2] * 3]


def test_an_exception_in_a_backward_hook_reaches_the_caller():
    y = torch.ones(2, device=DEVICE, requires_grad=True) * 2
    y.register_hook(lambda grad: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        y.sum().backward()


@pytest.mark.parametrize("change", [lambda y: y.add_(1), lambda y: torch._foreach_add_([y], 1)])
def test_autograd_notices_a_write_to_a_saved_tensor(change):
    y = torch.ones(2, device=DEVICE, requires_grad=True).exp()
    change(y.detach())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (torch.i0, "aten.i0.default: the tilewright device has no such operator"),
        (torch.linalg.cholesky, "aten.linalg_cholesky_ex.default: the tilewright device has no such operator"),
        (lambda x: x + torch.ones(2), "aten.add.Tensor: argument `other`: is on cpu"),
        (lambda x: torch.tensor(1.0).add_(x[0, 0]), "aten.add_.Tensor: argument `input`: is on cpu"),
        (lambda x: torch.add(x, 1, out=torch.ones(2, 2)), "the tensor for it is on cpu"),
        (lambda x: torch.sin(x, out=x.long()), "cannot hold a result of torch.float32"),
        (lambda x: x.to(torch.uint16), "torch.uint16 is not supported"),
        (lambda x: x.to("tilewright:1"), "there is no device tilewright:1"),
        (lambda x: x.new_empty(-1), "has -1, which is negative"),
        (lambda x: x.view(torch.int32).copy_(x), "is f32, but its storage is written as i32"),
        (lambda x: x[torch.tensor([2])].cpu(), "out of range"),
    ],
)
def test_what_cannot_be_done_is_named(call, message):
    x = torch.eye(2, device=DEVICE)
    with pytest.raises(tilewright.Error, match=message):
        call(x)
    assert x.sum().item() == 2
