"""`torch.autocast`, by CUDA's lists: products in the chosen 16-bit dtype, and what needs range or accuracy in f32."""

import torch

from .._tilewright import _Autocast
from ._table import has_kernel, overload

_NARROW = """addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv1d.padding conv2d.padding
    conv3d.padding conv_tbc conv_transpose1d conv_transpose2d.input conv_transpose3d.input convolution einsum gru_cell
    linalg_multi_dot linalg_vecdot linear lstm_cell matmul mm mv prelu rnn_relu_cell rnn_tanh_cell
    scaled_dot_product_attention _convolution _convolution.deprecated _scaled_dot_product_flash_attention
    _thnn_fused_gru_cell _thnn_fused_lstm_cell"""
_WIDE = """acos asin binary_cross_entropy binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss
    cosine_similarity cross_entropy_loss cumprod cumsum dist erfinv exp expm1 frobenius_norm.dim group_norm
    hinge_embedding_loss huber_loss kl_div l1_loss layer_norm linalg_matrix_norm linalg_matrix_norm.str_ord
    linalg_vector_norm log log10 log1p log2 log_softmax.int logsumexp margin_ranking_loss mse_loss multi_margin_loss
    multilabel_margin_loss native_layer_norm nll_loss nll_loss2d norm.Scalar norm.ScalarOpt_dim nuclear_norm
    nuclear_norm.dim pdist poisson_nll_loss pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor prod prod.dim_int reciprocal
    renorm rsqrt sinh smooth_l1_loss soft_margin_loss softmax.int softplus sum sum.dim_IntList tan triplet_margin_loss
    upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d _upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d"""
#: CUDA has these only in a newer PyTorch.
_LATER_WIDE = "linalg_matrix_sqrth rms_norm"
_WIDEST = "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot"

_KEY = torch._C.DispatchKey.AutocastPrivateUse1  # type: ignore[attr-defined]
_operators, _all_others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")

_all_others.fallback(torch.library.fallthrough_kernel, _KEY.name)
for _names, _policy in ((_NARROW, "narrow"), (_WIDE, "wide"), (_LATER_WIDE, "wide"), (_WIDEST, "widest")):
    for _op in filter(None, (overload(f"aten.{name}") for name in _names.split())):
        if _names is not _LATER_WIDE or has_kernel(_op, "AutocastCUDA"):
            _operators.impl(_op, _Autocast(_op._op, _policy, _KEY), _KEY.name)
