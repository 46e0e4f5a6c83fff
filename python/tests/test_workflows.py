"""What programs for CUDA expect of a device: generators, autocast, the profiler, `torch.func` and fused optimizers."""

import logging

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

import tilewright
import tilewright.torch

DEVICE = "tilewright"
interpreter = pytest.mark.interpreter


@pytest.mark.adapter
def test_the_device_tells_its_memory():
    free, total = torch.tilewright.mem_get_info()
    assert 0 < free <= total == torch.accelerator.get_memory_info()[1]
    assert torch.tilewright.get_device_properties(0) == (torch.tilewright.get_device_name(), total)
    assert torch.tilewright.is_bf16_supported()
    assert torch.tilewright.memory_stats()["allocated_bytes.all.current"] == torch.tilewright.memory_allocated()


@interpreter
def test_a_generator_has_its_own_numbers():
    generator, before = torch.Generator(DEVICE).manual_seed(5), torch.tilewright.get_rng_state()
    assert (generator.device, generator.initial_seed()) == (torch.device(DEVICE, 0), 5)
    state = generator.get_state()
    first, second = (torch.randn(8, generator=generator, device=generator.device) for _ in range(2))
    assert not torch.equal(first, second)
    for again in (generator.set_state(state), torch.Generator(DEVICE).manual_seed(5)):
        assert torch.equal(torch.randn(8, generator=again, device=DEVICE), first)
    assert torch.equal(torch.tilewright.get_rng_state(), before)
    with pytest.raises(RuntimeError, match="Expected a 'cpu' device type for generator"):
        torch.randn(8, generator=generator)


def test_the_profiler_gives_the_time_to_the_operators_that_launch():
    x = torch.ones(256, 256, device=DEVICE)
    with torch.profiler.profile() as profile:
        x.neg().t()
    times = {event.key: event.self_device_time_total for event in profile.key_averages()}
    assert times["aten::neg"] > 0 == times["aten::t"]
    assert "Self TILEWRIGHT" in profile.key_averages().table()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        x.neg()
    assert {event.self_device_time_total for event in profile.key_averages()} == {0}


def test_autocast_has_every_operator_that_cudas_has():
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    absent = {name for name in names if has(name, "AutocastCUDA") and not has(name, "AutocastPrivateUse1")}
    # Named tensors are the CPU's and CUDA's alone.
    assert {name for name in absent if "name" not in name.lower() and "cudnn" not in name} == set()


@interpreter
@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: torch.dot(a[0], b[0]),
        lambda a, b: torch.tensordot(a, b),
        lambda a, b: F.bilinear(a, a, b[None]),
        lambda a, b: a.index_put((torch.tensor([1, 0], device=a.device),), b),
        lambda a, b: a.scatter_add(0, torch.zeros(2, 2, dtype=torch.long, device=a.device), b),
    ],
)
def test_autocast_takes_the_widest_of_mixed_dtypes(call):
    x = torch.tensor([[1.0, 2], [3, 4]])
    with torch.autocast(DEVICE, torch.float16):
        mixed, narrow = (call(x.half().to(DEVICE), x.to(DEVICE, dtype)) for dtype in (torch.float32, torch.float16))
    assert_close((mixed.cpu(), narrow.cpu()), (call(x, x), call(x, x).half()))


@interpreter
def test_forward_mode_gradients():
    def run(x, weight):
        def loss(x):
            return (F.linear(x, weight).tanh() * x + 1).softmax(0).square().sum()

        return torch.func.jvp(loss, (x,), (x.cos(),)), torch.func.hessian(loss)(x)

    x, weight = torch.randn(3), torch.randn(3, 3)
    assert_close(run(x.to(DEVICE), weight.to(DEVICE)), run(x, weight), check_device=False)


@interpreter
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(
    ("optimizer", "options"),
    [
        (torch.optim.AdamW, {}),
        (torch.optim.Adam, {"amsgrad": True, "maximize": True}),
        (torch.optim.SGD, {"momentum": 0.9, "dampening": 0.5}),
        (torch.optim.SGD, {}),
    ],
)
def test_fused_optimizers_step_as_the_cpus_and_skip_an_overflow(optimizer, options, dtype):
    def run(device):
        weight = nn.Parameter(torch.arange(3.0).to(device, dtype))
        stepper = optimizer([weight], lr=0.1, weight_decay=0.1, fused=True, **options)
        for has_overflowed in (0.0, 1.0, 0.0):
            weight.grad = torch.tensor([0.0, -8, 3]).to(device, dtype)
            stepper.grad_scale, stepper.found_inf = (torch.tensor(x, device=device) for x in (4.0, has_overflowed))
            stepper.step()
        return weight, weight.grad, stepper.state_dict()["state"]

    assert_close(run(DEVICE), run("cpu"), check_device=False)


@interpreter
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "max-autotune"},
        {"backend": DEVICE, "mode": "reduce-overhead"},
        {"backend": DEVICE, "options": {"a": 1}},
    ],
)
def test_compile_fuses_whatever_it_is_told_for_inductor(options):
    torch.compiler.reset()
    function, x = torch.compile(lambda x: (x * 2 + 1).relu(), **options), torch.tensor([-1.0, 1], device=DEVICE)
    assert function(x).tolist() == [0, 3]
    before = tilewright.launch_count()
    function(x)
    assert tilewright.launch_count() == before + 1


@interpreter
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_compiled_range_of_integers_counts_from_fractions_as_this_pytorch_does(dynamic):
    def ranges(x):
        bounds = (2**40 + 0.5, 2**40 + 3), (2.5,), (0.5, len(x), 2)
        return [torch.arange(*each, dtype=torch.int64, device=x.device) for each in bounds]

    torch.compiler.reset()
    compiled = torch.compile(ranges, backend=DEVICE, dynamic=dynamic)
    for x in (torch.ones(4), torch.ones(7)):
        assert_close(compiled(x.to(DEVICE)), ranges(x), check_device=False)


def experts(x):
    choice, out = x.argmax(1), torch.zeros_like(x)
    for expert in (choice.bincount(minlength=3) > 0).nonzero():
        (rows,) = torch.where(choice == expert[0])
        out.index_add_(0, rows, x[rows] * x[expert[0]])
    return out * int(choice.max()) + x[: choice.sum().item()].sum()


def fills(x):
    return x.index_fill(1, torch.tensor([2, 0], device=x.device), 3)


def fills_with_a_variable(x):
    return x.index_fill(0, torch.tensor([3, 1, 3], device=x.device), x[0, 0])


@interpreter
@pytest.mark.parametrize("function", [experts, fills, fills_with_a_variable])
def test_graphs_compile_without_a_warning(function, caplog, monkeypatch):
    def run(function, x):
        y = function(x.requires_grad_())
        return y, torch.autograd.grad(y.square().sum(), x)

    torch.compiler.reset()
    for name in ("torch._dynamo", "torch._functorch"):
        monkeypatch.setattr(logging.getLogger(name), "propagate", True)
    x = torch.randn(4, 3)
    assert_close(run(torch.compile(function, backend=DEVICE), x.to(DEVICE)), run(function, x), check_device=False)
    assert [record.message for record in caplog.records if record.levelno >= logging.WARNING] == []
