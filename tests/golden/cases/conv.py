"""Convolutions and their gradients."""

import torch.nn.functional as F
from calls import aten, bf16, case, channels_last, f16, f32, f64, noise, randn


def both(x, w, stride=1, pad=0, dilation=1, groups=1, extra=None):
    """A convolution with a bias, and its gradients. With `extra` it is transposed."""
    each = lambda n: n if isinstance(n, list) else [n] * (x.dim() - 2)  # noqa: E731
    settings = (each(stride), each(pad), each(dilation), extra is not None, each(extra or 0), groups)
    sizes = aten.convolution(x.float(), w.float(), None, *settings).shape
    case("convolution", x, w, randn(sizes[1], dtype=x.dtype), *settings)
    case("convolution_backward", noise(*sizes, dtype=x.dtype), x, w, [sizes[1]], *settings, [True] * 3)


both(randn(2, 3, 7, 6, dtype=f16), randn(5, 3, 3, 3, dtype=f16), 2, 1)
both(randn(2, 12, 4, 4), randn(9, 12, 3, 2), pad=[1, 0], dilation=[1, 2])
both(randn(2, 6, 3, 5), randn(4, 6, 1, 1))
both(randn(1, 4, 5, 5), randn(3, 4, 1, 1), stride=2)
both(randn(1, 3, 9, 8), randn(4, 3, 4, 4), stride=4)
both(randn(2, 4, 13, dtype=bf16), randn(6, 2, 3, dtype=bf16), 2, 2, 3, groups=2)
both(randn(1, 2, 4, 3, 4, dtype=f64), randn(3, 2, 2, 3, 2, dtype=f64), [1, 2, 1], 1)
both(randn(1, 4, 3, 4), randn(4, 3, 3, 2), [2, 3], [1, 0], groups=2, extra=[1, 2])
both(channels_last(randn(2, 8, 4, 5)), randn(4, 8, 3, 3), pad=1)
# Depthwise.
both(randn(2, 3, 7, 8, dtype=f16), randn(3, 1, 3, 3, dtype=f16), pad=1, groups=3)
both(noise(6, 4, 14, 16), randn(4, 1, 5, 5), 2, 2, groups=4)
both(noise(40, 2, 8, 7), randn(2, 1, 3, 3), pad=2, dilation=2, groups=2)
both(channels_last(randn(1, 4, 5, 6)), randn(8, 1, 3, 3), groups=4)
both(randn(2, 3, 9), randn(3, 1, 4), 3, 1, groups=3, extra=2)

plain = ([1, 1], [0, 0], [1, 1], False, [0, 0], 1)
case("convolution", channels_last(randn(2, 3, 4, 4)), randn(5, 3, 2, 2), None, *plain).same_strides()
case("convolution", randn(0, 3, 4, 4), randn(5, 3, 2, 2), None, *plain)
case("convolution", randn(1, 2, 4, 4), randn(5, 3, 2, 2), None, *plain).fails("input")
case("convolution", randn(1, 3, 4, 4), randn(5, 3, 5, 2), None, *plain).fails("input")
case("convolution", randn(1, 3, 4, 4), randn(5, 3, 2, 2), randn(4), *plain).fails("bias")
case("convolution", randn(1, 3, 4, 4), randn(5, 3, 2, 2), None, [0, 1], *plain[1:]).fails("stride")


def padded(*sides, stride=1, group=1):
    """The reference for ONNX's Conv, with the pads of the last axis first."""
    return lambda x, w, bias=None, **_: F.conv2d(F.pad(x, sides), w, bias, stride, groups=group)


x, w = randn(1, 2, 5, 6, dtype=f32), randn(3, 2, 2, 3)
case("onnx.Conv", x, w, randn(3), strides=[2, 2], pads=[0, 1, 2, 0]).reference(padded(1, 0, 0, 2, stride=2))
case("onnx.Conv", x, w, auto_pad="VALID", kernel_shape=[2, 3]).reference(padded(0, 0, 0, 0))
case("onnx.Conv", x, w, auto_pad="SAME_UPPER").reference(padded(1, 1, 0, 1))
case("onnx.Conv", x, w, auto_pad="SAME_LOWER", strides=[2, 2]).reference(padded(1, 0, 1, 0, stride=2))
case("onnx.Conv", x, randn(2, 1, 3, 3), group=2, pads=[0, 2, 1, 0]).reference(padded(2, 0, 0, 1, group=2))

# An input with no channels gives a result with none.
empty = (randn(2, 0, 4, 4), randn(3, 0, 3, 3))
case("convolution", *empty, randn(3), *plain)
case("convolution_backward", randn(2, 0, 2, 2), *empty, [3], *plain, [True] * 3)
x, w = randn(1, 3, 4, 4), randn(5, 3, 2, 2)
case("convolution", x, w[:0], None, *plain).fails("weight")
case("convolution", x, w, None, *plain[:4], [-1, 0], 1).fails("output_padding")
case("convolution_backward", randn(1, 5, 3, 3), x, w, None, *plain[:4], [1, 0], 1, [True] * 3).fails("output_padding")

# Layers, which also take one sample.
x, w = randn(2, 4, 5), randn(3, 2, 2, 3)
case("conv2d", x, w, randn(3), [1, 2], [1, 1])
case("conv2d.padding", x, w, None, [1, 1], "same", [1, 1], 1)
case("conv_transpose2d.input", x, w.transpose(0, 1), None, [2, 1])
case("_convolution", x[None], w, None, [1, 1], [0, 0], [1, 1], False, [0, 0], 1, False, False, True, True)
