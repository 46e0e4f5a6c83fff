"""Importing this makes "tilewright" a PyTorch device."""

from . import _version  # noqa: F401

# isort: split
from . import (  # noqa: F401
    _attention,
    _autocast,
    _decompositions,
    _derivatives,
    _device,
    _dispatch,
    _foreach,
    _memory,
    _padded,
    _tracing,
)
from ._backendbench import Backend
from ._extension import define_operators
from ._fallback import FallbackWarning

__all__ = ["Backend", "FallbackWarning", "define_operators"]

_device.register()
_dispatch.register()
_derivatives.register()
