"""Times ResNet-50 on tilewright, eager and compiled, beside eager PyTorch, and follows its memory over training.

Each measurement has a process of its own, so that none holds memory during another.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

#: What is run, with its dtype. `autocast` keeps f32 weights, and multiplies in f16.
WORK = ["train-float32", "train-float16", "train-autocast", "infer-float16"]
SIDES = ["pytorch", "eager", "compiled"]
#: A GPU falls to its idle clocks while kernels compile. The first round of training is enough to bring it back.
INFERENCE_WARM_UP_SECONDS = 1.0


def normed_convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *(normed_convolution(inputs, width, 1), nn.ReLU(inplace=True)),
            *(normed_convolution(width, width, 3, stride), nn.ReLU(inplace=True)),
            normed_convolution(width, 4 * width, 1),
        )
        self.shortcut = nn.Identity() if inputs == 4 * width else normed_convolution(inputs, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x).add_(self.shortcut(x)).relu_()


def resnet50(width: int) -> nn.Module:
    layers, inputs = [normed_convolution(3, width, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)], width
    for stage, blocks in enumerate([3, 4, 6, 3]):
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width << stage, 2 if stage and not block else 1))
            inputs = 4 * width << stage
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))


def make_step(options: argparse.Namespace, work: str, side: str, device: str) -> Callable[[], Tensor]:
    torch.manual_seed(0)
    task, precision = work.split("-")
    dtype = torch.float16 if precision == "float16" else torch.float32
    order = torch.channels_last if options.channels_last else torch.contiguous_format
    batch = options.batch if task == "train" else 1
    model = resnet50(options.width).to(device, dtype, memory_format=order).train(task == "train")
    images = torch.randn(batch, 3, options.size, options.size).to(device, dtype, memory_format=order)
    labels = torch.randint(1000, (batch,)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)
    forward = torch.compile(model, backend="tilewright", fullgraph=True) if side == "compiled" else model

    def train() -> Tensor:
        optimizer.zero_grad()
        with torch.autocast(device, torch.float16, enabled=precision == "autocast"):
            loss = nn.functional.cross_entropy(forward(images).float(), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return train if task == "train" else torch.no_grad()(lambda: forward(images))


def measure(options: argparse.Namespace, work: str, side: str) -> dict[str, float]:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    device = options.against if side == "pytorch" else "tilewright"
    if side != "pytorch":
        os.environ["TILEWRIGHT_FALLBACK"] = "0"
        import tilewright.torch
    module = getattr(torch, device)

    def mebibytes(name: str) -> float:
        return getattr(module, name)() / 2**20 if device != "cpu" else float("nan")

    def launches() -> int:
        return 0 if side == "pytorch" else tilewright.launch_count()

    step, start = make_step(options, work, side, device), time.perf_counter()
    found = {"check": step().float().norm().item(), "first s": time.perf_counter() - start}
    # The first step is left out of the peaks, since cuDNN tries its algorithms there with all the memory it can get.
    if device != "cpu":
        module.empty_cache()
        module.reset_peak_memory_stats()
    warm = time.perf_counter() + INFERENCE_WARM_UP_SECONDS
    for _ in range(options.round - 1):
        step()
    while work.startswith("infer") and time.perf_counter() < warm:
        step()
    found["held early"], rounds, queueing, before = mebibytes("memory_reserved"), [], [], launches()
    for _ in range(options.steps // options.round - 1):
        module.synchronize()
        start = time.perf_counter()
        step()
        queueing.append(time.perf_counter() - start)
        for _ in range(options.round - 1):
            step()
        module.synchronize()
        rounds.append((time.perf_counter() - start) / options.round)
    return found | {
        "ms": statistics.median(rounds) * 1e3,
        "host ms": statistics.median(queueing) * 1e3,
        "launches": (launches() - before) / (len(rounds) * options.round),
        "held late": mebibytes("memory_reserved"),
        "peak used": mebibytes("max_memory_allocated"),
        "peak held": mebibytes("max_memory_reserved"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", choices=["cuda", "cpu"], default="cuda", help="PyTorch's device")
    parser.add_argument("--work", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--batch", type=int, default=64, help="in training; inference takes one image")
    parser.add_argument("--size", type=int, default=224, help="of an image's side")
    parser.add_argument("--width", type=int, default=64, help="channels after the first convolution")
    parser.add_argument("--steps", type=int, default=100, help="in all")
    parser.add_argument("--round", type=int, default=10, help="steps between waits; the first are not timed")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not 0 < 2 * options.round <= options.steps:
        parser.error("--steps must hold at least two rounds")
    if options.one:
        print(json.dumps(measure(options, *options.one)))
        return
    print(
        "Memory is in MiB: held after the first round and after the last, and the peaks. `check` is the first loss, or"
    )
    print("the norm of the logits. `speed` is PyTorch's time over ours, and `memory` our peak held over PyTorch's.\n")
    names = ["speed", "memory", "ms", "host ms", "launches", "held early", "held late", "peak used", "peak held"]
    names += ["first s", "check"]
    print(f"{'':24}" + "".join(f"{name:>11}" for name in names))
    for work in options.work:
        for side in SIDES:
            output = subprocess.check_output([sys.executable, *sys.argv, "--one", work, side], text=True)
            found = json.loads(output.splitlines()[-1])
            if side == "pytorch":
                theirs = found
            found |= {"speed": theirs["ms"] / found["ms"], "memory": found["peak held"] / theirs["peak held"]}
            print(f"{work:15}{side:9}" + "".join(f"{found[name]:11.5g}" for name in names), flush=True)


if __name__ == "__main__":
    main()
