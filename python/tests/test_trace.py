"""`torch.jit.trace`, on the device and on the CPU."""

import copy
import io

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import tilewright.torch  # noqa: F401

pytestmark = pytest.mark.interpreter

DEVICE = "tilewright"


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.images = nn.Sequential(
            nn.Conv2d(2, 3, 3, padding="same"), nn.BatchNorm2d(3), nn.ConvTranspose2d(3, 4, 2), nn.MaxPool2d(2)
        )
        self.lines, self.cell = nn.Conv1d(4, 4, 1, groups=2), nn.GRUCell(4, 4)
        self.attention = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)

    def forward(self, x):
        y = self.attention(self.lines(self.images(x).view(x.size(0), 4, -1)))
        return self.cell(y[:, 0].asinh(), y[:, 1])


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
@pytest.mark.skipif(not hasattr(torch.jit, "save"), reason="this PyTorch cannot save TorchScript")
@pytest.mark.parametrize("traced_on", [DEVICE, "cpu"])
def test_a_traced_model_is_saved_and_runs_on_other_input(traced_on):
    model, file = Model().eval(), io.BytesIO()
    example, x = torch.randn(2, 2, 4, 4), torch.randn(3, 2, 4, 4)
    torch.jit.save(torch.jit.trace(copy.deepcopy(model).to(traced_on), example.to(traced_on), check_trace=False), file)
    traced = torch.jit.load(io.BytesIO(file.getvalue()), DEVICE)

    def run(model, x):
        y = model(x)
        return y, torch.autograd.grad(y.sum(), next(model.parameters()))

    # TorchScript profiles the first call, and optimises for the later ones.
    for _ in range(3):
        assert_close(run(traced, x.to(DEVICE)), run(model, x), check_device=False, rtol=1e-4, atol=1e-4)
