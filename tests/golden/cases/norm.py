"""Softmax and the normalisations."""

from typing import Any

import torch
from calls import aten, bf16, case, channels_last, f16, f32, f64, i32, inf, nan, noise, randn, tensor

ALL = [True, True, True]

awkward = tensor([[-inf, -inf, -inf], [0, -inf, 1], [inf, 0, 1], [nan, 0, 1], [1e30, -1e30, 1e30], [-900, -901, -902]])
for name in ("_softmax", "_log_softmax"):
    for dtype in (f16, bf16, f64):
        case(name, randn(3, 10, dtype=dtype), -1, False)
    case(name, awkward[[0, 1, 2, 3, 5]], 1, False)
    case(name, randn(), 0, False)
    case(name, randn(0, 5), 1, False)
    case(name, randn(2, 5, 8).transpose(0, 2), 1, False).same_strides()
    case(name, randn(3, dtype=i32), 0, False).fails("input")
    case(name, randn(3), 1, False).fails("dim")
    result = getattr(aten, name)(randn(4, 7, 3), 1, False)
    case(f"{name}_backward_data", randn(4, 7, 3), result, 1, f32)
    case(f"{name}_backward_data", noise(3, 9001), noise(3, 9001), 1, f32)
case("_softmax", randn(2, 6, dtype=f16), 1, True).reference(lambda x, dim, _: x.float().softmax(dim))
case("_softmax", awkward[4], 0, False)
# Held in registers, streamed, split among workgroups, and transposed first.
case("_softmax", noise(40, 197, dtype=f16), 1, False)
case("_softmax", noise(3, 3000, 8), 1, False)
case("_log_softmax", noise(5, 9001), 1, False)
case("_log_softmax", noise(50_001), 0, False)
case("_log_softmax", noise(512, 520).T, 1, False)
masked = torch.full([9001], -inf, dtype=f16)
masked[-3:] = 1
case("_softmax", masked, 0, False)


def layer_norm(x: torch.Tensor, axes: int, is_affine: bool = True, mask: list[bool] = ALL) -> None:
    sizes = list(x.shape[-axes:])
    weight, bias = (noise(*sizes, dtype=x.dtype) if is_affine else None for _ in range(2))
    wide = f64 if x.dtype == f64 else f32
    case("native_layer_norm", x, sizes, weight, bias, 1e-5).dtypes(x.dtype, wide, wide)
    _, mean, rstd = aten.native_layer_norm(x.to(wide), sizes, None, None, 1e-5)
    grad = noise(*x.shape, dtype=x.dtype)
    case("native_layer_norm_backward", grad, x, sizes, mean, rstd, weight, bias, mask).dtypes(*[x.dtype] * 3)


layer_norm(randn(5, 24, dtype=f16), 1)
layer_norm(randn(2, 3, 4, 5) + 3, 2)
layer_norm(randn(7, 6, dtype=f64).T, 1, False, [True, False, False])
layer_norm(noise(2, 9001), 1, True, [False, True, False])
layer_norm(randn(0, 4), 1)
case("native_layer_norm", torch.full([2, 49], 123.456), [49], None, None, 1e-12)
case("native_layer_norm", randn(3, 4), [3], None, None, 1e-5).fails("normalized_shape")
case("native_layer_norm", randn(3, 4), [4], randn(3), None, 1e-5).fails("weight")

for x, groups in ((randn(2, 6, 3, 3), 3), (channels_last(randn(3, 8, 2, 2)), 2), (noise(1, 4, 100, 100), 1)):
    samples, channels, positions = x.size(0), x.size(1), x[0, 0].numel()
    weight, layout = randn(channels), (samples, channels, positions, groups)
    case("native_group_norm", x, weight, randn(channels), *layout, 1e-5).same_strides()
    _, mean, rstd = aten.native_group_norm(x, None, None, *layout, 1e-5)
    grad = noise(*x.shape) if x.is_contiguous() else torch.randn_like(x)
    case("native_group_norm_backward", grad, x, mean, rstd, weight, *layout, ALL)
case("native_group_norm", randn(2, 6, 3), None, None, 2, 6, 3, 4, 1e-5).fails("group")


def inference(*args):
    """On the CPU the last two results are empty. These are CUDA's."""
    return aten.native_batch_norm(*args)[0], args[3].clone(), (args[4] + args[7]).rsqrt()


def batch_norm(x: torch.Tensor, grad: torch.Tensor, training: bool, mask: list[bool] = ALL) -> None:
    weight, bias, mean, variance = (randn(x.size(1), dtype=x.dtype).abs() + 0.5 for _ in range(4))
    forward = case("native_batch_norm", x, weight, bias, mean, variance, training, 0.1, 1e-5).same_strides()
    forward.dtypes(x.dtype, f32, f32).reference(aten.native_batch_norm if training else inference)
    saved = aten.native_batch_norm(x.float(), None, None, None, None, True, 0.1, 1e-5)[1:] if training else [None] * 2
    backward = case("native_batch_norm_backward", grad, x, weight, mean, variance, *saved, training, 1e-5, mask)
    backward.dtypes(*[x.dtype] * 3)


for training in (True, False):
    batch_norm(randn(3, 5, 7, 7, dtype=f16), randn(3, 5, 7, 7, dtype=f16), training)
    batch_norm(channels_last(randn(2, 8, 3, 3)), channels_last(randn(2, 8, 3, 3)), training)
batch_norm(randn(9, 4), randn(9, 4), True, [False, True, True])
batch_norm(noise(8, 3, 48, 48), noise(8, 3, 48, 48), True)
batch_norm(noise(3, 1, 150, 150), noise(3, 1, 150, 150), True)
batch_norm(*(noise(4, 40, 40, 16, dtype=f16).permute(0, 3, 1, 2) for _ in range(2)), True)
case("native_batch_norm", randn(2, 3, 4) + 30, None, None, None, None, True, 0.1, 1e-5)
case("native_batch_norm", randn(0, 3), None, None, None, None, True, 0.1, 1e-5).fails("input")

for x, weight, eps in ((randn(3, 5, 8), randn(5, 8), 1e-3), (randn(4, 33, dtype=bf16), None, 1e-6)):
    sizes = list(x.shape[1:])
    case("_fused_rms_norm", x, sizes, weight, eps).dtypes(x.dtype, f32)

    def rms_gradients(grad: Any, x: Any, sizes: Any, _: Any, weight: Any, mask: Any, eps: float = eps) -> Any:
        inputs = [tensor.requires_grad_() for tensor in (x, weight) if tensor is not None]
        return (*torch.autograd.grad(torch.rms_norm(x, sizes, weight, eps), inputs, grad), None)[:2]

    saved = aten._fused_rms_norm(x, sizes, weight, eps)[1]
    grad = randn(*x.shape, dtype=x.dtype)
    case("_fused_rms_norm_backward", grad, x, sizes, saved, weight, [True, weight is not None]).reference(rms_gradients)

case("_safe_softmax", awkward[[0, 1, 5]], 1)
case("_safe_softmax", randn(3, 2, dtype=f16), 0, f32).own_precision()
for v, dim in ((randn(3, 2, 4, dtype=bf16), 0), (randn(2, 4, 3), 2), (randn(3), 0)):
    g = randn(*(3 if axis == dim else 1 for axis in range(v.dim())), dtype=v.dtype)
    case("_weight_norm_interface", v, g, dim).dtypes(v.dtype, f32)
    v, g = v.float(), g.float()
    if v.dim() > 1:
        case("_weight_norm_interface_backward", randn(*v.shape), v, g, aten._weight_norm_interface(v, g, dim)[1], dim)

# Layers.
x, each = randn(2, 4, 3), randn(4)
case("layer_norm", x, [3], randn(3), None)
case("batch_norm", x, each, None, each * 2, each.exp(), False, 0.1, 1e-5, False)
case("group_norm", x, 2, each)
case("instance_norm", x, each, None, None, None, True, 0.1, 1e-5, False)
case("rms_norm", x, [3], randn(3), 1e-5)
for op in ("softmax.int", "log_softmax.int"):
    case(op, x, 1)
