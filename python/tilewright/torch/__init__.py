"""Importing this makes "tilewright" a PyTorch device."""

from . import _version  # noqa: F401

# isort: split
from . import (  # noqa: F401
    _autocast,
    _device,
    _dispatch,
    _foreach,
    _layers,
    _maths,
    _memory,
    _padded,
    _random,
    _selection,
    _tracing,
)
from ._backendbench import Backend

__all__ = ["Backend"]

_device.register()
_dispatch.register()
