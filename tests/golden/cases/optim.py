"""Optimizers' steps, the norms of lists, and a gradient scaler."""

from typing import Any

import torch
from calls import aten, bf16, case, channels_last, f16, f32, i32, inf, nan, noise, randn, tensor

SIZES = [(3, 4), (7,), (), (2, 8), (0,), (1030,)]


def each(dtype: torch.dtype = f32) -> list[torch.Tensor]:
    return [randn(*sizes, dtype=dtype) for sizes in SIZES]


def step(name: str, *lists: Any, **options: Any) -> None:
    """PyTorch's result is None. It keeps the counts and the scaler's tensors in f32."""

    def run(*lists: Any, **options: Any) -> list[Any]:
        counts = [[count.float() for count in counts] for counts in lists[5:]]
        scaler = {name: options[name].float() for name in ("grad_scale", "found_inf") if name in options}
        getattr(aten, name)(*lists[:5], *counts, **options | scaler)
        return []

    case(name, *lists, **options).reference(run)


def adam(name: str, dtype: torch.dtype = f32, amsgrad: bool = False, **changes: Any) -> None:
    squares, greatest = ([square.abs() for square in each(dtype)] for _ in range(2))
    counts = [tensor(1.0 + 9 * at) for at in range(len(SIZES))]
    options = {"lr": 0.1, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.2, "eps": 1e-3, "maximize": False} | changes
    lists = each(dtype), each(dtype), each(dtype), squares, greatest if amsgrad else [], counts
    step(name, *lists, amsgrad=amsgrad, **options)


adam("_fused_adamw_")
adam("_fused_adamw_", bf16, lr=tensor(0.25), weight_decay=0.0, beta1=0.0)
adam("_fused_adam_", amsgrad=True, maximize=True, grad_scale=tensor(4.0), found_inf=tensor(0.0))
adam("_fused_adam_", amsgrad=True, maximize=True, grad_scale=tensor(4.0), found_inf=tensor(1.0))

SGD = {"weight_decay": 0.1, "momentum": 0.9, "lr": 0.1, "dampening": 0.0, "maximize": False}
step("_fused_sgd_", each(), each(), each(), nesterov=True, is_first_step=False, **SGD)
step("_fused_sgd_", each(), each(), each(), nesterov=False, is_first_step=True, **SGD | {"dampening": 0.5})
step("_fused_sgd_", each(), each(), [], nesterov=False, is_first_step=False, **SGD | {"momentum": 0.0})
tied = [randn(8)] * 2
step("_fused_sgd_", tied, [randn(8), randn(8)], [], nesterov=False, is_first_step=False, **SGD | {"momentum": 0.0})
images = [[channels_last(randn(2, 3, 2, 2))] for _ in range(3)]
step("_fused_sgd_", *images, nesterov=False, is_first_step=False, **SGD | {"dampening": 0.5})

case("_foreach_norm.Scalar", [*each(), noise(3000, 8), randn(4, 6)[:, ::2]], 2)
case("_foreach_norm.Scalar", each(bf16), 1, dtype=f32)
case("_foreach_norm.Scalar", [tensor([1.0, -3.0]), tensor([nan, inf]), tensor([-inf, 0.0])], inf)
case("_foreach_norm.Scalar", each()[:2], 3)


def unscale(tensors: list[torch.Tensor], found_inf: torch.Tensor, inv_scale: torch.Tensor) -> list[Any]:
    aten._amp_foreach_non_finite_check_and_unscale_(tensors, found_inf, inv_scale)
    return []


UNSCALE = "_amp_foreach_non_finite_check_and_unscale_"
for last, found in ((1.0, 0.0), (1.0, 1.0), (-inf, 0.0), (nan, 0.0)):
    gradients = [*each(), randn(4, 6)[:, ::2], tensor([6e4, last], f16)]
    case(UNSCALE, gradients, tensor([found]), tensor(0.25)).reference(unscale).own_precision()
twice = randn(8)
case(UNSCALE, [twice, randn(3), twice[2:]], tensor(0.0), tensor(0.5)).reference(unscale).own_precision()
case(UNSCALE, [randn(0)], tensor(0.0), tensor(0.5)).reference(unscale).own_precision()
case(UNSCALE, [randn(3)], tensor([0.0, 0.0]), tensor(0.5)).reference(unscale).fails("found_inf")

for scale, streak, found in ((8.0, 0, 0.0), (8.0, 2, 0.0), (8.0, 2, 1.0), (3e38, 2, 0.0)):
    case("_amp_update_scale_", tensor([scale]), tensor(streak, i32), tensor(found), 2.0, 0.5, 3).own_precision()
case("_amp_update_scale_", tensor(8.0), tensor(0.0), tensor(0.0), 2.0, 0.5, 3).fails("growth_tracker")
