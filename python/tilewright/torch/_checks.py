"""What PyTorch's own kernels refuse, and its decompositions would take."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._tilewright import Error
from ._table import Function, Operator

#: Gets a call's arguments by their names in the schema, and gives the cause of a refusal, or something false.
Check: TypeAlias = Callable[[dict[str, Any]], Any]
_CHECKS: dict[str, list[Check]] = defaultdict(list)

#: Their `out` must have the result's very dtype. The others convert to it.
EXACT_OUT = frozenset(
    """_log_softmax _softmax _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
    adaptive_max_pool2d addbmm addmm addmv amax amin aminmax argmax argmin avg_pool2d avg_pool3d baddbmm
    binary_cross_entropy bitwise_not bmm bucketize ceil complex dot elu floor frac gather gelu hardshrink hardsigmoid
    hardswish hardtanh heaviside histc index index_add index_copy index_select isin isneginf isposinf leaky_relu
    linalg_cross masked_select max_pool2d_with_indices max_pool3d_with_indices max_unpool2d max_unpool3d mish mm
    multi_margin_loss multinomial mv nan_to_num narrow_copy neg nll_loss2d_forward nll_loss_forward nonzero polar
    reflection_pad1d reflection_pad3d renorm replication_pad1d replication_pad2d replication_pad3d round scatter
    scatter_add scatter_reduce searchsorted sgn sign signbit silu softplus softshrink take tril triu trunc
    upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d vdot where""".split()
)


def require(op: str, condition: bool, cause: str) -> None:
    if not condition:
        raise Error(f"aten.{op}: {cause}")


def checked(op: Operator, function: Function) -> Function:
    """`function` after the checks for `op`, which are those for its overload and for all its forms."""
    stem = op.overloadpacket.__name__.removesuffix("_")
    checks = [*_CHECKS.get(stem, ()), *_CHECKS.get(f"{stem}.{op._overloadname}", ())]
    defaults = {argument.name: argument.default_value for argument in op._schema.arguments}

    def run(*args: Any, **kwargs: Any) -> Any:
        named = defaults | dict(zip(defaults, args, strict=False)) | kwargs
        for check in checks:
            if cause := check(named):
                raise Error(f"{op}: {cause}")
        return function(*args, **kwargs)

    return run if checks else function


def _note(names: str, *checks: Check) -> None:
    for name in names.split():
        _CHECKS[name] += checks


def _tensors(named: dict[str, Any], names: str) -> list[tuple[str, Tensor]]:
    return [(name, named[name]) for name in names.split() if isinstance(named.get(name), Tensor)]


def _each(names: str, fault: Callable[[Tensor], Any]) -> Check:
    """`fault` says what is wrong with a tensor."""

    def check(named: dict[str, Any]) -> str | None:
        faults = ((name, fault(tensor)) for name, tensor in _tensors(named, names))
        return next((f"argument `{name}`: {cause}" for name, cause in faults if cause), None)

    return check


def _dtype(names: str, words: str, test: Callable[[torch.dtype], bool]) -> Check:
    return _each(names, lambda tensor: not test(tensor.dtype) and f"is {tensor.dtype}, but must be {words}")


def _is(names: str, *dtypes: torch.dtype) -> Check:
    return _dtype(names, " or ".join(map(str, dtypes)), dtypes.__contains__)


def _floats(names: str = "self") -> Check:
    return _dtype(names, "a real float", lambda dtype: dtype.is_floating_point)


def _inexact(names: str = "self") -> Check:
    return _dtype(names, "a float or complex", lambda dtype: dtype.is_floating_point or dtype.is_complex)


def _numbers(names: str = "self") -> Check:
    return _dtype(names, "a number", lambda dtype: dtype != torch.bool)


def _rank(names: str, *ranks: int) -> Check:
    wanted = " or ".join(map(str, ranks))
    return _each(names, lambda tensor: tensor.dim() not in ranks and f"has {tensor.dim()} axes, but must have {wanted}")


def _same(attribute: str, names: str) -> Check:
    def check(named: dict[str, Any]) -> str | None:
        (first, wanted), *rest = ((name, getattr(tensor, attribute)) for name, tensor in _tensors(named, names))
        return next(
            (f"`{name}` has {found}, but `{first}` has {wanted}" for name, found in rest if found != wanted), None
        )

    return check


def _that(cause: str, test: Callable[[dict[str, Any]], Any]) -> Check:
    return lambda named: not test(named) and cause


def _expands(tensor: Tensor | None, sizes: Any) -> bool:
    if tensor is None:
        return True
    pairs = zip(reversed(tensor.shape), reversed(sizes), strict=False)
    return tensor.dim() <= len(sizes) and all(size == wanted or size == 1 for size, wanted in pairs)


def _values(names: str, words: str, test: Callable[[Tensor], Tensor]) -> Check:
    """This one waits for the device. A compiled graph makes it in each call."""

    def check(named: dict[str, Any]) -> None:
        for name, tensor in _tensors(named, names):
            torch._assert_async(test(tensor).all(), f"all elements of `{name}` must be {words}")

    return check


def _probabilities(names: str) -> Check:
    return _values(names, "from 0 to 1", lambda tensor: (tensor >= 0) & (tensor <= 1))


def _images(axes: int, may_lack_batch: bool = True) -> list[Check]:
    """Only the batch may be empty."""
    ranks = (axes + 1, axes + 2) if may_lack_batch else (axes + 2,)
    return [_rank("self", *ranks), _each("self", lambda tensor: 0 in tensor.shape[-axes - 1 :] and "has an empty axis")]


def _is_padded(named: dict[str, Any]) -> bool:
    sizes = list(named["self"].shape)
    for at, count in enumerate(named["padding"]):
        sizes[-1 - at // 2] += count
    return list(named["grad_output"].shape) == sizes


# Elementwise functions and products.
_note("glu log_sigmoid_forward round.decimals", _floats())
_note("logaddexp logaddexp2", lambda named: _inexact()(named) and _inexact("other")(named))
_note("_prelu_kernel", _floats(), _same("dtype", "self weight"))
_note("vdot", _numbers(), _rank("self other", 1), _same("dtype", "self other"), _same("shape", "self other"))
_note("linalg_cross", _same("dtype", "self other"))
_note(
    "addr", _that("`self` does not fit the product", lambda a: _expands(a["self"], a["vec1"].shape + a["vec2"].shape))
)
_note("logspace", _that("cannot count in torch.bool", lambda a: a.get("dtype") != torch.bool or a["steps"] < 2))

# Losses.
_note("huber_loss smooth_l1_loss", lambda named: _floats()(named) and _floats("target")(named))
_note("huber_loss multi_margin_loss multilabel_margin_loss_forward nll_loss2d_forward binary_cross_entropy", _floats())
_note("multi_margin_loss multilabel_margin_loss_forward", _is("target", torch.int64))
_note("multi_margin_loss nll_loss2d_forward", _same("dtype", "self weight"))
_note(
    "nll_loss2d_forward",
    _rank("self", 4),
    _is("target", torch.int64, torch.uint8),
    _that("`target` does not fit `self`", lambda a: a["target"].shape == a["self"].shape[:1] + a["self"].shape[2:]),
    _that(
        "`weight` needs one element for each class",
        lambda a: a["weight"] is None or a["weight"].shape == a["self"].shape[1:2],
    ),
)
_note(
    "binary_cross_entropy",
    _same("dtype", "self target"),
    _same("shape", "self target"),
    _that("`weight` does not fit `self`", lambda a: _expands(a["weight"], a["self"].shape)),
    _probabilities("self target"),
)

# Gradients.
_note(
    """_prelu_kernel_backward binary_cross_entropy_backward glu_backward huber_loss_backward log_sigmoid_backward
    nll_loss2d_backward""",
    _floats(),
    _same("dtype", "self grad_output"),
)
_note("binary_cross_entropy_backward huber_loss_backward", _same("dtype", "self target"))
_note("binary_cross_entropy_backward", _same("shape", "self target"))
_note("reflection_pad1d_backward reflection_pad3d_backward", _inexact(), _same("dtype", "self grad_output"))
_note("reflection_pad3d_backward", _that("`grad_output` does not fit `self` and `padding`", _is_padded))

# Windows.
for _axes in (1, 2, 3):
    _nearest = f"upsample_nearest{_axes}d _upsample_nearest_exact{_axes}d"
    _note(
        _nearest, _dtype("self", "a real float or uint8", lambda dtype: dtype.is_floating_point or dtype == torch.uint8)
    )
    _note(
        f"{_nearest} upsample_{['', 'bi', 'tri'][_axes - 1]}linear{_axes}d",
        *_images(_axes, may_lack_batch=False),
        _that("`output_size` must be positive", lambda a: all(size > 0 for size in a["output_size"] or ())),
    )
    _note(f"reflection_pad{_axes}d replication_pad{_axes}d", _numbers(), *_images(_axes))
_note("upsample_linear1d upsample_trilinear3d", _floats())

# Indices and draws.
_note("take", _is("index", torch.int64))
_note("masked_scatter", _is("mask", torch.bool), _same("dtype", "self source"))
_note("scatter_reduce", _same("dtype", "self src"), lambda named: named["reduce"] == "mean" and _numbers()(named))
_note("bernoulli.default", _floats(), _probabilities("self"))
