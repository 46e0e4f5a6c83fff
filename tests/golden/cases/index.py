"""Indexing, scatters, embeddings, selection and sorting."""

import torch
from calls import aten, b8, bf16, c64, case, f16, f32, f64, i32, i64, inf, nan, noise, randint, randn, tensor, u8


def stable_topk(x, k, dim=-1, largest=True):
    return [result.narrow(dim, 0, k) for result in x.sort(dim=dim, descending=largest, stable=True)]


# Reading: whole rows and single elements.
for dtype in (f16, bf16, f64, i64, b8, c64):
    case("index_select", randn(5, 16, dtype=dtype), 0, randint(0, 5, 7)).slack(0)
    case("gather", randn(3, 5, dtype=dtype), 1, randint(0, 5, 2, 12)).slack(0)
case("index_select", randn(3, 4, 5), -2, randint(0, 4, 6, dtype=i32))
case("index_select", randn(), 0, tensor([0]))
case("index_select", randn(3, 4), 0, tensor([0, 3])).fails()
case("index_select", randn(3, 4), 0, tensor([-1])).fails()
case("index_select", randn(3, 4), 0, tensor([2**32])).fails()
case("index_select", randn(3, 4), 0, tensor([1.0])).fails("index")
case("gather", randn(4, 6, 8), 1, randint(0, 6, 4, 3, 1).expand(4, 3, 8))
case("gather", randn(3, 4), 0, randint(0, 3, 2, 5)).fails("index")
case("embedding", randn(9, 24, dtype=f16), randint(0, 9, 5, 3).T)
case("embedding", randn(0, 4), tensor([0])).fails()
x = randn(3, 4, 5, 2)
case("index.Tensor", x, [None, randint(-4, 4, 2, 1), randint(-5, 5, 3)])
case("index.Tensor", x, [None, randint(-4, 4, 2, 1), None, randint(0, 2, 3, dtype=i32)])
case("index.Tensor", x, [None, randn(4, 5, dtype=b8)])
case("index.Tensor", x, [tensor([True, False, True]), None, tensor([4, -1])])
case("index.Tensor", x, [tensor(1)])
case("index.Tensor", x, [randint(0, 3, 0)])
case("index.Tensor", x, [tensor([-4])]).fails()
case("index.Tensor", x, [tensor([True, False])]).fails("indices")
case("index.Tensor", x, [tensor([0, 1]), tensor([0, 1, 2])]).fails("indices")
case("index.Tensor", randn(3), [tensor([0]), tensor([0])]).fails("indices")

# Writing: of several values for one element the last stays.
for dtype in (f16, bf16, i64, u8, b8, c64):
    case("scatter.src", randn(3, 5, dtype=dtype), 1, randint(0, 5, 2, 9), randn(3, 10, dtype=dtype)).slack(0)
    case("index_put", randn(4, 8, dtype=dtype), [randint(-4, 4, 9)], randn(9, 8, dtype=dtype)).slack(0)
case("scatter_.src", randn(4, 3).T, 0, randint(0, 3, 1, 4), randn(1, 4))
case("scatter.value", randn(3, 4, dtype=b8), 0, randint(0, 3, 5, 4), True)
case("scatter_.value", randn(3, 4), -1, randint(0, 4, 3, 2), 2.5)
case("scatter.src", randn(3), 0, tensor([1, 3]), randn(2)).fails()
case("scatter.src", randn(3), 0, tensor([1, 2]), randn(1)).fails("src")
case("index_put_", randn(3, 4, 2), [None, randn(4, dtype=b8)], tensor(7.0))
case("index_put_", randn(3, 2), [tensor([True, False, True])], randn(2, 2))
case("index_put", randn(3, 2), [tensor([True, False, True])], randn(2), True)
case("index_put", randn(3, 2), [tensor([0, 1])], randn(3)).fails("values")
case("index_put", randn(3, 2), [tensor([0, 1])], randn(2, dtype=f16)).fails("values")

# Adding: by rows, by atomics on the table or on a wide copy, and through scratch memory for a large or complex table.
for dtype in (f16, bf16, f32, f64, i32, i64, u8, b8, c64):
    case("index_add", randn(5, 16, dtype=dtype), 0, randint(0, 5, 40), randn(40, 16, dtype=dtype))
    case("scatter_add", randn(3, 4, dtype=dtype), 1, randint(0, 4, 3, 20), randn(3, 20, dtype=dtype))
case("index_add_", randn(3, 6, 4), 1, tensor([5, 0, 5]), randn(3, 3, 4), alpha=-1.5)
case("index_add_", randn(7, 5, dtype=f16), 1, randint(0, 5, 30), randn(7, 30, dtype=f16), alpha=2)
case("index_add", randn(4), 0, tensor([1, 2]), randn(3)).fails("source")
case("index_add", randn(4, 2), 0, tensor([1, 4]), randn(2, 2)).fails()
case("scatter_add_", randn(5, 6, dtype=f16), 1, randint(0, 6, 5, 1), randn(5, 1, dtype=f16))
case("scatter_add", noise(256, dtype=f16), 0, noise(9001, dtype=i64), noise(9001, dtype=f16))
case("scatter_add", randn(3, 2), 0, tensor([[0, 1], [3, 0]]), randn(2, 2)).fails()
pairs = [randint(0, 3, 20), randint(-2, 2, 20)]
case("index_put_", noise(256, 1100, 2, dtype=f16), pairs, randn(20, 2, dtype=f16), True)
case("_index_put_impl_", randn(3, 4, 5, dtype=c64), [pairs[0], None, pairs[1]], randn(20, 4, dtype=c64), True, True)
case("embedding_dense_backward", randn(2, 9, 24, dtype=f16), randint(0, 6, 1, 9).expand(2, 9), 6, 2, False)
case("embedding_dense_backward", randn(30, 5), randint(0, 6, 30), 8, 1, True)
case("embedding_dense_backward", noise(300, 16, dtype=f16), noise(300, dtype=i64), 3000, -1, False)
case("embedding_dense_backward", noise(9000, 16, dtype=f16), noise(9000, dtype=i64), 256, 7, False)
case("embedding_dense_backward", noise(9000, 2, dtype=f16), noise(9000, dtype=i64), 256, 7, False)
case("embedding_dense_backward", noise(600, 32, dtype=f16), randint(0, 2, 600, dtype=i32), 2, -1, False)
case("embedding_dense_backward", noise(1100, 16, dtype=f16), noise(1100, dtype=b8).int(), 400, -1, False)
case("embedding_dense_backward", randn(0, 3), randint(0, 2, 0), 2, -1, False)
case("embedding_dense_backward", tensor([[True]]), tensor([0]), 2, -1, True).unsupported("grad_output")

# PyTorch's other results differ between its devices, and for a maximum with no empty bag they do not.
weight, indices, offsets = randn(7, 24), randint(0, 7, 60), tensor([0, 3, 3, 50])
for mode in range(3):
    case("_embedding_bag", weight, indices, offsets, False, mode, False, None, False, 2).ignore(1, 2, 3)
case("_embedding_bag", weight[:, :5], indices, tensor([0, 3, 50]), False, 2)
scales = randn(60, dtype=f16)
case("_embedding_bag", weight.half(), indices, tensor([0, 9, 60]), False, 0, False, scales, True).ignore(1, 2, 3)
case("_embedding_bag", weight, indices, offsets, False, 1, False, randn(60)).fails()
case("_embedding_bag", weight, indices, tensor([1, 5])).fails()
case("_embedding_bag", weight, tensor([7]), tensor([0])).fails()
bags = aten._embedding_bag(weight, indices, offsets, False, 1)[1]
for dtype, known in ((f32, bags), (f16, bags[:0])):
    operands = (randn(4, 24, dtype=dtype), weight.to(dtype), indices, offsets, known)
    case("_embedding_bag_per_sample_weights_backward", *operands, 0, 2)

special = tensor([0.0, nan, -inf, 1e-7, -0.0, inf, -1e-7, 6e-5, -nan, 3.0, 7e-5, -3.0, 65504.0])
for dtype in (f16, bf16, f32, f64):
    case("sort.stable", special.to(dtype), stable=True, descending=dtype == f16).own_precision().slack(0)
for dtype in (i32, i64, u8, b8):
    case("sort", randn(9, 3, dtype=dtype), 0).reference(lambda x, dim: x.sort(dim=dim, stable=True))
case("sort", noise(2500), 0, True).reference(lambda x, dim, down: x.sort(dim=dim, descending=down, stable=True))
case("topk", randn(2, 7, 3), 4, 1, False)
case("topk", randn(), 1)
case("topk", randn(3, 4), 0)
case("topk", randn(3, 4), 5).fails("k")
case("topk", noise(2, 2200, dtype=f16), 5).reference(stable_topk)
case("topk", noise(2, 9001, dtype=f16), 300).reference(stable_topk)
case("topk", noise(8200, dtype=i64), 70, 0, False).reference(stable_topk)
case("nonzero", tensor([[0.0, nan], [-0.0, 2.0]]).T)
case("nonzero", noise(3, 1500, dtype=b8))
case("nonzero", torch.zeros(4))
case("nonzero", tensor(1))


def to_the_end(weight, indices, offsets, by_frequency, mode, *_):
    """As CUDA, which reads no last offset. The CPU ends a sum there, but counts on to the end for a mean."""
    return aten._embedding_bag(weight, indices, offsets[:-1], by_frequency, mode)


for mode in range(3):
    short = (weight, indices[:9], tensor([0, 2, 5]), False, mode, False, None, True)
    case("_embedding_bag", *short).reference(to_the_end).ignore(1, 2, 3)

# Ranks. Only a stable sort says which of equal elements is meant.
gaps = tensor([[3, nan, 1, nan], [2, 5, -inf, 4], [nan, nan, nan, nan]])
for op in ("median", "nanmedian"):
    case(op, gaps)
    case(op, randn(0))
    case(f"{op}.dim", gaps[:2], 1)
    case(f"{op}.dim", randn(4, 3, dtype=f16), 0, True)
case("nanmedian.dim", gaps, 1).ignore(1)
case("median", randn(3, 4, dtype=i64))
case("median.dim", randn(), 0)
case("median.dim", randn(2, 0), 1).fails("input")
case("kthvalue", randn(3, 7), 5)
case("kthvalue", gaps[:2], 2, 1, True)
case("kthvalue", randn(3), 4).fails("k")

# Scatters that reduce.
for reduce in ("sum", "mean", "prod", "amax", "amin"):
    case("scatter_reduce.two", randn(3, 4), 1, randint(0, 3, 2, 7), randn(3, 8), reduce, include_self=False)
    case("scatter_reduce.two", randn(4, dtype=i64), 0, randint(0, 4, 6), randn(6, dtype=i64), reduce)
for reduce in ("amax", "amin"):
    case("scatter_reduce.two", randn(2), 0, tensor([0, 0, 0, 1]), tensor([1, nan, 2, inf]), reduce, include_self=False)
case("scatter_reduce.two", randn(2, dtype=f16), 0, tensor([0, 0, 0]), tensor([300, 300, 1e-3], f16), "prod")
case("scatter_reduce.two", randn(2), 0, tensor([2]), randn(1), "amax").fails()
case("scatter_reduce.two", randn(2), 0, tensor([0]), randn(1), "median").fails("reduce")
case("index_reduce", randn(2, 4), 1, tensor([3, 0, 3]), randn(2, 3), "prod")
case("index_reduce", randn(4, 2), 0, tensor([3, 0, 3], i32), randn(3, 2), "amin", include_self=False)
case("index_reduce", randn(4, 2), 0, tensor([3, 0]), randn(3, 2), "mean").fails("source")
case("put_", randn(3, 4).T, tensor([[1, -1], [5, 2]]), randn(4))
case("put_", randn(3, 4), tensor([1, 1, 7]), randn(3), True)
case("put_", randn(3), tensor([3]), randn(1)).fails()
case("put_", randn(3), tensor([0]), randn(2)).fails("source")
case("embedding_renorm_", randn(5, 4), tensor([[0, 3], [3, -1]]), 1.5, 2.0)
case("embedding_renorm_", randn(5, 4, dtype=f16), tensor([1, 2], i32), 2.0, 1.0)

# Runs.
case("unique_consecutive", randint(0, 2, 3, 4), True, True)
case("unique_consecutive", tensor([nan, nan, 1, 1]))
case("unique_consecutive", randn(0), True, True)
case("unique_consecutive", randint(0, 2, 2, 9), True, True, 1)
case("unique_dim", randint(0, 2, 9, 3), 0, True, True, True)
case("unique_dim", randint(0, 2, 2, 7, 1).float(), -2, True, True, True)
case("unique_dim", randn(2, 0), 0).fails("input")
case("scatter.reduce", randn(3), 0, tensor([2, 0, 2]), randn(3), reduce="multiply")
case("scatter.value_reduce", randn(3), 0, tensor([2, 0, 2]), 1.5, reduce="add")

# Searches.
rows = randn(2, 3, 9).sort().values
for right in (False, True):
    case("searchsorted.Tensor", rows, torch.cat([rows[..., ::4], randn(2, 3, 2)], -1), right=right).own_precision()
    case("bucketize.Tensor", tensor([[nan, -inf], [inf, 2]]), tensor([1, 2, 2, 5]), right=right, out_int32=True)
case("searchsorted.Tensor", tensor([3, 1, 2]), tensor([2, 0]), side="right", sorter=tensor([1, 2, 0]))
case("searchsorted.Scalar", rows[0, 0], 0.25)
case("searchsorted.Tensor", rows, randn(3, 3)).fails("input")
case("bucketize.Tensor", randn(3), randn(0))
for size in (0, 1, 5, 40):
    for invert in (False, True):
        case("isin.Tensor_Tensor", randint(0, 12, 2, 9), randint(0, 24, size, dtype=i32), invert=invert)
case("isin.Tensor_Tensor", tensor([nan, inf, 3, 0.5]), torch.cat([tensor([nan] * 20), tensor([inf, 3])]))
case("isin.Scalar_Tensor", 3, tensor([1, 3]))

# Counts.
case("bincount", randint(0, 9, 30, dtype=u8), None, 12)
case("bincount", randint(0, 4, 9), randn(9))
case("bincount", tensor([1, -1])).fails("input")
case("histc", tensor([0.0, 0.5, 1, 2.5, 3, 4, -1, nan]), 3, 0, 3)
case("histc", randn(30), 5).own_precision()
case("histc", randn(3), 2, 3, 1).fails("max")
case("repeat_interleave.Tensor", tensor([2, 0, 3], i32), output_size=5)
case("repeat_interleave.Tensor", tensor([2, -1])).fails("repeats")
case("_unique2", randint(0, 5, 3, 4), True, True, True)
case("_unique", tensor([2.0, -1, 2]), True, True)

# Masks and whole slices.
case("masked_select", randn(3, 4), randn(4, dtype=b8))
case("masked_scatter_", randn(3, 4, dtype=f16).T, randn(3, dtype=b8), randn(2, 6, dtype=f16))
case("masked_scatter_", randn(2), tensor([True, True]), randn(1)).fails("source")
for ending in ("", "_"):
    case(f"index_copy{ending}", randn(2, 5, 3, dtype=bf16), 1, tensor([4, 0]), randn(2, 2, 3, dtype=bf16))
    case(f"index_fill{ending}.int_Scalar", randn(3, 5), 1, tensor([-1, 1, 1]), 7)
case("index_copy_", randn(2, 5), 1, tensor([3]), randn(2, 1))
case("index_copy", randn(3), 0, tensor([-1]), randn(1)).fails()
case("index_fill.int_Tensor", tensor(1), 0, tensor(0), tensor(2.5)).own_precision()
case("one_hot", tensor([[2, 0], [1, 2]]))
case("argsort", randn(2, 5), 1, True)
case("argsort.stable", randint(0, 3, 9), stable=True, dim=0, descending=False)

indices, offsets = tensor([1, 2, 4, 2, 0, 3, 1]), tensor([0, 3, 3, 5])
for mode, scales in ((0, None), (0, randn(7)), (1, None), (2, None)):
    _, *kept = aten._embedding_bag(randn(5, 3).requires_grad_(), indices, offsets, False, mode, False, scales, False, 2)
    if mode == 2:
        # The CPU leaves an empty bag's rows at 0.
        kept[2][1] = -1
    case("_embedding_bag_backward", randn(4, 3), indices, offsets, *kept, 5, False, mode, False, scales, 2)
