"""Importing this adds the operators to `torch.ops.my_ops`."""

from typing import Any

import torch
from torch import Tensor
from torch.library import register_autograd, register_fake

import tilewright.torch

from . import _native

tilewright.torch.define_operators(_native.answer)
ops = torch.ops.my_ops


# For `torch.compile`: an empty tensor with the sizes, strides and dtype of each result.
register_fake(ops.squareplus.default, lambda input, b=4: torch.empty_like(input))
register_fake(ops.squareplus_backward.default, lambda grad, input, b: grad * input)
register_fake(ops.discounted_sum.default, lambda input, decay, reverse=False: input.new_empty(input.shape))
register_fake(ops.token_counts.default, lambda tokens, vocabulary: tokens.new_empty(vocabulary, dtype=torch.int32))


# For autograd: what to keep of a call, and the gradient of each argument.
def _keep_input(ctx: Any, inputs: tuple[Tensor, float], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])
    ctx.b = inputs[1]


def _squareplus_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    return ops.squareplus_backward(grad, *ctx.saved_tensors, ctx.b), None


def _keep_settings(ctx: Any, inputs: tuple[Tensor, float, bool], output: Tensor) -> None:
    _, ctx.decay, ctx.reverse = inputs


def _discounted_sum_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
    return ops.discounted_sum(grad, ctx.decay, not ctx.reverse), None, None


register_autograd(ops.squareplus.default, _squareplus_gradient, setup_context=_keep_input)
register_autograd(ops.discounted_sum.default, _discounted_sum_gradient, setup_context=_keep_settings)
