"""The device rests on private parts of PyTorch, so its version is checked before anything is registered."""

import warnings

import torch

#: Both are tested. The wheel's `torch` extra names the first.
OLDEST, NEWEST = (2, 11), (2, 16)

_found = tuple(int(number) for number in torch.__version__.split(".")[:2])
_oldest, _newest = (".".join(map(str, version)) for version in (OLDEST, NEWEST))
if _found < OLDEST:
    raise ImportError(f"tilewright.torch needs PyTorch {_oldest}, but this is {torch.__version__}")
if _found > NEWEST:
    warnings.warn(f"tilewright.torch was tested with PyTorch up to {_newest}, not {torch.__version__}", stacklevel=2)
