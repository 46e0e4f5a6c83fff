"""The backend of `torch.compile`, which finds it through the wheel's entry point."""

import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, fx
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import default_partition
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils.checkpoint import CheckpointPolicy

from .._tilewright import Error
from ._aliasing import Views, apart, needs_real_storage, overlap_test, spell_out_copies
from ._checks import checked
from ._in_place import base
from ._lowering import can_lower
from ._program import Program, log
from ._recompute import recompute_elementwise
from ._repeated_heads import read_heads_in_groups
from ._table import COMPOSITIONS, NAME, Function, Operator, aten, is_pending

_MODES = ("default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")


@cache
def _decompositions() -> dict[Operator, Function]:
    further = get_decompositions([aten.masked_fill])
    table = {**core_aten_decompositions(), **further, **COMPOSITIONS}
    return {op: checked(op, function) for op, function in table.items() if not can_lower(op)}


def _upload_constants(module: fx.GraphModule) -> None:
    """`torch.tensor` is traced as a copy from the CPU, which would cut the graph and be uploaded in each call."""
    for copy in module.graph.find_nodes(op="call_function", target=aten._to_copy.default):
        fresh = copy.args[0]
        if fresh.target is aten.lift_fresh_copy.default and copy.meta["val"].device.type == NAME:
            name = f"{copy.name}_constant"
            module.register_buffer(name, copy.target(getattr(module, fresh.args[0].target), **copy.kwargs))
            with module.graph.inserting_before(copy):
                constant = module.graph.get_attr(name)
            constant.meta["val"] = copy.meta["val"]
            # The caller may write to what it is given.
            copy.target, copy.args, copy.kwargs = aten.clone.default, (constant,), {}
            if not fresh.users:
                module.graph.erase_node(fresh)


def _has_layout(traced: Tensor, wanted: Tensor) -> bool:
    pairs = zip((*traced.stride(), traced.storage_offset()), (*wanted.stride(), 0), strict=True)
    return not is_pending(traced) and all(statically_known_true(a == b) for a, b in pairs)


def _renew_outputs(graph: fx.Graph, first: int, examples: Sequence[Tensor | None]) -> None:
    """Copies each output that should be a new tensor like its example, and was decomposed into something else."""
    outputs: list[Any] = list(graph.output_node().args[0])  # type: ignore[arg-type]
    bases = set()
    for at, example in enumerate(examples, first):
        if example is None or is_pending(example) or not is_non_overlapping_and_dense_or_false(example):
            continue
        if not statically_known_true(example.storage_offset() == 0):
            continue
        made_by = base(outputs[at])
        if made_by.op != "call_function" or made_by in bases or not _has_layout(outputs[at].meta["val"], example):
            with graph.inserting_before(graph.output_node()):
                outputs[at] = graph.call_function(aten.clone.default, (outputs[at],))
            outputs[at].meta["val"] = example
        bases.add(made_by)
    graph.output_node().args = (tuple(outputs),)


def _partition(joint: fx.GraphModule, inputs: Any, **options: Any) -> Any:
    """A checkpoint keeps its random draws, since PyTorch can draw them again only on its own devices."""
    for node in joint.graph.nodes:
        call = node.args[0] if node.target is operator.getitem else node
        is_draw = "recompute" in node.meta and torch.Tag.nondeterministic_seeded in getattr(call.target, "tags", ())
        # Beside a checkpoint, the partitioner refuses an assertion that is not marked so.
        if is_draw or node.target is aten._assert_async.msg:
            node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    recompute_elementwise(joint.graph, options["num_fwd_outputs"])
    return default_partition(joint, inputs, **options)


class _Compiler:
    """Takes the forward and the backward graph that AOTAutograd makes of one captured graph."""

    def __init__(self, views: Views, input_count: int) -> None:
        self.views, self.input_count, self.default_dtype = views, input_count, torch.get_default_dtype()
        #: The positions of the inputs that the forward graph writes.
        self.written: set[int] = set()
        #: AOTAutograd stores some after the graph. That outdates what the graph has saved of the same storage.
        self.writes_late = False

    def forward(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Function:
        facts: Any = torch._guards.TracingContext.get().fw_metadata
        self.written = {at for at, info in enumerate(facts.input_info) if info.mutates_data}
        self.writes_late = facts.num_mutated_inp_runtime_indices > 0
        # A subclass of Tensor is traced as its parts, and then positions do not correspond.
        if self.written and len(facts.input_info) != self.input_count:
            self.written = set(range(self.input_count))
        first, examples = len(facts.tokens) + facts.num_mutated_inp_runtime_indices, self.views.examples()
        if facts.num_outputs == len(examples):
            _renew_outputs(module.graph, first, examples)
        visible = slice(first, first + facts.num_outputs)
        return self.runner(module, visible, is_backward=False)

    def backward(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Function:
        return self.runner(module, slice(0), is_backward=True)

    def runner(self, module: fx.GraphModule, visible: slice, is_backward: bool) -> Function:
        default_dtype = self.default_dtype
        read_heads_in_groups(module.graph)

        # Constants are uploaded at the first call, since PyTorch makes no real tensors while it compiles.
        @cache
        def program() -> Program:
            _upload_constants(module)
            return Program(module, visible, is_backward, default_dtype)

        def run(inputs: list[Any]) -> list[Any]:
            return program()(inputs)

        # The inputs then come as one list, and emptying it frees them.
        run._boxed_call = True  # type: ignore[attr-defined]
        return run


def _fills_with_a_variable(node: fx.Node) -> bool:
    """The gradient of that value takes the distinct indices, whose number PyTorch would trace as 1."""
    if getattr(node.target, "__name__", str(node.target)).rstrip("_") != "index_fill":
        return False
    value: Any = node.kwargs.get("value", node.args[-1])
    return isinstance(value, fx.Node) and getattr(value.meta.get("example_value"), "requires_grad", False)


def backend(
    module: fx.GraphModule, example_inputs: Sequence[Any], *, mode: str | None = None, options: object = None
) -> Callable[..., Any]:
    """`mode` and `options` tune Inductor. They are taken so that a program for CUDA runs, and change nothing."""
    if mode not in (None, *_MODES):
        raise Error(f"`mode` is {mode!r}, but must be one of {', '.join(_MODES)}")
    devices = {value.device.type for value in example_inputs if isinstance(value, Tensor) and value.dim()}
    results = [node.meta.get("example_value") for node in module.graph.nodes]
    if devices and not any(isinstance(value, Tensor) and value.device.type == NAME for value in results):
        raise Error(f'the tensors are on {" and ".join(devices)}: move the model and its inputs with `.to("{NAME}")`')
    if needs_real_storage(module.graph):
        log.debug(
            "a graph is not fused: it addresses its storage, or writes where elements repeat or signs are pending"
        )
        return module.forward
    if any(map(_fills_with_a_variable, module.graph.nodes)):
        log.debug("a graph is not fused: `index_fill` has a value that needs a gradient")
        return module.forward
    spell_out_copies(module)
    views = Views(module)
    compiler, finish = _Compiler(views, len(example_inputs)), views.finish

    def run_eagerly(*inputs: Any) -> Any:
        log.debug("a graph is not fused: it has outputs, or written inputs, that alias other tensors")
        return finish(module.forward(*inputs), *inputs)

    if not views.are_all_out():
        return run_eagerly
    fused = aot_autograd(
        fw_compiler=compiler.forward,
        bw_compiler=compiler.backward,
        partition_fn=_partition,
        decompositions=_decompositions(),
        keep_inference_input_mutations=True,
    )(module, apart(module.graph, example_inputs))
    if not compiler.written:
        return lambda *inputs: finish(fused(*inputs), *inputs)
    overlaps = overlap_test(module.graph, compiler.written, by_bytes=not compiler.writes_late)
    return lambda *inputs: run_eagerly(*inputs) if overlaps(inputs) else finish(fused(*inputs), *inputs)
