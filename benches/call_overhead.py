"""Times an add of 1,024 elements from Python, in tilewright and in PyTorch on CUDA."""

import statistics
from collections.abc import Callable
from functools import partial

import torch
from harness.timing import seconds_per_call

import tilewright

CALLS, ROUNDS = 2000, 9


def microseconds(call: Callable[[], object], wait: Callable[[], None]) -> float:
    return 1e6 * statistics.median(seconds_per_call(call, wait, CALLS) for _ in range(ROUNDS))


def main() -> None:
    operands = [torch.randn(1024).half() for _ in range(2)]
    ours = partial(tilewright.call, "aten.add.Tensor", *map(tilewright.from_torch, operands))
    theirs = partial(torch.add, operands[0].cuda(), operands[1].cuda())
    print(f"tilewright {microseconds(ours, tilewright.synchronize):.2f} us")
    print(f"PyTorch    {microseconds(theirs, torch.cuda.synchronize):.2f} us")


if __name__ == "__main__":
    main()
