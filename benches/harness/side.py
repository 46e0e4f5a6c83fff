"""One side of one work of the race. It runs in a worker."""

import importlib
import os
import time
from statistics import median

from . import timing
from .lineup import SIDES, WORKS
from .worker import Row

WARM_UP_SECONDS, ROUND_SECONDS, ROUNDS = 0.7, 0.25, 3
COMPARED_ELEMENTS = 4096


class Side:
    def __init__(self, work: str, side: str, against: str, tiny: bool, environment: dict[str, str]) -> None:
        # No step may get by on the CPU. The libraries read their variables as they load, so they are imported after.
        os.environ.update(environment, TILEWRIGHT_FALLBACK="0")
        import torch

        from .works import Works

        device = against if side.startswith("torch") else "tilewright"
        if device == "tilewright":
            importlib.import_module("tilewright.torch")
        self.allocator = None if device == "cpu" else getattr(torch, device)
        self.work, self.tiny = WORKS[work], tiny
        torch.backends.cudnn.benchmark = True
        torch.manual_seed(0)
        self.step = getattr(Works(device, SIDES[side][1], tiny), self.work.method)(**self.work.arguments)

    def start(self) -> Row:
        """Takes the steps that compile, and then leaves the memory that it can to the other sides."""
        began = time.perf_counter()
        result = self.step().detach().cpu()
        seconds = time.perf_counter() - began
        self.seconds_per_step(1)
        if self.allocator:
            self.allocator.empty_cache()
        return {"first_s": seconds, "result": result.flatten()[:COMPARED_ELEMENTS].tolist()}

    def seconds_per_step(self, steps: int) -> float:
        """A round ends when an element of its last result is on the host."""
        began = time.perf_counter()
        for _ in range(steps):
            result = self.step()
        result.reshape(-1)[0].item()
        return (time.perf_counter() - began) / steps

    def measure(self) -> Row:
        # cuDNN tries its algorithms in the first step with all the memory it can get, which is no part of the peak.
        if self.allocator:
            self.allocator.reset_peak_memory_stats()
        steps = 1
        if not self.tiny:
            timing.keep_busy(lambda: self.seconds_per_step(1), WARM_UP_SECONDS)
            steps = max(steps, int(ROUND_SECONDS / self.seconds_per_step(1)))
        row = {"ms": 1e3 * median(self.seconds_per_step(steps) for _ in range(ROUNDS)) / self.work.calls}
        return row | {"mib": self.allocator.max_memory_allocated() / 2**20} if self.allocator else row
