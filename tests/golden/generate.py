"""Turns cases/FAMILY.py into FAMILY.safetensors, with PyTorch's answers. Usage: python generate.py [FAMILY...]

calls.py says how to write cases. `TILEWRIGHT_GOLDEN=FAMILY cargo test --test suite golden` runs one family, and
`TILEWRIGHT_GOLDEN=FAMILY:TEXT` those of its operators that have TEXT in their names.
"""

import json
import math
import runpy
import sys
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import calls
import torch
from calls import Case
from safetensors.torch import save_file
from torch.utils._pytree import tree_leaves, tree_map

HERE = Path(__file__).resolve().parent
WIDER = {calls.f16: calls.f32, calls.bf16: calls.f32, calls.f32: calls.f64, calls.c32: calls.c64}
# Of a result with more elements than this, only some are kept.
MOST_KEPT = 2048

Json = Any


def name_of(constant: Any) -> str:
    return str(constant).removeprefix("torch.")


def whole_storage(t: torch.Tensor) -> torch.Tensor:
    return t.as_strided([t.untyped_storage().nbytes() // t.element_size()], [1], 0)


def storage_key(t: torch.Tensor) -> int:
    return t.untyped_storage()._cdata


def same(a: torch.Tensor, b: torch.Tensor) -> bool:
    a, b = (t.to(calls.c64) if t.dtype == calls.c32 else t for t in (a, b))
    return bool(((a == b) | ((a != a) & (b != b))).all())


class Arrays:
    """The file's tensors. Equal ones are stored once."""

    def __init__(self) -> None:
        self.by_name: dict[str, torch.Tensor] = {}
        self.names: dict[tuple[torch.dtype, bytes], str] = {}

    def add(self, values: torch.Tensor) -> str:
        flat = torch.empty(values.numel(), dtype=values.dtype).copy_(values.flatten())
        flat = torch.view_as_real(flat).flatten() if flat.is_complex() else flat
        name = self.names.setdefault((flat.dtype, bytes(flat.untyped_storage())), str(len(self.names)))
        self.by_name[name] = flat
        return name


class Inputs:
    """A case's distinct tensors, and their distinct storages."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.tensors = list({id(t): t for t in tree_leaves((case.args, case.kwargs)) if torch.is_tensor(t)}.values())
        self.storages = list({storage_key(t): whole_storage(t) for t in self.tensors}.values())

    def storage_of(self, t: torch.Tensor) -> int:
        return [storage_key(s) for s in self.storages].index(storage_key(t))

    def position_of(self, t: torch.Tensor) -> int:
        return [id(known) for known in self.tensors].index(id(t))

    def views(self, storages: list[torch.Tensor]) -> list[torch.Tensor]:
        return [storages[self.storage_of(t)].as_strided(t.shape, t.stride(), t.storage_offset()) for t in self.tensors]

    def run(self, wider: dict[torch.dtype, torch.dtype], device: str = "cpu") -> tuple[list[Any], list[torch.Tensor]]:
        """Calls PyTorch on copies. Gives the results, and the storages afterwards."""
        storages = [s.to(device, wider.get(s.dtype, s.dtype), copy=True) for s in self.storages]
        views = self.views(storages)

        def replaced(value: Any) -> Any:
            if torch.is_tensor(value):
                return views[self.position_of(value)]
            return wider.get(value, value) if isinstance(value, torch.dtype) else value

        args, kwargs = tree_map(replaced, (self.case.args, self.case.kwargs))
        return tree_leaves(reference(self.case)(*args, **kwargs)), storages

    def encode(self, value: Any) -> Json:
        if value is None:
            return "none"
        if torch.is_tensor(value):
            return {"tensor": self.position_of(value)}
        if isinstance(value, list | tuple):
            return {"list": [self.encode(item) for item in value]}
        if isinstance(value, bool | int | str):
            return {type(value).__name__: value}
        if isinstance(value, complex):
            return {"complex": [repr(value.real), repr(value.imag)]}
        return {type(value).__name__: name_of(value)}


def reference(case: Case) -> Callable[..., Any]:
    if case.function:
        return case.function
    namespace, packet, overload = case.op.split(".")
    return getattr(getattr(getattr(torch.ops, namespace), packet), overload)


def widening(inputs: Inputs) -> dict[torch.dtype, torch.dtype]:
    """One precision up. Beside f16, f32 is wide already."""
    has_narrow = any(t.element_size() == 2 for t in inputs.tensors)
    return {a: b for a, b in WIDER.items() if inputs.case.widens and not (has_narrow and a == calls.f32)}


def own_dtypes(inputs: Inputs) -> list[torch.dtype | None]:
    if inputs.case.result_dtypes:
        return list(inputs.case.result_dtypes)
    try:
        results, _ = inputs.run({})
    except RuntimeError:  # The CPU lacks some operators in half precision.
        results, _ = inputs.run({}, "meta")
    return [getattr(result, "dtype", None) for result in results]


def describe_storage(storage: torch.Tensor, arrays: Arrays) -> Json:
    seed = next((seed for values, seed in calls.NOISE if storage_key(values) == storage_key(storage)), None)
    if seed is not None and same(storage, calls.noise_values(len(storage), seed, storage.dtype)):
        return {"dtype": name_of(storage.dtype), "values": {"noise": [len(storage), seed]}}
    return {"dtype": name_of(storage.dtype), "values": {"array": arrays.add(storage)}}


def describe_values(want: torch.Tensor, dtype: torch.dtype, arrays: Arrays) -> Json:
    """Every `step`th element, counted back from the last. The step meets all positions of every axis."""
    step = math.ceil(want.numel() / MOST_KEPT) or 1
    while math.gcd(step, want.numel()) != 1:
        step += 1
    kept = want.detach().flatten()[(want.numel() - 1) % step :: step]
    if dtype.itemsize >= 4 and dtype != calls.c32 or same(kept.to(dtype).to(kept.dtype), kept):
        kept = kept.to(dtype)
    elif kept.dtype == calls.f64:
        kept = kept.float()
    return {"array": arrays.add(kept), "step": step}


def describe_result(want: Any, dtype: Any, storages: list[torch.Tensor], arrays: Arrays, is_set: bool) -> Json:
    if want.is_sparse:
        parts = ((want._indices(), calls.i64), (want._values(), dtype))
        return {"sparse": [list(want.shape), *(describe_result(*part, storages, arrays, is_set) for part in parts)]}
    keys = [storage_key(s) for s in storages]
    described = {"dtype": name_of(dtype), "sizes": list(want.shape), "strides": want.stride()}
    if storage_key(want) in keys:
        described["view_of"] = [keys.index(storage_key(want)), want.storage_offset()]
    return {"dense": described | ({"values": describe_values(want, dtype, arrays)} if is_set else {})}


def describe_outcome(inputs: Inputs, arrays: Arrays) -> Json:
    case = inputs.case
    results, storages = inputs.run(widening(inputs))
    described = [
        "anything"
        if want is None or position in case.ignored
        else describe_result(want, dtype, storages, arrays, position not in case.unset)
        if torch.is_tensor(want)
        else {"number": inputs.encode(want)}
        for position, (want, dtype) in enumerate(zip(results, own_dtypes(inputs), strict=True))
    ]
    unset = [storage_key(results[position]) for position in case.unset]
    changed = [
        [position, None if storage_key(after) in unset else describe_values(after, before.dtype, arrays)]
        for position, (before, after) in enumerate(zip(inputs.tensors, inputs.views(storages), strict=True))
        if not same(before.to(after.dtype), after)
    ]
    return {"returns": {"results": described, "changed": changed}}


def require_refusal(inputs: Inputs) -> None:
    try:
        inputs.run({})
    except (RuntimeError, IndexError, ValueError, TypeError):
        return
    raise ValueError("the case is marked as failing, but PyTorch accepts it")


def describe(case: Case, arrays: Arrays) -> Json:
    inputs = Inputs(case)
    if case.error and case.error["kind"] == "invalid":
        require_refusal(inputs)
    return case.options | {
        "op": case.op,
        "line": case.line,
        "storages": [describe_storage(storage, arrays) for storage in inputs.storages],
        "tensors": [[inputs.storage_of(t), list(t.shape), t.stride(), t.storage_offset()] for t in inputs.tensors],
        "args": [inputs.encode(value) for value in case.args],
        "kwargs": [[keyword, inputs.encode(value)] for keyword, value in case.kwargs.items()],
        "outcome": {case.error["kind"]: case.error["argument"]} if case.error else describe_outcome(inputs, arrays),
    }


def generate(family: str) -> None:
    calls.CASES.clear()
    calls.NOISE.clear()
    torch.manual_seed(zlib.crc32(family.encode()))
    runpy.run_path(str(HERE / "cases" / f"{family}.py"))
    arrays, described = Arrays(), []
    for case in calls.CASES:
        try:
            described.append(describe(case, arrays))
        except Exception as error:
            raise SystemExit(f"cases/{family}.py:{case.line}: {case.op}: {error}") from error
    path = HERE / f"{family}.safetensors"
    save_file(arrays.by_name, path, {"calls": json.dumps(described, separators=(",", ":"))})
    print(f"{path.name}: {len(described)} cases, {path.stat().st_size // 1000} KB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or sorted(path.stem for path in (HERE / "cases").glob("*.py")):
        generate(name)
