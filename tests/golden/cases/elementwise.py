"""Arithmetic, comparisons, selections, activations and their gradients."""

import torch
from calls import b8, bf16, c32, c64, case, channels_last, f16, f32, f64, i32, i64, inf, nan, randn, tensor, u8
from scipy import stats


def edges(dtype=f32):
    return tensor([nan, inf, -inf, 0, 1, -1, 3, -3, 0.5, -2.5, 1.5, 0.25], dtype)


def nonzero(*sizes, dtype):
    values = randn(*sizes, dtype=dtype)
    return values + (values == 0)


def in_place(op):
    name, _, overload = op.partition(".")
    return f"{name}_.{overload or 'default'}"


def both_forms(op, first, *args, **kwargs):
    case(op, first, *args, **kwargs)
    case(in_place(op), first, *args, **kwargs)


# One operand.
TO_FLOAT = "exp exp2 expm1 log log2 log10 log1p sin cos tan atan tanh sigmoid erf erfc sqrt rsqrt reciprocal".split()
TO_FLOAT += "asin acos sinh cosh asinh acosh atanh".split()
ANY_REAL = "neg abs sgn sign floor ceil trunc round relu".split()
FLOAT_ONLY = "frac silu mish hardsigmoid hardswish hardtanh leaky_relu elu".split()
for op in TO_FLOAT + ANY_REAL + FLOAT_ONLY:
    case(op, edges())
    case(in_place(op), randn(3, 8, dtype=f16) * 3)
for op in ["exp", "sin", "sqrt", *ANY_REAL]:
    case(op, randn(9, dtype=i64))
for op in ("neg", "abs", "sgn", "reciprocal", "isnan"):
    case(op, randn(5, dtype=c64))
for op in ("isnan", "isinf", "isfinite", "logical_not"):
    case(op, edges(f16))
for approximate in ("none", "tanh"):
    both_forms("gelu", randn(40, dtype=f16) * 3, approximate=approximate)
    case("gelu_backward", randn(40), randn(40) * 3, approximate=approximate)
case("gelu", randn(9, dtype=f64))
case("tanh", tensor([44.0, -1000, 1e-7]))
case("log_sigmoid", edges() * 40)
case("sin", tensor([8191.0, 1e20]))
case("sign", randn(9, dtype=b8))
case("elu", edges(), 1.5, 2, 0.5)
case("softplus", edges() * 4, 2, 10)
case("hardtanh", randn(9, dtype=i32), -2.5, 4)
case("nan_to_num", edges()).own_precision()
case("nan_to_num_", edges(f16), 2.0).own_precision()
case("nan_to_num", randn(3, dtype=i32), nan)
both_forms("threshold", edges(), 0.5, 7)
case("gelu", randn(3), approximate="fast").fails("approximate")
case("silu", randn(3, dtype=i64)).fails("input")
case("neg", randn(3, dtype=b8)).fails("input")
case("exp_", randn(3, dtype=i64)).fails("input")
case("hardtanh", randn(3, dtype=u8)).fails("min_val")
case("exp", randn(3, dtype=c64))

# Arithmetic and promotion.
for op in ("add", "sub", "mul", "div", "fmod", "remainder", "copysign"):
    case(f"{op}.Tensor", edges()[1:, None], edges()[1:])
    both_forms(f"{op}.Scalar", randn(2, 8, dtype=f16) * 9, -2.5)
for a, b in ((f16, bf16), (i64, f16), (u8, i32), (b8, b8), (c32, f32), (f64, i64)):
    case("mul.Tensor", randn(2, 3, dtype=a), randn(3, dtype=b))
case("add.Tensor", randn(9, dtype=b8), randn(9, dtype=b8))
case("add.Tensor", randn(4, dtype=f16), tensor(2.5, f32), alpha=-3)
case("add.Tensor", tensor([2**40, -(2**33)]), tensor([2**31, 7]))
case("add.Tensor", channels_last(randn(2, 3, 2, 2)), randn(3, 1, 1)).same_strides()
case("add_.Tensor", randn(3, 4, dtype=f16).T, randn(3))
case("add_.Tensor", *[randn(5)] * 2)
case("sub.Tensor", randn(5, dtype=u8), randn(5, dtype=u8), alpha=2)
case("sub.Tensor", randn(5, dtype=c64), randn(5), alpha=1 + 2j)
case("rsub.Scalar", randn(5, dtype=i64), 1.5, 2)
case("mul.Tensor", tensor([0.002, -0.125, 0], f16), 2.0**18)
case("mul.Tensor", randn(0, 3), randn(3))
case("div.Tensor", randn(7, dtype=i64), randn(7, dtype=i32))
for op in ("addcmul", "addcdiv"):
    both_forms(op, randn(2, 3), randn(3), randn(2, 1), value=0.5)
for op in ("atan2", "hypot"):
    both_forms(op, edges().repeat(12, 1).T, edges())
both_forms("lerp.Tensor", randn(9), randn(9), randn(9))
case("lerp.Scalar", randn(3, dtype=c64), randn(3, dtype=c64), 0.75)
case("add.Tensor", randn(3), randn(4)).fails("other")
case("add.Tensor", randn(3, dtype=i64), 1, alpha=0.5).fails("alpha")
case("add.Tensor", randn(3), 1, alpha=True).fails("alpha")
case("add_.Tensor", randn(3, dtype=i64), 0.5).fails("input")
case("add_.Tensor", randn(3), randn(2, 3)).fails("other")
case("sub.Tensor", randn(3), randn(3, dtype=b8)).fails("other")
case("addcdiv", randn(3), randn(3, dtype=i64), randn(3, dtype=i64)).fails("tensor2")
case("lerp.Scalar", randn(3), randn(3, dtype=f16), 0.5).fails("end")

# Whole quotients and remainders.
for dtype in (i32, i64, u8, f32):
    for op in ("fmod.Tensor", "remainder.Tensor", "floor_divide"):
        case(op, randn(24, dtype=dtype) * 7, nonzero(24, dtype=dtype))
    case("div.Tensor_mode", randn(24, dtype=dtype) * 7, nonzero(24, dtype=dtype), rounding_mode="trunc")
for mode in ("trunc", "floor", None):
    case("div.Tensor_mode", edges()[:, None], edges(), rounding_mode=mode)
case("div_.Scalar_mode", torch.arange(-20.0, 20) * 41, 41, rounding_mode="trunc").slack(0)
case("floor_divide_.Scalar", torch.arange(-20.0, 20) * 41, 41).slack(0)
case("remainder.Scalar_Tensor", 7, nonzero(9, dtype=i64))
case("remainder.Tensor", randn(3, dtype=i64), tensor([1, 0, 2])).fails()
case("floor_divide.Scalar", randn(3, dtype=i32), 0).fails()
case("div.Tensor_mode", randn(3), randn(3), rounding_mode="up").fails("rounding_mode")

# Powers.
for exponent in (2, 3, 0.5, -0.5, 0, -2, 1.7, 21):
    case("pow.Tensor_Scalar", edges(), exponent).own_precision()
case("pow.Tensor_Tensor", edges()[:, None], edges())
case("pow.Tensor_Tensor", torch.arange(-3, 4)[:, None], tensor([-3, -2, 0, 1, 5, 39]))
case("pow.Tensor_Scalar", tensor([0, 1, -1, 2]), 2**32)
case("pow.Tensor_Scalar", randn(5, dtype=i32), 2.0)
case("pow.Tensor_Scalar", randn(5, dtype=c64), 2)
case("pow.Scalar", 10000, randn(9))
case("pow_.Scalar", randn(9, dtype=f16), 3)
case("pow.Tensor_Scalar", randn(3, dtype=i64), -1).fails("exponent")
case("pow.Tensor_Scalar", randn(3), 1j).unsupported("exponent")

# Comparisons, in the common dtype.
for op in ("eq", "ne", "lt", "le", "gt", "ge"):
    case(f"{op}.Tensor", edges(f16)[:, None], edges())
    case(f"{op}.Scalar", tensor([0.0999, 0.1, 0.1001], f16), 0.1).own_precision()
    case(f"{op}_.Scalar", randn(9, dtype=i64), 1.5)
case("eq.Tensor", tensor([1j, 1, 1 + 1j]), tensor(1j))
case("lt.Tensor", randn(9, dtype=b8), randn(9, dtype=b8))
case("eq.Scalar", tensor([2**40, 2**40 + 1]), 2**40)

# Bits and truth values.
for op in ("and", "or", "xor"):
    both_forms(f"bitwise_{op}.Tensor", randn(9, dtype=i64) << 30, randn(9, dtype=i32))
    case(f"bitwise_{op}.Tensor", randn(9, dtype=b8), randn(9, dtype=b8))
    both_forms(f"logical_{op}", edges(), randn(12, dtype=b8))
for dtype in (b8, u8, i64):
    case("bitwise_not", randn(9, dtype=dtype))
case("bitwise_not_", randn(9, dtype=i32))
case("logical_not_", randn(9, dtype=u8))
for op in ("bitwise_left_shift", "bitwise_right_shift"):
    case(f"{op}.Tensor", tensor([[5], [-5]], i32), tensor([0, 3, 31, 32, -1], i32))
    case(f"{op}_.Tensor_Scalar", randn(9, dtype=i64) << 20, 33)
case("bitwise_and.Tensor", randn(3, dtype=i64), randn(3)).fails("other")

# Selections.
for op in ("maximum", "minimum", "fmax", "fmin"):
    case(op, edges(f16)[:, None], edges())
    case(op, randn(9, dtype=b8), randn(9, dtype=b8))
for bounds in ((-1, 2), (None, 0.5), (0, None), (2, -1), (nan, 1)):
    case("clamp", edges(), *bounds)
case("clamp", randn(9, dtype=i64), -2.5, 3)
case("clamp_.Tensor", randn(3, 4), randn(4), randn(3, 1))
both_forms("clamp_min", edges(f16), 1e-12)
both_forms("clamp_max", randn(9, dtype=i32), 2)
case("where.self", randn(3, 1, dtype=b8), edges(f16), randn(12, dtype=i64))
case("where.Scalar", randn(9, dtype=b8), 1, 0.5)
both_forms("masked_fill.Scalar", randn(3, 8, dtype=f16), randn(8, dtype=b8), -inf)
case("masked_fill.Tensor", randn(3, 4, dtype=i64).T, randn(2, 4, 1, dtype=b8), tensor(2.0)).same_strides()
case("clamp", randn(3)).fails("min")
case("clamp", randn(3, dtype=i32), 0, 2**40).fails("max")
case("where.self", randn(3), randn(3), randn(3)).fails("condition")
case("masked_fill.Scalar", randn(3, dtype=f16), randn(3, dtype=b8), 1e9).fails("value")
case("masked_fill.Tensor", randn(3), randn(3, dtype=b8), randn(3)).fails("value")


def hardswish_gradient(grad, x):
    """CUDA's. At NaN, that of the CPU depends on the width of its vectors."""
    return torch.where(x.isnan(), grad, torch.ops.aten.hardswish_backward(grad, x))


# Gradients.
for op in ("hardsigmoid", "hardswish", "sigmoid", "tanh", "silu", "mish"):
    case(f"{op}_backward", randn(12), edges()).reference(hardswish_gradient if op == "hardswish" else None)
    case(f"{op}_backward", randn(24, dtype=f16), randn(24, dtype=f16) * 3)
case("threshold_backward", randn(12, dtype=f16), edges(f16), 0)
case("hardtanh_backward", randn(11), edges()[1:], -1, 1.5)
case("leaky_relu_backward", randn(12), edges(), 0.2, True)
case("softplus_backward", randn(12), edges() * 4, 2, 10)
for is_result in (False, True):
    case("elu_backward", randn(11), 1.5, 2, 0.5, is_result, edges()[1:])
case("leaky_relu_backward", randn(3), randn(3), -1, True).fails("negative_slope")
case("elu_backward", randn(3), -1, 1, 1, True, randn(3)).fails("alpha")

# A lone bound of NaN bounds nothing in `clamp`, and gives NaN everywhere else.
for bounds in ((nan, None), (None, nan), (nan, 1), (0, nan)):
    both_forms("clamp", edges(), *bounds)
case("clamp", randn(5, dtype=i32), nan)
case("clamp_min", edges(), nan)
case("clamp.Tensor", edges(), tensor(nan))
case("pow.Tensor_Scalar", tensor([-1, 2, 3, -5]), 2**32 + 1).slack(0)
case("pow.Tensor_Tensor", tensor([[-1], [2], [3]]), tensor([2**40 + 3, 2**63 - 1, -(2**40) - 1])).slack(0)
case("pow.Tensor_Scalar", tensor([-1, 3], i32), 2**31 + 1).fails("exponent")
case("lerp.Tensor", randn(3), randn(3), randn(3, dtype=f16)).fails("weight")
case("elu_backward", randn(3), nan, 1, 1, True, randn(3)).fails("alpha")

# The gamma function: poles, zeros, both sides of the switch to the asymptotic series, and reflection.
points = [1e-3, 0.3, 0.999, 1.46, 2.001, 2.5, 5.7, 9.9, 10.1, 40.0, -0.3, -4.75, -30.5]
for op in ("lgamma", "digamma"):
    case(op, edges())
    case(op, tensor(points))
    case(op, tensor(points, f64))
    case(op, tensor([1e30]))
    case(in_place(op), randn(9, dtype=f16).abs() + 0.1)
case("lgamma", tensor([1.0001, 1.9999, 2.0002]))
case("lgamma", tensor([1, 2, 7]))
case("polygamma", 0, tensor(points))
case("polygamma", 1, tensor(points[1:]))
case("polygamma", 2, tensor(points[1:], f64))
case("polygamma", 5, tensor([1.0, 3.5, -2.5]))
case("polygamma", -1, randn(2)).fails("n")
case("polygamma", 35, randn(2)).unsupported("n")
case("exp", tensor([complex(89, 0.8), complex(-inf, 1), complex(inf, 0), 0], c64))
case("sin", randn(3, dtype=c64)).unsupported("input")
for x in (edges(), randn(5, dtype=c64), randn(5, dtype=i32)):
    case("angle", x)

kinds = [f"{shift}chebyshev_polynomial_{kind}" for shift in ("", "shifted_") for kind in "tuvw"]
for op in [*kinds, "hermite_polynomial_h", "hermite_polynomial_he", "laguerre_polynomial_l", "legendre_polynomial_p"]:
    case(f"special_{op}", tensor([3, 2, -0.4, 1.1, 1, 0.3]), tensor([-1, 0, 1, 2.9, 4, 9]))
both_forms("gcd", tensor([0, 12, -18, 7, 2**40]), tensor([5, 0, 12, -21, 3 * 2**35]))

# Signs, shrinkage and complex numbers.
both_forms("erfinv", tensor([nan, 2, -1, 1, 0, 1e-4, -0.3, 0.6, 0.999]))
case("erfinv", tensor([1e-9, 0.09, -0.3, 0.6, 1 - 1e-9], f64))
for op in ("signbit", "isposinf", "isneginf"):
    case(op, edges(f16)[1:])
    case(op, randn(9, dtype=i32))
for op in ("hardshrink", "softshrink"):
    case(op, edges(), 1.0)
    case(f"{op}_backward", randn(11), edges()[1:], 1.0)
case("softshrink", randn(3), -1).fails("lambd")
case("native_dropout_backward", randn(9, dtype=f16), randn(9, dtype=b8), 1.25)
case("complex", randn(3, 1), randn(2))
case("complex", randn(3), randn(3, dtype=f16)).fails("imag")
case("polar", randn(3), randn(3) * 4)
case("_conj_physical", randn(5, dtype=c64))
case("conj_physical_", randn(5, dtype=c64))

# Functions that are made of others.
for op in ("square", "relu6", "relu6_", "selu", "celu", "glu"):
    case(op, randn(2, 6) * 4)
case("prelu", randn(2, 3, 2), randn(3))
case("round.decimals", tensor([1.234, -56.789]), decimals=1)


# PyTorch's own slopes of draws are approximations, good to three digits. These are differences of the exact functions.
def slope(cdf, density, parameter):
    step = 1e-4 * parameter.clamp_max(parameter.sqrt())
    return (
        8 * (cdf(parameter - step) - cdf(parameter + step)) - cdf(parameter - 2 * step) + cdf(parameter + 2 * step)
    ) / (12 * step * density)


def gamma_slope(shape, x):
    a, y = shape.double().numpy(), x.double().numpy()
    cdf = lambda own: torch.tensor(stats.gamma.cdf(y, own.numpy()))  # noqa: E731
    return slope(cdf, torch.tensor(stats.gamma.pdf(y, a)), shape.double()).to(x.dtype)


def dirichlet_slope(x, alpha, total):
    y, a, b = x.double().numpy(), alpha.double().numpy(), (total - alpha).double().numpy()
    cdf = lambda own: torch.tensor(stats.beta.cdf(y, own.numpy(), b))  # noqa: E731
    return slope(cdf, torch.tensor(stats.beta.pdf(y, a, b) * (1 - y)), alpha.double()).to(x.dtype)


shares, shapes = tensor([0.01, 0.3, 0.5, 0.8, 0.99], f64)[:, None], tensor([0.2, 1, 2.5, 40, 2500, 1e5], f64)
for dtype, kept in ((f32, 6), (f64, 5)):
    shape = shapes[:kept].to(dtype)
    case("_standard_gamma_grad", shape, tensor(stats.gamma.ppf(shares, shape), dtype)).reference(gamma_slope).slack(
        1 if dtype == f32 else 100
    )
for other in (0.5, 3, 200):
    alpha = shapes[:4].float()
    case("_dirichlet_grad", tensor(stats.beta.ppf(shares, alpha, other), f32), alpha, alpha + other).reference(
        dirichlet_slope
    )
