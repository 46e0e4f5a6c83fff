import os

import pytest

# No test may pass by way of the CPU. Those of the fallback turn it on for themselves.
os.environ["TILEWRIGHT_FALLBACK"] = "0"


@pytest.fixture(autouse=True)
def same_draws():
    import torch

    torch.manual_seed(0)
