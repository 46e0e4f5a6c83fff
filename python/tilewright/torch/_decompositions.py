"""PyTorch's decompositions that the device takes with a change."""

from collections.abc import Callable

from torch._decomp import decomposition_table

from ._table import Function, aten, composition, widened


def _adopt(names: str, change: Callable[[Function], Function], followed: bool) -> None:
    for op in (getattr(aten, name).default for name in names.split()):
        composition(op, followed=followed)(change(decomposition_table[op]))


def _widened_for_gradient(function: Function) -> Function:
    """A function that only moves elements sums them in its gradient."""
    wide_function = widened(function)
    return lambda input, *args: (wide_function if input.requires_grad else function)(input, *args)


def _in_dtype_of_input(function: Function) -> Function:
    return lambda input, *args: function(input, *args).to(input.dtype)


# PyTorch decomposes these, but not their gradients.
_adopt("multi_margin_loss upsample_linear1d upsample_trilinear3d", widened, followed=True)
_adopt(
    """_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d replication_pad1d replication_pad2d
    replication_pad3d upsample_nearest1d upsample_nearest3d""",
    _widened_for_gradient,
    followed=True,
)
# Its decompositions of these round each step.
_adopt(
    """addr multilabel_margin_loss_forward nll_loss2d_backward nll_loss2d_forward reflection_pad3d_backward
    renorm""",
    widened,
    followed=False,
)
# And of these they promote.
_adopt("binary_cross_entropy huber_loss", _in_dtype_of_input, followed=False)
