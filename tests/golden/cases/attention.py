"""The fused kernels of attention. `tests/suite/attention.rs` has their masks, tilings and dropout."""

from typing import Any

import torch
from calls import b8, case, f16, f32, randn, tensor
from torch.nn import functional


def forward(query: Any, key: Any, value: Any, mask: Any, dropout: float, _: Any, is_causal: bool, scale: Any) -> Any:
    out = functional.scaled_dot_product_attention(
        query, key, value, mask, dropout, is_causal, scale=scale, enable_gqa=query.dim() > 2
    )
    each_head = key.repeat_interleave(query.size(-3) // key.size(-3), -3) if query.dim() > 2 else key
    scores = query @ each_head.mT * (scale or query.size(-1) ** -0.5)
    seen = torch.ones_like(scores, dtype=b8).tril() if is_causal else mask
    return out, (scores if seen is None else scores.where(seen, -torch.inf)).logsumexp(-1)


def backward(grad: Any, _out: Any, _log_sums: Any, *args: Any) -> Any:
    factors = [factor.detach().requires_grad_() for factor in args[:3]]
    wanted = [factor for factor, is_wanted in zip(factors, args[-1], strict=False) if is_wanted]
    return torch.autograd.grad(forward(*factors, *args[3:-1])[0], wanted, grad)


def both(query: Any, key: Any, value: Any, mask: Any, is_causal: bool, scale: Any, wanted: list[bool]) -> None:
    args = query, key, value, mask, 0.0, None, is_causal, scale
    case("tilewright.attention.default", *args).reference(forward).dtypes(query.dtype, f32)
    out, log_sums = forward(query.float(), key.float(), value.float(), *args[3:])
    saved = randn(*out.shape, dtype=query.dtype), out.to(query.dtype), log_sums
    case("tilewright.attention_backward.default", *saved, *args, [*wanted, False]).reference(backward)


both(randn(2, 9, 4, 8).transpose(1, 2), randn(2, 2, 11, 8), randn(2, 2, 11, 5), None, True, None, [True] * 3)
both(*(randn(7, 8, dtype=f16) for _ in range(3)), tensor([True, False] * 3 + [True]), False, 0.3, [False, False, True])

for name, factors, mask in (
    ("key", (randn(2, 3, 4), randn(2, 3, 5), randn(2, 3, 4)), None),
    ("value", (randn(2, 3, 4), randn(2, 3, 4), randn(2, 3, 4, dtype=f16)), None),
    ("attn_mask", (randn(2, 3, 4),) * 3, randn(2, 2, dtype=b8)),
):
    case("tilewright.attention.default", *factors, mask, 0.0, None, False, None).reference(forward).fails(name)
case("tilewright.attention.default", *(randn(1, 257),) * 3, None, 0.0, None, False, None).unsupported("key")

for kept in ([[1, 1, 0], [1, 1, 1]], [[1, 0, 1], [0, 0, 0]]):
    case("tilewright.padding.default", randn(2, 3, 4), tensor(kept, b8)).reference(
        lambda _, mask: (~mask).cumsum(1) > 0
    )
    case("_nested_tensor_from_mask_left_aligned", randn(2, 3, 4), tensor(kept, b8))
case("_nested_tensor_from_mask_left_aligned", randn(2, 3, 4), randn(2, 4, dtype=b8)).fails("mask")
case("_nested_tensor_from_mask_left_aligned", randn(2, 3), randn(2, 3, dtype=b8)).fails("t")
