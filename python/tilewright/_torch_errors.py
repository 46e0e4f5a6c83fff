"""Exceptions that are PyTorch's too. They are apart from the rest, which do not need PyTorch."""

import torch

from ._tilewright import Error


class OutOfMemoryError(Error, torch.OutOfMemoryError):
    """A tensor does not fit in the memory that is left, or is past the device's limit on a tensor."""
