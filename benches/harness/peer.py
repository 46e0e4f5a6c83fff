"""Times one convolution on ONNX Runtime's WebGPU provider and on tilewright. It runs in a worker."""

import argparse
from functools import partial
from statistics import median
from typing import Any

import numpy
import onnxruntime
import onnxruntime_ep_webgpu
import torch
from onnx import helper, numpy_helper
from torch import Tensor

import tilewright

from . import arguments, timing, values
from .cases import Case
from .tensors import uploaded, waiter
from .worker import Row, Wrong

#: Copies of the node in the short graph and in the long one.
SHORT, LONG = 2, 22
RUNS = 5
#: The relative L2 difference that shows a wrong result. It is wide because the peer may sum in f16.
AGREEMENT = 0.1


def model(operands: list[Tensor], attributes: dict[str, Any], copies: int, steps: list[int]) -> bytes:
    """Operands are initializers, which stay on the device. Only every `steps`-th element of one result leaves it."""
    axes = len(steps)
    inputs = {f"operand{at}": operand.numpy() for at, operand in enumerate(operands)}
    grid = {"starts": [0] * axes, "ends": [2**31 - 1] * axes, "axes": range(axes), "steps": steps}
    constants = inputs | {name: numpy.array(numbers, numpy.int64) for name, numbers in grid.items()}
    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    convolutions = [helper.make_node("Conv", inputs, [f"result{copy}"], **attributes) for copy in range(copies)]
    sampler = helper.make_node("Slice", [*convolutions[-1].output, *grid], ["sample"])
    sample = helper.make_tensor_value_info("sample", initializers[0].data_type, shape=None)
    graph = helper.make_graph([*convolutions, sampler], "convolutions", [], [sample], initializers)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)]).SerializeToString()


class Peer:
    def __init__(self, options: argparse.Namespace) -> None:
        self.warm_up = options.warm_up
        onnxruntime.set_default_logger_severity(3)
        onnxruntime.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())
        provider = onnxruntime_ep_webgpu.get_ep_name()
        self.device = next((each for each in onnxruntime.get_ep_devices() if each.ep_name == provider), None)

    def probe(self) -> Row:
        if self.device is None:
            raise RuntimeError("ONNX Runtime lists no GPU: try ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1")
        waiter()()
        return {"setup": f"tilewright on {tilewright.device_name()}, and ONNX Runtime {onnxruntime.__version__}"}

    def load(self, serialized: bytes) -> partial[Any]:
        settings = onnxruntime.SessionOptions()
        settings.add_provider_for_devices([self.device], {})
        settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        # The one would convolve at load time, and the other would merge the copies.
        unfair = ["ConstantFolding", "CommonSubexpressionElimination"]
        session = onnxruntime.InferenceSession(serialized, settings, disabled_optimizers=unfair)
        return partial(session.run, None, {})

    def measure(self, case: Case) -> Row:
        torch.manual_seed(0)
        args, attributes = values.draw(arguments.parse(case.text))
        values.adapt(case.stem, args)
        ours = partial(tilewright.call, case.op, *uploaded(args), **attributes)
        result = ours().to_torch()
        steps = [max(1, size // 4) for size in result.shape]
        sample = result[tuple(slice(None, None, step) for step in steps)].double()

        operands = [operand.contiguous() for operand in args if operand is not None]
        given = {name: value for name, value in attributes.items() if value is not None}
        short, long = (self.load(model(operands, given, copies, steps)) for copies in (SHORT, LONG))
        theirs = torch.from_numpy(short()[0]).double()
        if theirs.shape != sample.shape:
            raise Wrong("the two results have different sizes")
        difference = float(torch.dist(sample, theirs) / sample.norm())
        if not difference <= AGREEMENT:
            raise Wrong(f"the two results differ by {difference:.2g} (relative L2)")

        long()
        timing.keep_busy(long, self.warm_up)
        # A run waits for its own result.
        rounds = [[timing.seconds_per_call(run, lambda: None, 1) for _ in range(RUNS)] for run in (long, short)]
        marginal = (median(rounds[0]) - median(rounds[1])) / (LONG - SHORT)
        return {"peer_us": 1e6 * marginal, "us": timing.microseconds(ours, waiter()), "difference": difference}
