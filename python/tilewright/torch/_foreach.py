"""The operators on lists that optimizers call. Their tensors share launches."""

from functools import partial

import torch

from .._tilewright import _Foreach
from ._table import KERNELS, NATIVE, native, overload

_STEMS = """abs add addcdiv addcmul clamp_max clamp_min copy div exp lerp log maximum minimum mul neg pow reciprocal
    rsqrt sigmoid sign sqrt sub zero""".split()

for _stem in (stem + ending for stem in _STEMS for ending in ("", "_")):
    _single = next((op for op in NATIVE if op.overloadpacket.__name__ == _stem and "mode" not in str(op)), None)
    for _name in ("default", "Scalar", "ScalarList", "List", "Tensor"):
        # In these two, that overload has a tensor of numbers for the list.
        is_other = _name == "Tensor" and _stem.startswith("addc")
        if _single and not is_other and (_op := overload(f"aten._foreach_{_stem}.{_name}")):
            _in_turn = partial(_op._op_dk, torch._C.DispatchKey.CompositeExplicitAutograd)
            KERNELS[_op] = _Foreach(native(_single), _in_turn, crossing_lists=2 if _stem == "copy_" else 0)
