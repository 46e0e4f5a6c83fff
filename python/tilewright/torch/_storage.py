"""The methods of `torch.UntypedStorage` that need an allocator, or take the device's addresses for the host's."""

import operator
from functools import wraps
from typing import Any, NoReturn

import torch
from torch import Tensor, UntypedStorage

from .._tilewright import Error, _swap_memory
from ._table import NAME, Function, aten, native, untraced

_empty = native(aten.empty.memory_format)


def _new_storage(cls: type, *args: Any, **kwargs: Any) -> Any:
    device = kwargs.get("device")
    if device is None or torch.device(device).type != NAME:
        return torch._C.StorageBase.__new__(cls, *args, **kwargs)
    if args and not isinstance(args[0], int):
        return torch.tensor(args[0], dtype=torch.uint8, device=device).untyped_storage()
    return torch.empty(args or 0, dtype=torch.uint8, device=device).untyped_storage()


def _elements(storage: UntypedStorage, dtype: torch.dtype) -> Tensor:
    return _empty([0], dtype).set_(storage)


def _widest(size: int) -> torch.dtype:
    """The dtype that has the fewest elements in so many bytes, since a tensor has a limit on those."""
    return next(dtype for dtype in (torch.int64, torch.int32, torch.uint8) if size % dtype.itemsize == 0)


def resize_(storage: UntypedStorage, size: int) -> UntypedStorage:
    """Every tensor of the storage moves to the new memory with it."""
    size = operator.index(size)
    if size < 0:
        raise Error(f"a storage cannot be resized to {size} bytes")
    if size != storage.nbytes():
        new = _empty([size // _widest(size).itemsize], _widest(size)).untyped_storage()
        if kept := min(size, storage.nbytes()):
            dtype = _widest(kept)
            source, target = (_elements(each, dtype)[: kept // dtype.itemsize] for each in (storage, new))
            target.copy_(source)
        _swap_memory(storage, new)
    return storage


def _byteswap(storage: UntypedStorage, element_size: int) -> None:
    on_host = storage.cpu()
    on_host._byteswap(element_size)
    storage.copy_(on_host)


def _write_file(storage: UntypedStorage, file: Any, is_real: bool, with_size: bool, element_size: int) -> None:
    storage.cpu()._write_file(file, is_real, with_size, element_size)


def _set_from_file(storage: UntypedStorage, file: Any, offset: int | None, is_real: bool, element_size: int) -> Any:
    return storage.copy_(UntypedStorage(storage.nbytes())._set_from_file(file, offset, is_real, element_size))


def _refuse_to_share(storage: UntypedStorage, *args: Any, **kwargs: Any) -> NoReturn:
    raise Error(f"another process cannot share memory on {NAME}: send it a copy on the CPU")


def _refuse_to_delete(storage: UntypedStorage, key: Any) -> NoReturn:
    """PyTorch would follow a null pointer."""
    raise TypeError("a storage's bytes cannot be deleted")


def _override(name: str, ours: Function) -> None:
    theirs = getattr(UntypedStorage, name)

    @wraps(theirs)
    def method(storage: UntypedStorage, *args: Any, **kwargs: Any) -> Any:
        return (ours if storage.device.type == NAME else theirs)(storage, *args, **kwargs)

    setattr(UntypedStorage, name, untraced(method))


def register() -> None:
    UntypedStorage.__new__ = staticmethod(untraced(_new_storage))  # type: ignore[method-assign]
    _override("new", lambda storage: UntypedStorage(device=storage.device))
    _override("resizable", lambda storage: True)
    _override("resize_", resize_)
    _override("_write_file", _write_file)
    _override("_set_from_file", _set_from_file)
    _override("_byteswap", _byteswap)
    _override("__delitem__", _refuse_to_delete)
    _override("_share_fd_cpu_", _refuse_to_share)
    _override("_share_filename_cpu_", _refuse_to_share)
