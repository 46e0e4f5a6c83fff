"""Views, which must have PyTorch's strides and share their argument's storage."""

import torch
from calls import aten, case, f32, randint, randn

x = randn(2, 1, 6, 4)
for op in ("view", "_unsafe_view", "reshape"):
    case(op, x, [4, -1, 2])
    case(op, x.transpose(0, 3), [2, 2, 3, 2, 2])
    case(op, randn(0, 3), [3, 0, 1])
    case(op, x, [5, -1]).fails()
    case(op, x, [-1, -1]).fails()
    case(op, randn(0, 3), [0, -1]).fails()
case("view", x.mT, [-1]).fails("size")
case("reshape", x.mT, [-1])
case("expand", x, [3, -1, 5, 6, -1])
case("expand", x, [-1, 2, 1, 6, 4]).fails("size")
case("expand", x, [3, 1, 6, 4]).fails("size")
for op in ("as_strided", "as_strided_"):
    case(op, x, [4, 3], [2, 9], 5).fixed_layout()
    case(op, x[1], [3], [2]).fixed_layout()
case("as_strided", x, [7, 7], [7, 1]).fails("size").fixed_layout()
case("as_strided", x, [2], [-1], 3).fails("stride")

for op in ("unsqueeze", "unsqueeze_"):
    case(op, x, -2)
    case(op, randn(), 0)
    case(op, x, 5).fails("dim")
case("squeeze", x[:1])
case("squeeze.dim", x[:1], 1)
case("squeeze.dim", randn(), -1)
case("squeeze.dims", x[:1], [0, 2])
case("squeeze.dims", x, [1, -3]).fails("dim")
case("permute", x, [2, -1, 0, 1])
case("permute", x, [0, 1]).fails("dims")
case("transpose.int", x, -1, 0)
case("transpose.int", randn(), -1, 0)
case("t", x[1, 0])
case("t", x).fails("input")

case("slice.Tensor", x, 2, -5, 2**63 - 1, 2)
case("slice.Tensor", x, -1, None, -1)
case("slice.Tensor", x, 2, 4, 1)
case("slice.Tensor", x, 2, 0, 4, 0).fails("step")
case("select.int", x, 2, -2)
case("select.int", x, 2, 6).fails("index")
case("select.int", randn(), 0, 0).fails("dim")
case("unbind.int", x, -1)
case("unbind.int", randn(0, 2))
case("split.Tensor", x, 4, 2)
case("split.Tensor", randn(0, 2), 0)
case("split.Tensor", x, 0).fails("split_size")
case("split_with_sizes", x, [1, 0, 5], -2)
case("split_with_sizes", x, [1, 4], -2).fails("split_sizes")


def sparse(*args):
    op = "_sparse_coo_tensor_with_dims_and_tensors"
    made = case(op, *args, dtype=f32, layout=torch.sparse_coo)
    return made.reference(lambda *args, **kwargs: getattr(aten, op)(*args, device="cpu", **kwargs))


sparse(2, 1, [4, 4, 3], randint(0, 4, 2, 5), randn(5, 3))
sparse(1, 1, [4, 3], randint(0, 4, 2, 5), randn(5, 3)).fails("indices")
sparse(1, 1, [4, 3], randint(0, 4, 1, 5), randn(5, 2)).fails("values")
sparse(1, 1, [4], randint(0, 4, 1, 5), randn(5, 2)).fails("size")

# Views that are made of others.
x = randn(2, 3, 4)
case("detach", x)
case("flatten.using_ints", x, 1)
for op in ("view_as", "reshape_as"):
    case(op, x, randn(6, 4))
case("expand_as", x[:1], x)
case("unflatten.int", x, -1, [2, -1])
case("numpy_T", x[0])
case("mT", x)
case("movedim.intlist", x, [0, 2], [1, 0])
case("narrow", x, 2, -3, 2)
case("unfold", x, 2, 3, 1)
case("diagonal", x, 1, 1, 2)
case("chunk", x, 2, 1)
case("split.sizes", x, [1, 3], 2)
case("tensor_split.sections", x, 3, 2)
case("broadcast_tensors", [x[0], x[:, :1]])
case("meshgrid.indexing", [x[0, 0], x[0, :, 0]], indexing="xy")
case("prim.ListUnpack.tensors", [x, x[0]]).reference(list)
