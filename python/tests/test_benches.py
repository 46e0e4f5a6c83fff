"""The scripts behind the manual's figures, on tiny cases."""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import tilewright

ROOT = Path(__file__).parents[2]
FILES = ROOT / "cli/tests/files"
sys.path.insert(0, str(ROOT / "benches"))

import models  # noqa: E402
import workloads  # noqa: E402
from harness import cases, lineup, side, standings, trial, verdict, worker  # noqa: E402

pytestmark = pytest.mark.interpreter
EVERYTHING = argparse.Namespace(program=None, only=None, max_mb=None)


def run(folder, script, *arguments, **environment):
    command = [sys.executable, ROOT / "benches" / script, *arguments, "--json", folder / "rows"]
    environment = os.environ | {"TILEWRIGHT_DEVICE": "cpu"} | environment
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    assert (folder / "rows").exists(), done.stderr
    return done, [json.loads(line) for line in (folder / "rows").read_text().splitlines()]


def check(op, text, bf16=False):
    attempt = trial.Trial(cases.Case(op, "", text, 1), "cpu", bf16)
    return attempt.check(attempt.draw())


def test_the_data_set_comes_from_the_hubs_cache_and_a_bad_row_stops_nothing(tmp_path):
    cached, commit = tmp_path / "datasets--GPUMODE--backendbench_tests", "0" * 40
    for folder in "refs", f"snapshots/{commit}":
        (cached / folder).mkdir(parents=True)
    (cached / "refs/main").write_text(commit)
    shutil.copy(FILES / "pyarrow.parquet", cached / "snapshots" / commit / "backend_bench_problems.parquet")
    done, rows = run(tmp_path, "workloads.py", "--against=cpu", HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert done.returncode == 1 and "| **all** |" in done.stdout and "3 of 4 cases are right" in done.stdout
    assert "no arguments" in rows[0]["error"]
    assert all(row["us"] > 0 and row["torch_us"] > 0 for row in rows[1:])


@pytest.mark.parametrize("bf16", [False, True])
def test_each_format_is_checked(bf16):
    names = ["net_training.txt", "results.json", "table.csv", "bench.json", "graphs.txt"]
    found, unreadable = cases.read([FILES / name for name in names], EVERYTHING)
    assert {case.family for case in found} == {"elementwise", "copy", "conv", "conv-grouped", "graph"}
    assert [row["name"] for row in unreadable] == ["Zoo/é", "misspelt"]
    assert all(check(case.op, case.text, bf16)["launches"] > 0 for case in found)


def test_a_sample_is_of_distinct_calls_and_has_each_ranked_family(tmp_path):
    trace = "Operator: aten.relu.default\n" + "".join(f"cnt: 2, ((T([{n}], f16),), {{}})\n" for n in range(1, 9))
    trace += "Operator: aten.clone.default\ncnt: 1, ((T([2], f16),), {})\n"
    trace += "Operator: aten.unbind.int\ncnt: 1, ((T([2], f16),), {})\n"
    for model in "one", "two":
        (tmp_path / f"{model}.txt").write_text(trace)
    found, _ = cases.read([tmp_path], EVERYTHING)
    sample = workloads.choose(found, argparse.Namespace(sample=3, family=None, seed=0))
    assert sorted((case.family, case.count) for case in sample) == [("copy", 2)] + [("elementwise", 4)] * 3


def spoiling(change):
    """A fault that passes the right result through a function of PyTorch's."""
    return lambda call, op, *args: tilewright.from_torch(change(call(op, *args).to_torch()))


def one_element(value):
    return spoiling(lambda result: result.index_fill(0, torch.tensor(0), value(result[0].item())))


@pytest.mark.parametrize(
    "op, fault, complaint",
    [
        ("aten.neg.default", spoiling(lambda result: result * 1.003), "relative L2 error"),
        ("aten.neg.default", one_element(lambda right: right + 0.05), "far off in 1 of"),
        ("aten.neg.default", one_element(lambda right: math.nan), "NaN or infinite"),
        ("aten.neg.default", spoiling(torch.Tensor.float), "is torch.float32, not torch.float16"),
        ("aten.neg.default", spoiling(lambda result: result[None]), "has sizes"),
        ("aten.isnan.default", spoiling(torch.zeros_like), "differs in"),
        ("aten.relu.default", lambda call, op, x: call("aten.relu_.default", x), "storage of tensor 0"),
        ("aten.relu_.default", spoiling(torch.clone), "storage of tensor 0"),
        ("aten.clone.default", lambda call, op, x: x, "storage of tensor 0"),
        ("aten.bernoulli_.float", lambda call, op, x: call(op, x, 0.4), "draws are 1"),
    ],
)
def test_the_check_catches_a_wrong_result(monkeypatch, op, fault, complaint):
    text, call = "((T([8192], f16),), {})", tilewright.call
    check(op, text)
    monkeypatch.setattr(tilewright, "call", lambda name, *a: fault(call, name, *a) if name == op else call(name, *a))
    with pytest.raises(worker.Wrong, match=complaint):
        check(op, text)


def test_topk_may_take_any_of_equal_values_but_each_once():
    x, top = torch.tensor([5.0, 1.0, 5.0]), torch.tensor([5.0, 5.0])

    def judge(indices):
        verdict.expect_results("topk", [x, 2], [top, torch.tensor(indices)], [top, torch.tensor([0, 2])], [None] * 2)

    judge([2, 0])
    for indices in [0, 0], [0, 1], [0, 3]:
        with pytest.raises(worker.Wrong):
            judge(indices)


def test_a_crash_costs_one_row(tmp_path, monkeypatch):
    (tmp_path / "fragile.py").write_text(
        "import os\n"
        "class Bench:\n"
        "    def probe(self): return {'setup': ''}\n"
        "    def measure(self, n): return os._exit(3) if n < 0 else {'us': 6 // n}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    first, crashed, raised, last = worker.measure_each([1, -1, 0, 2], 60, "fragile", "Bench")
    assert (first, last) == ({"us": 6}, {"us": 3})
    assert "status 3" in crashed["error"] and "ZeroDivisionError" in raised["error"]


def test_the_race_runs(tmp_path):
    done, rows = run(tmp_path, "models.py", "--tiny", "--cold", "--works=one-query", "--sides", "eager", "torch-eager")
    assert done.returncode == 0, done.stdout
    assert rows[1]["against"] == "torch-eager" and rows[1]["mib"] > 0
    assert f"| **geomean** |  |  | **{rows[0]['ms'] / rows[1]['ms']:.2f}** |" in done.stdout


@pytest.mark.parametrize("work", [*lineup.GROUPS["models"], "padded-backward"])
def test_each_work_takes_a_step(monkeypatch, work):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    result = side.Side(work, "torch-eager", "cpu", True, {}).start()["result"]
    assert 0 < math.hypot(*result) < math.inf


def test_the_race_catches_a_wrong_model():
    results = [[3.0, 4.0], [3.0, 4.1], [3.0, 4.5], [3.0, math.nan]]
    rows = [{"work": "bert", "side": name, "result": each} for name, each in zip(lineup.SIDES, results, strict=True)]
    models.compare_results(rows)
    assert ["error" in row for row in rows] == [False, False, True, True]


def test_the_standings_take_pytorchs_best_and_own_up_to_a_failure():
    times = {"bert": [8, 4, 16, 2], "gpt2": [3, 6, 6, 24], "prompt": [1, None, 2, 1]}
    rows = [
        {"work": work, "side": name} | ({"ms": ms} if ms else {"error": "out of memory"})
        for work, figures in times.items()
        for name, ms in zip(lineup.SIDES, figures, strict=True)
    ]
    assert """| BERT training, f16 | 8.00 | 4.00 | 16.0 | 2.00 | 2.00 | 0.50 |
| GPT-2 training, bf16 | 3.00 | 6.00 | 6.00 | 24.0 | 0.12 | 0.50 |
| Llama, a prompt of 2,048, bf16 | 1.00 | failed | 2.00 | 1.00 | - | 0.50 |
| **geomean** |  |  |  |  | **0.50 (2 of 3)** | **0.50** |
""" in standings.tables(rows)


@pytest.mark.adapter
def test_the_webgpu_peer_runs(tmp_path):
    arguments = FILES / "bench.json", "--only=plain", "--warm-up=0"
    done, [row] = run(tmp_path, "webgpu.py", *arguments, ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER="1")
    assert done.returncode == 0 and "1 of 1 cases agree" in done.stdout
    assert row["difference"] < 1e-5 and row["us"] > 0 and "peer_us" in row
