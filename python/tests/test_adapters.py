"""Choosing a GPU, and programs that meet f64 on one that has none."""

import os
import subprocess
import sys

CHOICE = """
import pytest, tilewright

with pytest.raises(tilewright.Error, match="names no adapter"):
    tilewright.use_adapter("no-such-gpu")
tilewright.use_adapter(0)
assert tilewright.device_name() == tilewright.adapters()[0]
with pytest.raises(tilewright.Error, match="already open"):
    tilewright.use_adapter(0)
"""

WITHOUT_F64 = """
import torch, tilewright.torch

x = torch.tensor([[1.0, -2.5, 1e-3]])
assert str(x.to("tilewright") * torch.tensor(2.5, dtype=torch.float64)).startswith(str(x * 2.5)[:-1])
layer = torch.nn.Linear(3, 2).to("tilewright")
scaler, optimizer = torch.amp.GradScaler("tilewright"), torch.optim.SGD(layer.parameters(), 0.5)
before = layer.bias.detach().cpu()
scaler.scale(layer(x.to("tilewright")).sum()).backward()
scaler.step(optimizer)
torch.testing.assert_close(layer.bias.detach().cpu(), before - 0.5)
torch.testing.assert_close(torch.logspace(-2, 2, 5, device="tilewright").cpu(), torch.logspace(-2, 2, 5))
"""


def run(program, **variables):
    subprocess.run([sys.executable, "-c", program], env=os.environ | variables, check=True)


def test_an_adapter_is_chosen_before_the_first_use():
    run(CHOICE, TILEWRIGHT_DEVICE="cpu")


def test_printing_and_scalers_need_no_f64():
    run(WITHOUT_F64, TILEWRIGHT_DEVICE="gpu", TILEWRIGHT_PORTABLE="1")
