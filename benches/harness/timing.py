"""Wall time from Python, host work included."""

import time
from collections.abc import Callable
from statistics import median

ROUND_SECONDS, ROUNDS = 0.01, 5
FEWEST_CALLS, MOST_CALLS = 3, 1000


def seconds_per_call(call: Callable[[], object], wait: Callable[[], object], calls: int) -> float:
    """One round: the calls are queued, and then waited for together."""
    wait()
    began = time.perf_counter()
    for _ in range(calls):
        call()
    wait()
    return (time.perf_counter() - began) / calls


def keep_busy(call: Callable[[], object], seconds: float) -> None:
    """An idle GPU lowers its clocks, and takes some 0.3 s of work to raise them. `call` must wait for its work."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        call()


def microseconds(call: Callable[[], object], wait: Callable[[], object]) -> float:
    calls = FEWEST_CALLS
    seconds_per_call(call, wait, 2)
    # The wait outweighs the calls of a short round, so the count is estimated again from a longer one.
    for _ in range(2):
        fitting = int(ROUND_SECONDS / seconds_per_call(call, wait, calls))
        calls = min(max(fitting, FEWEST_CALLS), MOST_CALLS)
    return 1e6 * median(seconds_per_call(call, wait, calls) for _ in range(ROUNDS))
