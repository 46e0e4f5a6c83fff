"""Views, which the CPU's kernels make, since they only change sizes and strides."""

import ctypes
import sys
from functools import partial

import torch

from .._tilewright import _register_views
from . import _cpp
from ._table import KERNELS, aten

#: What `views.rs` calls, with the names that Linux gives to C++.
_SYMBOLS = """aoti_torch_library_init_impl torch_library_impl aoti_torch_new_uninitialized_tensor
    aoti_torch_delete_tensor_object torch_list_size torch_list_get_item torch_delete_list _ZdlPv
    _ZN2at3cpu10as_stridedERKNS_6TensorEN3c108ArrayRefIlEES6_St8optionalIlE
    _ZN2at3cpu4viewERKNS_6TensorEN3c108ArrayRefIlEE
    _ZN2at3cpu14_reshape_aliasERKNS_6TensorEN3c108ArrayRefIlEES6_""".split()

_through_python = [
    aten.is_set_to.default,
    aten.set_.source_Storage,
    aten.set_.source_Tensor,
    aten.unfold.default,
    aten.view_as_complex.default,
    aten.view_as_real.default,
]
if sys.platform == "linux":
    _library = ctypes.CDLL(torch._C.__file__)
    _register_views([_cpp.address(getattr(_library, symbol)) for symbol in _SYMBOLS])
else:
    _through_python += [aten.as_strided.default, aten.view.default, aten._reshape_alias.default]

ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
for _op in _through_python:
    KERNELS[_op] = partial(_op._handle.redispatch_boxed, ON_CPU)
