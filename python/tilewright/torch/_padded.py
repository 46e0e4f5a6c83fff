"""What `nn.TransformerEncoder` gets in inference when it asks for a nested tensor, which the device does not have."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from .._tilewright import Error, _Kernel
from ._checks import require
from ._table import Operator, aten, kernel, untraced

#: Beside elementwise operators, what an encoder's layer does to each position alone.
_BY_POSITION = (
    aten._unsafe_view,
    aten.addmm,
    aten.detach,
    aten.layer_norm,
    aten.linear,
    aten.mm,
    aten.native_layer_norm,
    aten.t,
    aten.view,
)
#: The position of `mask` among their arguments.
_ATTENTIONS = {aten._transformer_encoder_layer_fwd.default: 18, aten._native_multi_head_attention.default: 9}
_padding = _Kernel("tilewright.padding")


class Padded(Tensor):
    """Sequences that keep their padding. Attention leaves it out, and `to_padded_tensor` overwrites it."""

    whole: Tensor
    padding: Tensor

    @untraced
    def __new__(cls, whole: Tensor, padding: Tensor) -> "Padded":
        self = Tensor._make_wrapper_subclass(cls, whole.shape, whole.stride(), dtype=whole.dtype, device=whole.device)
        self.whole, self.padding = whole, padding
        return self

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"Padded({self.whole}, padding={self.padding})"

    @classmethod
    @untraced
    def __torch_dispatch__(cls, op: Operator, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        padding = next(leaf.padding for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, cls))
        args, kwargs = tree_map_only(cls, lambda padded: padded.whole, (args, kwargs or {}))
        if op is aten.to_padded_tensor.default:
            return args[0].masked_fill(padding[..., None], args[1])
        if op in _ATTENTIONS:
            # A mask of type 1 is one of keys.
            args, kwargs = args[: _ATTENTIONS[op]], _keywords(op, args) | {"mask": padding, "mask_type": 1}
        elif op.overloadpacket not in _BY_POSITION and torch.Tag.pointwise not in op.tags:
            raise Error(f"{op}: the tilewright device has no nested tensors: pass `enable_nested_tensor=False`")
        return tree_map_only(Tensor, lambda result: cls(result, padding), op(*args, **kwargs))


def _keywords(op: Operator, args: Sequence[Any]) -> dict[str, Any]:
    """The arguments from `mask` on."""
    names = [argument.name for argument in op._schema.arguments]
    return dict(zip(names[_ATTENTIONS[op] :], args[_ATTENTIONS[op] :], strict=False))


@kernel(aten._nested_tensor_from_mask.default)
def nest(input: Tensor, mask: Tensor, mask_check: bool = True) -> Tensor:
    has_gaps = mask_check and not aten._nested_tensor_from_mask_left_aligned(input, mask)
    require("_nested_tensor_from_mask", not has_gaps, "`mask` has gaps")
    return Padded(input, _padding(input, mask))
