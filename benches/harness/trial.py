"""Checks one case against PyTorch, and times both sides. It runs in a worker."""

import argparse
import time
import warnings
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

import tilewright

from . import arguments, rival, timing, values, verdict
from .cases import Case
from .graphs import Graph
from .tensors import copied, downloaded, tensors_in, uploaded, waiter, whole
from .worker import Row, Wrong

Inputs = tuple[list[Any], dict[str, Any]]

ONE_UP = {
    torch.bfloat16: torch.float32,
    torch.float16: torch.float32,
    torch.float32: torch.float64,
    torch.complex32: torch.complex64,
    torch.complex64: torch.complex128,
}
#: Their results depend on how the inputs are rounded, so the reference has the same precision.
NOT_WIDENED = {"_to_copy", "eq", "ge", "gt", "le", "lt", "ne"}
#: Each call would add an axis.
NOT_REPEATABLE = {"unsqueeze_"}


class Trial:
    def __init__(self, case: Case, device: str, bf16: bool) -> None:
        self.case, self.device, self.bf16 = case, device, bf16
        self.graph = Graph(case.text) if case.op == "graph" else None
        began = time.perf_counter()
        self.ours = tilewright.compile_graph(case.text) if self.graph else partial(tilewright.call, case.op)
        self.parse_seconds = time.perf_counter() - began

    def draw(self) -> Inputs:
        with torch.device(self.device):
            if self.graph:
                args = values.draw(self.graph.inputs())
                values.make_positive([args[at] for at in self.graph.positive_inputs()])
                return args, {}
            args, kwargs = arguments.parse(self.case.text)
            # Only f16 has a softmax that widens.
            widens = self.case.stem.endswith("_softmax") and args[2:] == [True]
            args, kwargs = values.draw((args, kwargs), self.bf16 and not widens)
            values.adapt(self.case.stem, args)
            return args, kwargs

    def theirs(self, inputs: Inputs, device: str) -> rival.Call:
        if self.graph:
            return partial(self.graph.function(device), *inputs[0])
        return rival.prepare(self.case.op, *inputs, device)

    def widened(self, inputs: Inputs) -> Inputs:
        wider = {} if self.case.stem in NOT_WIDENED else dict(ONE_UP)
        # Kernels that mix precisions want their f32 arguments in the dtype that the narrow ones now have.
        if any(tensor.dtype in (torch.float16, torch.bfloat16) for tensor in tensors_in(inputs)):
            wider[torch.float32] = torch.float32
        inputs = tree_map_only(torch.dtype, lambda dtype: wider.get(dtype, dtype), inputs)
        return copied(inputs, lambda memory: memory.to(wider.get(memory.dtype, memory.dtype), copy=True))

    def reference(self, wide: Inputs) -> list[Any]:
        # For the gradients of a 5x5 filter cuDNN picks Winograd's algorithm, whose f32 is worse than f16.
        is_inexact = self.case.stem == "convolution_backward" and list(wide[0][2].shape[2:]) == [5, 5]
        with torch.backends.cudnn.flags(enabled=not is_inexact, allow_tf32=False):
            return tree_leaves(self.theirs(wide, self.device)())

    def dtypes(self, inputs: Inputs, exact: list[Any]) -> list[torch.dtype | None]:
        """The CPU lacks some kernels of half precision, so PyTorch works the dtypes out on tensors without memory."""
        try:
            results = tree_leaves(self.theirs(copied(inputs, lambda memory: memory.to("meta")), "meta")())
        except RuntimeError:  # The sizes depend on the values. Widening changed no integer's dtype.
            results = [
                each if isinstance(each, Tensor) and each.dtype not in ONE_UP.values() else None for each in exact
            ]
        return [each.dtype if isinstance(each, Tensor) else None for each in results]

    def check(self, inputs: Inputs) -> Row:
        """Raises `Wrong`, or gives the launches and the time of this one call. `inputs` are left as they are."""
        args, kwargs = on_device = uploaded(inputs)
        wide = self.widened(inputs)
        handles = [leaf for leaf in tree_leaves(on_device) if isinstance(leaf, tilewright.Tensor)]
        storages = [
            (tilewright.call("aten.as_strided.default", handle, [len(memory)], [1], 0), memory)
            for handle, memory in zip(handles, map(whole, tensors_in(wide)), strict=True)
        ]
        tilewright.synchronize()
        launches, began = tilewright.launch_count(), time.perf_counter()
        results = tree_leaves(self.ours(*args, **kwargs))
        tilewright.synchronize()
        seconds, launches = time.perf_counter() - began, tilewright.launch_count() - launches

        exact = self.reference(wide)
        verdict.expect_results(self.case.stem, inputs[0], downloaded(results), exact, self.dtypes(inputs, exact))
        # A write through the result shows whether it shares an argument's storage.
        if exact and self.may_share(exact[-1]):
            tilewright.call("aten.fill_.Scalar", results[-1], 42)
            exact[-1].fill_(42)
        for at, (ours, theirs) in enumerate(storages):
            verdict.expect_close(f"the storage of tensor {at} after the call", ours.to_torch(), theirs)
        return {"launches": launches, "first_ms": 1e3 * (self.parse_seconds + seconds)}

    def may_share(self, result: Tensor) -> bool:
        """In-place operators and views must, and clones must not."""
        stem = self.case.stem
        is_in_question = stem.endswith("_") or stem.startswith(("clone", "lift")) or self.case.family == "view"
        return is_in_question and not result.is_sparse and 0 not in (*result.shape, *result.stride())

    def our_microseconds(self, inputs: Inputs, launches: int) -> float:
        args, kwargs = uploaded(inputs)
        call, wait = partial(self.ours, *args, **kwargs), waiter()
        microseconds = timing.microseconds(call, wait)
        before = tilewright.launch_count()
        call()
        tilewright.synchronize()
        if launches and tilewright.launch_count() == before:
            raise Wrong("a repeated call launched nothing")
        return microseconds

    def their_call(self, inputs: Inputs, compiled: bool) -> Callable[[], Any]:
        call = self.theirs(inputs, self.device)
        if compiled:
            torch.compiler.reset()
            return partial(torch.compile(call.func), *call.args, **call.keywords)
        function = self.graph.function(self.device, rival.binding) if self.graph else rival.binding(call.func)
        public = partial(function, *call.args, **call.keywords)
        return public if function is not call.func and rival.does_the_same(call, public) else call


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        warnings.simplefilter("ignore")
        torch.backends.cudnn.allow_tf32 = False
        self.options = options
        self.device = options.against or ("cuda" if torch.cuda.is_available() else "cpu")

    def probe(self) -> Row:
        """Fails if either side's device has stopped working."""
        tilewright.call("aten.neg.default", uploaded(torch.ones(1, device=self.device))).to_torch()
        theirs = torch.cuda.get_device_name() if self.device == "cuda" else "the CPU"
        return {"setup": f"tilewright on {tilewright.device_name()}, and PyTorch {torch.__version__} on {theirs}"}

    def their_microseconds(self, trial: Trial, inputs: Inputs) -> float:
        element = torch.zeros(1, device=self.device)
        try:
            with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=self.options.tf32):
                return timing.microseconds(trial.their_call(inputs, self.options.compiled), element.cpu)
        except RuntimeError as error:
            raise RuntimeError(f"the result is right, but PyTorch on {self.device} cannot be timed: {error}") from error

    def measure(self, case: Case) -> Row:
        # Both sides draw on one GPU's memory.
        if self.device == "cuda" and torch.cuda.memory_reserved() > 2**30:
            torch.cuda.empty_cache()
        torch.manual_seed(zlib.crc32(case.text.encode()) + self.options.seed)
        trial = Trial(case, self.device, self.options.bf16)
        inputs = trial.draw()
        row = trial.check(inputs)
        if self.options.check_only or case.stem in NOT_REPEATABLE:
            return row
        row["us"] = trial.our_microseconds(inputs, row["launches"])
        row["torch_us"] = self.their_microseconds(trial, inputs)
        del inputs
        # What was timed is the cached plan, on buffers that have been used before.
        return row | {"launches": trial.check(trial.draw())["launches"]}
