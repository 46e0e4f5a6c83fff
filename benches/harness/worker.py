"""Work in a process of its own, so that a crash, a hang or a broken CUDA context costs one row and not the run."""

import importlib
import multiprocessing
import time
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any

#: Figures by name. One that has an `error` has failed.
Row = dict[str, Any]


class Wrong(Exception):
    """A result that differs from its reference."""


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:400]


def _serve(pipe: Connection, module: str, name: str, arguments: tuple[Any, ...]) -> None:
    servant = None
    while True:
        try:
            method, parameters = pipe.recv()
        except EOFError:
            return
        try:
            servant = servant or getattr(importlib.import_module(module), name)(*arguments)
            row = getattr(servant, method)(*parameters)
        except KeyboardInterrupt:
            return
        except BaseException as error:  # A Rust panic is no `Exception`.
            row = {"error": describe(error)}
        pipe.send(row)


class Worker:
    """An instance of a class in a new process, which alone imports its module. Its methods return rows."""

    def __init__(self, module: str, name: str, *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, module, name, arguments))
        self._process.start()
        far_end.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def begin(self, method: str, *parameters: Any) -> None:
        try:
            self._pipe.send((method, parameters))
        except OSError:  # The process has ended, and `finish` will say how.
            pass

    def finish(self, deadline: float) -> Row:
        """The row of the method that was begun. `deadline` is on the clock of `time.monotonic`."""
        try:
            if self._pipe.poll(max(0.0, deadline - time.monotonic())):
                return self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(5)
            return {"error": f"the process ended with status {self._process.exitcode}"}
        self.stop()
        return {"error": "no answer within --patience"}

    def ask(self, patience: float, method: str, *parameters: Any) -> Row:
        self.begin(method, *parameters)
        return self.finish(time.monotonic() + patience)

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def measure_each(cases: Iterable[Any], patience: float, *servant: Any) -> Iterator[Row]:
    """Has a worker `measure` each case, and replaces it whenever it no longer passes its `probe`."""
    worker = Worker(*servant)
    try:
        start = worker.ask(patience, "probe")
        if "error" in start:
            raise SystemExit(f"cannot start: {start['error']}")
        print(start["setup"], flush=True)
        for case in cases:
            row = worker.ask(patience, "measure", case)
            if "error" in row and "error" in worker.ask(patience, "probe"):
                worker.stop()
                worker = Worker(*servant)
            yield row
    finally:
        worker.stop()
