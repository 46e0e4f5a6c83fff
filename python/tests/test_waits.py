"""Every way to wait waits, and Ctrl-C ends any of them."""

import random
import signal
import time
import timeit

import pytest
import torch
from torch.utils.benchmark import Timer

import tilewright
import tilewright.torch

DEVICE = "tilewright"


@pytest.fixture(scope="module")
def timed_matrix():
    """So large that queued products of it outlast the host's next few steps, on any adapter."""
    x, seconds = torch.ones(64, 64, device=DEVICE), 0
    while seconds < 0.02:
        x = x.new_ones(2 * len(x), 2 * len(x))
        # The least of several, since a time that a busy machine stretched would make the queued work too short.
        seconds = min(timeit.repeat(lambda x=x: (x @ x).sum().item(), number=1, repeat=8))
    return x, seconds


@pytest.fixture
def matrix(timed_matrix):
    # This waits too. Idle buffers would else be given back at some later allocation, which would wait for queued work.
    torch.tilewright.empty_cache()
    return timed_matrix


def queue_work(matrix, seconds):
    """Gives the last product, and an event that follows it. On a software adapter, any later launch may wait for it."""
    x, each = matrix
    # One launch, since a software adapter takes no more work while it is busy.
    many = x.expand(2 + int(seconds / each), *x.shape)
    return (many @ many)[-1], torch.Stream().record_event()


def after_event(**options):
    event = torch.Event(**options)
    event.record()
    event.synchronize()


WAITS = {
    "module": torch.tilewright.synchronize,
    "found module": lambda: torch.get_device_module().synchronize(),
    "accelerator": torch.accelerator.synchronize,
    "accelerator by index": lambda: torch.accelerator.synchronize(0),
    "current stream": lambda: torch.accelerator.current_stream().synchronize(),
    "new stream": lambda: torch.Stream(DEVICE).synchronize(),
    "module's stream": lambda: torch.tilewright.current_stream().synchronize(),
    "event": after_event,
    "timed event": lambda: after_event(enable_timing=True),
    "benchmark": lambda: Timer().timeit(1),
}


@pytest.mark.adapter
@pytest.mark.parametrize("name", WAITS)
def test_work_is_done_after_a_wait(matrix, name):
    _, end = queue_work(matrix, 0.15)
    assert not (end.query() or torch.Stream().query())
    WAITS[name]()
    assert end.query() and torch.Stream().query()


def test_timed_events_measure_the_work_between_them(matrix):
    start, end = (torch.Event(enable_timing=True) for _ in range(2))
    before = time.perf_counter()
    start.record()
    inner = time.perf_counter()
    queue_work(matrix, 0.05)[1].synchronize()
    inner = time.perf_counter() - inner
    end.record()
    assert inner <= start.elapsed_time(end) / 1e3 <= time.perf_counter() - before
    assert end.elapsed_time(start) == -start.elapsed_time(end)


@pytest.mark.parametrize("name", ["accelerator", "current stream"])
def test_a_wait_through_pytorch_raises_a_fault(name):
    torch.ones(2, device=DEVICE)[torch.tensor([5])]
    with pytest.raises(tilewright.Error, match="aten.index.Tensor: an index is out of range: 5 for a size of 2"):
        WAITS[name]()


def ctrl_c_after(seconds, work, times=1):
    """No context manager, which a signal could end before it has begun."""
    former = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            for _ in range(times):
                work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, former)


@pytest.mark.adapter
def test_ctrl_c_ends_a_long_wait_and_loses_nothing(matrix):
    spoiled = torch.ones(2, device=DEVICE)[torch.tensor([5], device=DEVICE)]
    y, end = queue_work(matrix, 2)
    assert not end.query()
    for wait in (y.cpu, y[0, 0].item, torch.accelerator.synchronize, torch.tilewright.synchronize, end.synchronize):
        ctrl_c_after(0.01, wait)
        assert not end.query()
    # The queue fills, and a launch waits for room.
    ctrl_c_after(0.1, lambda: y[0].neg(), times=10**6)
    assert not end.query()
    with pytest.raises(tilewright.Error, match="out of range"):
        spoiled.cpu()
    assert y.cpu().eq(len(y)).all()


def test_ctrl_c_at_any_point_of_training_is_a_keyboard_interrupt():
    model = torch.nn.Sequential(*[torch.nn.Linear(8, 8) for _ in range(3)]).to(DEVICE)
    optimizer, rng = torch.optim.Adam(model.parameters()), random.Random(0)

    def step():
        y = model(torch.ones(4, 8, device=DEVICE))
        y.logaddexp(y).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    step()
    for _ in range(200):
        # Ctrl-C within `no_grad` may leave it on.
        with torch.enable_grad():
            ctrl_c_after(rng.uniform(1e-4, 1e-2), step, times=10**4)
    step()
    assert model[0].weight.cpu().isfinite().all()
