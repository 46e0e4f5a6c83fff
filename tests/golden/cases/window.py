"""Pooling, resampling, patches and the grid sampler."""

import torch
from calls import aten, b8, bf16, c64, case, channels_last, f16, f32, f64, i32, i64, inf, nan, noise, randn, tensor, u8


def average(x, size, stride=(), padding=(0, 0), ceil=False, with_padding=True, divisor=None):
    settings = [list(size), list(stride), list(padding), ceil, with_padding, divisor]
    case("avg_pool2d", x, *settings).same_strides()
    pooled = aten.avg_pool2d(x.float(), *settings)
    case("avg_pool2d_backward", noise(*pooled.shape, dtype=x.dtype), x, *settings)


average(noise(2, 3, 8, 16, dtype=f16), (2, 2))
average(noise(1, 4, 7, 8, dtype=f16)[:, 1:3], (3, 3), (1, 1), (1, 1), with_padding=False)
average(noise(3, 6, 8), (3, 3), (2, 2), (1, 1), ceil=True)
average(noise(1, 2, 5, 7, dtype=bf16), (1, 1), (2, 2), ceil=True)
average(channels_last(noise(2, 5, 6, 7, dtype=f64)), (2, 3), (3, 1), (1, 0), divisor=-5)
average(noise(1, 2, 23, 30), (2, 3), (10, 9), (0, 1))
average(noise(2, 2, 12, 16), (9, 7), (1, 2), (4, 3), ceil=True, with_padding=False)
average(noise(1, 2, 40, 50, dtype=f16), (40, 50))
average(noise(0, 2, 4, 4), (2, 2))
case("avg_pool2d", randn(1, 4, 4), [2], [1], [2]).fails("padding")
case("avg_pool2d", randn(1, 4, 4), [5]).fails("kernel_size")
case("avg_pool2d", randn(1, 4, 4), [2], [0]).fails("stride")
case("avg_pool2d", randn(1, 4, 4), [2], divisor_override=0).fails("divisor_override")
case("avg_pool2d", randn(4, 4), [2]).fails("input")
case("avg_pool2d", randn(1, 4, 4, dtype=i32), [2]).unsupported("input")
for with_padding, divisor in [(True, None), (False, None), (True, -2)]:
    case("avg_pool2d", randn(1, 2, 6, 7, dtype=i64) * 2**40 + 1, [3], [2], [1], True, with_padding, divisor)
case("avg_pool2d_backward", randn(1, 2, 3), randn(1, 4, 4), [2], [2], [0], False, True, None).fails("grad_output")

for sizes, pooled in [
    ((2, 2, 7, 7), (7, 7)),
    ((2, 8, 12), (4, 4)),
    ((1, 3, 10, 9), (4, 13)),
    ((2, 3, 30, 41), (1, 2)),
    ((1, 1, 2, 3), (20, 17)),
    ((1, 1, 1, 70001), (1, 65537)),
]:
    case("_adaptive_avg_pool2d", noise(*sizes, dtype=f16), list(pooled))
    case("_adaptive_avg_pool2d_backward", noise(*sizes[:-2], *pooled), noise(*sizes))
case("_adaptive_avg_pool2d", randn(1, 3, 3), [0, 2])
case("_adaptive_avg_pool2d", randn(1, 3, 3), [-1, 2]).fails("output_size")


def maximum(x, size, stride=(), padding=(0, 0), dilation=(1, 1), ceil=False):
    settings = [list(size), list(stride), list(padding), list(dilation), ceil]
    case("max_pool2d_with_indices", x, *settings).slack(0).same_strides()
    if x.is_floating_point():
        indices = aten.max_pool2d_with_indices(x.float(), *settings)[1]
        case("max_pool2d_with_indices_backward", noise(*indices.shape, dtype=x.dtype), x, *settings, indices)


maximum(noise(2, 2, 8, 16, dtype=f16), (2, 2))
maximum(noise(1, 2, 12, 16, dtype=f16), (3, 3), (2, 2), (1, 1))
maximum(channels_last(randn(2, 3, 7, 9).round()), (3, 2), (2, 3), ceil=True)
maximum(randn(2, 9, 8, dtype=f64).round(), (3, 3), (1, 2), (1, 1), (2, 3))
maximum(randn(1, 1, 12, 16).round(), (13, 13), (1, 1), (6, 6))
maximum(noise(1, 2, 31, 33), (7, 8), (9, 2), (2, 3), (2, 2))
maximum(randn(1, 5, 5, dtype=i32), (3, 3), (1, 1), (1, 1))
for size in (3, 7):
    maximum(torch.full((1, 5, 6), -inf), (size, size), (2, 2), (1, 1), (1, 1), True)
    maximum(
        randn(1, 8, 8).index_put_((tensor(0), tensor([1, 2, 6]), tensor([2, 1, 6])), tensor(nan)), (size, size), (1, 1)
    )
maximum(torch.full((1, 7, 7), -inf), (3, 3), (1, 1), (1, 1), (2, 3))
case("max_pool2d_with_indices", randn(1, 4, 4), [2], [1], [0], [0]).fails("dilation")
case(
    "max_pool2d_with_indices_backward",
    randn(1, 2, 2),
    randn(1, 4, 4),
    [2],
    [2],
    [0],
    [1],
    False,
    randn(1, 2, 1, dtype=i64),
).fails("indices")


def resize(name, x, size, factors, *corners):
    """By the `.vec` names. PyTorch no longer has those of the gradients."""
    case(f"{name}.vec", x, size, *corners, factors).same_strides()
    resized = getattr(aten, name).vec(x.float(), size, *corners, factors)
    if x.is_floating_point():
        backward = getattr(aten, f"{name}_backward")
        case(
            f"{name}_backward.vec", noise(*resized.shape, dtype=x.dtype), size, list(x.shape), *corners, factors
        ).reference(lambda g, *_: backward(g, g.shape[2:], x.shape, *corners, *(factors or [])))


resize("upsample_nearest2d", noise(2, 3, 4, 8, dtype=f16), None, [2.0, 2.0])
resize("upsample_nearest2d", noise(1, 2, 3, 3, dtype=f16), None, [8.0, 16.0])
resize("upsample_nearest2d", noise(1, 2, 7, 9), [11, 4], None)
resize("upsample_nearest2d", channels_last(noise(1, 3, 5, 5, dtype=u8)), None, [1.7, 3.0])
resize("upsample_nearest2d", noise(1, 2, 2, 3), [31, 25], None)
for name in ("upsample_bilinear2d", "upsample_bicubic2d"):
    for corners in (False, True):
        resize(name, noise(1, 3, 5, 8, dtype=f16), None, [2.0, 2.0], corners)
        resize(name, channels_last(noise(2, 3, 9, 7, dtype=f64)), None, [0.6, 1.7], corners)
        resize(name, noise(1, 2, 1, 9), [5, 1], None, corners)
        resize(name, noise(1, 1, 3, 2), [19, 23], None, corners)
    resize(name, noise(1, 1, 3, 4), [3, 4], None, False)
    case(name, noise(1, 2, 4, 5), [9, 6], False, 1.5, None)
    case(f"{name}_backward", noise(1, 2, 9, 6), [9, 6], [1, 2, 4, 5], False, 2.0, None)
resize("upsample_bilinear2d", noise(2, 33, 24, 24, dtype=f16), [49, 47], None, False)
case("upsample_nearest2d", noise(1, 2, 4, 5), [13, 6], 1.5, None)
case("upsample_nearest2d_backward", noise(1, 2, 13, 6), [13, 6], [1, 2, 4, 5], 1.5, None)
case(
    "upsample_bilinear2d_backward",
    torch.where(torch.arange(49) == 16, inf, 1.0).view(1, 1, 7, 7),
    [7, 7],
    [1, 1, 5, 5],
    False,
)
case("upsample_nearest2d.vec", randn(1, 1, 2, 2), [4, 4], [2.0, 2.0]).fails("output_size")
case("upsample_nearest2d.vec", randn(1, 1, 2, 2), None, [0.1, 2.0]).fails("scale_factors")
case("upsample_bilinear2d", randn(1, 2, 2), [4, 4], False).fails("input")
case("upsample_nearest2d_backward", randn(1, 1, 4, 4), [4, 4], [1, 2, 2, 2]).fails("input_size")


def patches(x, *settings):
    settings = [list(pair) for pair in settings]
    case("im2col", x, *settings).slack(0)
    columns = noise(*aten.im2col(x.to(c64), *settings).mT.shape, dtype=x.dtype).mT
    case("col2im", columns, list(x.shape[-2:]), *settings)


patches(noise(2, 2, 8, 8, dtype=f16), (3, 3), (1, 1), (1, 1), (2, 2))
patches(noise(2, 7, 9), (2, 3), (3, 2), (2, 0), (1, 2))
patches(channels_last(noise(1, 2, 9, 22)), (8, 7), (1, 2), (0, 1), (1, 9))
patches(randn(1, 1, 4, 4, dtype=c64), (2, 2), (1, 1), (0, 0), (1, 1))
patches(noise(1, 1, 4, 4, dtype=b8), (2, 2), (1, 1), (0, 0), (1, 1))
case("col2im_backward", noise(1, 2, 4, 4), [2, 2], [1, 1], [0, 0], [2, 2]).reference(aten.im2col)
case("im2col_backward", noise(1, 8, 4), [4, 4], [2, 2], [1, 1], [0, 0], [2, 2]).reference(aten.col2im)
case("col2im", randn(1, 8, 5), [4, 4], [2, 2], [1, 1], [0, 0], [2, 2]).fails("input")
case("im2col", randn(1, 1, 2, 2), [2, 2], [2, 2], [0, 0], [1, 1]).fails("kernel_size")

for sizes, dim, size, step, dtype in [
    ((2, 20, 12), 1, 12, 8, f16),
    ((3, 17), -1, 3, 2, f32),
    ((50, 2, 3), 0, 4, 11, i64),
    ((2, 120), 1, 50, 1, f32),
    ((2, 3), 0, 0, 1, f32),
]:
    case(
        "unfold_backward",
        noise(*torch.empty(sizes).unfold(dim, size, step).shape, dtype=dtype),
        list(sizes),
        dim,
        size,
        step,
    )
case("unfold_backward", randn(1), [], 0, 1, 1).reference(lambda g, *_: g[0].clone())
case("unfold_backward", randn(1, 3, 4), [2, 8], 1, 4, 2)
case("unfold_backward", randn(2, 2), [4], 0, 2, 0).fails("step")

for interpolation in range(3):
    for padding in range(3):
        for corners in (False, True):
            x, grid = noise(2, 2, 4, 5), randn(2, 3, 4, 2) * 1.5
            case("grid_sampler_2d", x, grid, interpolation, padding, corners)
            case("grid_sampler_2d_backward", noise(2, 2, 3, 4), x, grid, interpolation, padding, corners, [True, True])
x, grid = noise(1, 11, 1, 6, dtype=f16), randn(1, 2, 3, 2, dtype=f16)
case("grid_sampler_2d", x, grid, 0, 2, True)
case("grid_sampler_2d_backward", noise(1, 11, 2, 3, dtype=f16), x, grid, 0, 0, False, [True, False]).ignore(1)
case("grid_sampler_2d", x, grid[..., :1], 0, 0, True).fails("grid")

# Only pooling takes a list of one for a pair. A number that is in no list always stands for both.
x = randn(1, 2, 4, 4)
case("im2col", x, 2, 1, 0, 2)
case("im2col", x, [2], [1, 1], [0, 0], [2, 2]).fails("kernel_size")
case("col2im", randn(1, 8, 4), [4], [2, 2], [1, 1], [0, 0], [2, 2]).fails("output_size")
case("_adaptive_avg_pool2d", x, [2]).fails("output_size")
case("upsample_bilinear2d", x, [5], False).fails("output_size")
case("upsample_nearest2d.vec", x, [5], None).fails("output_size")
case("avg_pool2d", x[:, :0], [2]).fails("input")
case("max_pool2d_with_indices", x[0, :0], [2]).fails("input")
case("upsample_bicubic2d", x[:, :0], [5, 5], False).fails("input")
case("im2col", x[:, :0], [2, 2], [1, 1], [0, 0], [2, 2]).fails("input")
case("col2im", randn(1, 0, 4), [4, 4], [2, 2], [1, 1], [0, 0], [2, 2]).fails("input")
case("_adaptive_avg_pool2d_backward", x[:, :0], x[:, :0]).fails("grad_output")
# At the first row and column an infinity next to the edge has the weight 0.
x[0, 0, 1, 1] = inf
case("upsample_bilinear2d", x, [8, 8], False)

for op in ("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"):
    case(op, randn(2, 2, 11, 4), [3, 7], False)
    case(op, channels_last(randn(1, 3, 9, 8, dtype=f16)), [4, 3], True).same_strides()
    case(op, randn(1, 1, 7, 5, dtype=f64), [4, 8], False, 0.6, 1.7)
    case(f"{op}_backward", randn(2, 2, 3, 7), [3, 7], [2, 2, 11, 4], False)
    case(f"{op}_backward", randn(1, 1, 1, 3), [1, 3], [1, 1, 4, 9], True)
case("_upsample_bilinear2d_aa", randn(1, 1, 2, 2), [0, 1], False).fails("output_size")

volumes, points = randn(2, 3, 3, 4, 2), randn(2, 2, 1, 3, 3)
for modes in ((0, 0, False), (0, 2, True), (1, 1, False)):
    case("grid_sampler_3d", volumes, points, *modes)
    case("grid_sampler_3d_backward", randn(2, 3, 2, 1, 3), volumes, points, *modes, [True, True])
case("grid_sampler_3d", volumes, points, 2, 0, False).fails("interpolation_mode")
case("grid_sampler_3d", volumes, points[..., :2], 0, 0, False).fails("grid")

# Volumes.
volumes = randn(2, 2, 4, 5, 6)
for x, settings in (
    (volumes, ([2, 3, 2], [], [1, 1, 0], True, False, None)),
    (volumes[0], ([3], [2], [1], False, True, 5)),
):
    case("avg_pool3d", x, *settings)
    case("avg_pool3d_backward", noise(*aten.avg_pool3d(x, *settings).shape), x, *settings)
case("avg_pool3d", randn(0, 1, 2, 2, 2), [2])
case("_adaptive_avg_pool3d", volumes.half(), [3, 2, 7])
case("_adaptive_avg_pool3d_backward", randn(2, 2, 3, 2, 7), volumes)
for x, settings in (
    (channels_last(volumes), ([2, 3, 2], [1, 2, 2], [1, 1, 0], [2, 1, 2], True)),
    (volumes[0].round().where(volumes[0] < 2, nan), ([2], [], [0], [1], False)),
):
    case("max_pool3d_with_indices", x, *settings).same_strides()
    values, indices = aten.max_pool3d_with_indices(x, *settings)
    case("max_pool3d_with_indices_backward", noise(*values.shape), x, *settings, indices)
case("max_pool3d_with_indices", volumes, [2], [], [2]).fails("padding")
for x, size in ((volumes[0], [3, 4]), (volumes[0, 0].half(), [7, 1]), (volumes, [3, 2, 4])):
    op = f"adaptive_max_pool{len(size)}d"
    case(op, x, size)
    values, indices = getattr(aten, op)(x, size)
    case(f"{op}_backward", noise(*values.shape, dtype=x.dtype), x, indices)
case("max_unpool2d", *aten.max_pool2d_with_indices(volumes[0], [2]), [5, 6])
case("max_unpool3d", *aten.max_pool3d_with_indices(volumes, [2]), [4, 5, 6], [2] * 3, [0] * 3)

# Layers.
case("max_pool2d", volumes[0], [2])
for op in ("max_pool1d", "avg_pool1d", "adaptive_avg_pool1d"):
    case(op, volumes[0, 0], [4])
case("upsample_nearest1d.vec", volumes[0, 0], [7], None)
case("upsample_linear1d.vec", volumes[0, 0], None, False, [1.5])
