"""Copies of tensors that keep their strides, and the gaps between their elements."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

import tilewright


def whole(tensor: Tensor) -> Tensor:
    """The storage as a vector. It can be written even if the tensor is a broadcast."""
    length = tensor.untyped_storage().nbytes() // tensor.itemsize
    return tensor.as_strided((length,), (1,), 0)


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def copied(tree: Any, convert: Callable[[Tensor], Tensor]) -> Any:
    """Each tensor as the same view of its converted storage."""
    return tree_map_only(Tensor, lambda t: convert(whole(t)).as_strided(t.shape, t.stride(), t.storage_offset()), tree)


def uploaded(tree: Any) -> Any:
    return tree_map_only(Tensor, tilewright.from_torch, copied(tree, Tensor.cpu))


def downloaded(tree: Any) -> Any:
    return tree_map_only((tilewright.Tensor, tilewright.SparseTensor), lambda ours: ours.to_torch(), tree)


def waiter() -> Callable[[], None]:
    """Waits for tilewright as a program does, by reading an element back."""
    element = tilewright.from_torch(torch.zeros(1))

    def wait() -> None:
        element.to_torch()
        tilewright.synchronize()

    return wait
