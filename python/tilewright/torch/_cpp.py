"""Finds parts of PyTorch's C++ that Python is not given."""

import ctypes
import re
import sys
from pathlib import Path
from typing import Any

import torch


def virtual_functions(*headers: str) -> list[str]:
    """Their order changes between versions, and PyTorch's own headers have it."""
    text = "".join((Path(torch.__file__).parent / "include" / header).read_text("utf-8") for header in headers)
    return re.findall(r"^\s*virtual [^(]*?(~?\w+)\(", text, re.MULTILINE)


def function(symbol: str, dll: str, windows_symbol: str) -> Any:
    """None if this build of PyTorch does not export it."""
    library, name = (dll, windows_symbol) if sys.platform == "win32" else (torch._C.__file__, symbol)
    return getattr(ctypes.CDLL(library), name, None)


def address(function: Any) -> int:
    return ctypes.c_size_t.from_buffer(function).value
