"""The versions of PyTorch that the import accepts."""

import importlib
import re
import warnings
from pathlib import Path

import pytest
import torch

from tilewright.torch import _version

ROOT = Path(__file__).parents[2]


def test_the_wheel_and_the_manual_name_the_versions_that_the_import_accepts():
    oldest, newest = (f"{major}.{minor}" for major, minor in (_version.OLDEST, _version.NEWEST))
    assert re.findall(r'"torch>=(.*?)"', (ROOT / "python/pyproject.toml").read_text()) == [oldest]
    assert f"PyTorch {oldest} to {newest}" in (ROOT / "docs/torch.md").read_text()


def test_an_older_pytorch_is_refused_and_a_newer_one_warned_of(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.10.1")
    with pytest.raises(ImportError, match="but this is 2.10.1"):
        importlib.reload(_version)
    monkeypatch.setattr(torch, "__version__", "3.0.0")
    with pytest.warns(UserWarning, match="not 3.0.0"):
        importlib.reload(_version)


def test_this_pytorch_gives_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        importlib.reload(_version)
