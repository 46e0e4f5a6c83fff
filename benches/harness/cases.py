"""The cases of workload files. The program `tilewright` reads the files, so every format that it knows serves here."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import arguments
from .worker import Row, measure_each

DATASET, DATASET_FILE = "GPUMODE/backendbench_tests", "backend_bench_problems.parquet"
SUFFIXES = {".csv", ".ir", ".json", ".jsonl", ".parquet", ".tsv", ".txt"}

#: An operator is in the first family that has one of its words in its name. `^` and `$` mark the name's ends.
FAMILY_WORDS = {
    "matmul": "^mm$ ^bmm$ ^addmm$ ^baddbmm$",
    "conv-backward": "^convolution_backward$",
    "conv": "^convolution$ ^Conv$",
    "norm": "softmax _norm",
    "reduce": "_loss ^any$ ^cumsum$ ^max$ ^mean$ ^min$ ^norm$ ^std$ ^sum$ ^var_mean$",
    "window": "_pad col2im grid_sampler im2col pool unfold upsample",
    "index": "embedding gather index nonzero scatter topk",
    "view": "^as_strided ^new_empty ^split ^_sparse ^unbind$ ^unsqueeze ^_unsafe_view$ ^view$",
    "copy": "^cat$ ^clone$ ^copy_$ ^fill_$ ^flip$ ^lift ^new_ ^repeat$ ^roll$ ^select_backward$ ^slice_backward$ "
    "^stack$ ^_to_copy$",
    "other": "bernoulli fft rnn",
}
FAMILIES = [*FAMILY_WORDS, "conv-grouped", "elementwise", "graph"]
#: These count in no total. A view launches nothing, and PyTorch does some of the others by way of other operators.
UNRANKED = ("view", "other")


@dataclass
class Case:
    op: str
    #: The first model that makes the call, or the name of the benchmark or graph.
    name: str
    #: The arguments, or a graph's IR.
    text: str
    count: int

    @property
    def stem(self) -> str:
        """The `add_` of `aten.add_.Tensor`."""
        return self.op.split(".")[1] if "." in self.op else self.op

    @cached_property
    def family(self) -> str:
        if self.op == "graph":
            return "graph"
        marked = f"^{self.stem}$"
        matches = (family for family, words in FAMILY_WORDS.items() if any(word in marked for word in words.split()))
        family = next(matches, "elementwise")
        if family == "conv":
            args, kwargs = arguments.parse(self.text)
            groups = args[8] if len(args) > 8 else kwargs.get("group", kwargs.get("groups", 1))
            return "conv" if groups == 1 else "conv-grouped"
        return family

    def heading(self) -> Row:
        row = {"op": self.op, "name": self.name, "family": self.family, "count": self.count}
        return row if self.op == "graph" else row | {"args": self.text}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", metavar="REGEX", help="the cases whose operator, name or arguments match")
    parser.add_argument("--max-mb", metavar="N", help="the cases whose inputs take at most N MiB")
    parser.add_argument("--program", help="the program `tilewright` (default: on the PATH, or this checkout's build)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="gets a line for each case, as it ends")
    parser.add_argument("--patience", type=float, default=120, metavar="SECONDS", help="for one case (default: 120)")


def find_program(given: str | None) -> str:
    target = Path(os.environ.get("CARGO_TARGET_DIR") or Path(__file__).parents[2] / "target")
    places = [given] if given else ["tilewright", target / "release/tilewright", target / "debug/tilewright"]
    for place in places:
        if found := shutil.which(str(place)):
            return found
    sys.exit(f"there is no program `{places[0]}`: run `cargo install --path cli`, or name it with --program")


def fetch_dataset() -> Path:
    try:
        from huggingface_hub import hf_hub_download

        path = hf_hub_download(DATASET, DATASET_FILE, repo_type="dataset")
    except Exception as error:
        sys.exit(f"cannot fetch {DATASET} with huggingface_hub, so name a workload file instead: {error}")
    print(f"{DATASET}: {path}")
    return Path(path)


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.rglob("*") if file.suffix in SUFFIXES)
    return files or sys.exit(f"{path} holds no workload file")


def graph_text(listed: Row) -> str:
    """The listing gives a graph's place but not its text, which may be in a table's cells or a Python string."""
    lines = Path(listed["file"]).read_text(encoding="utf-8-sig").splitlines()[listed["line"] - 1 :]
    rest = "\n".join(line.strip("| \t") for line in lines).replace("\\n", "\n").replace('\\"', '"')
    # Several graphs of a list can start on one line.
    named = re.search(rf"""["']{re.escape(listed["name"])}["']""", rest)
    found = re.search(r"graph\s*\(.*?\breturn\s*\(.*?\)", rest[named.end() if named else 0 :], re.DOTALL)
    return found[0] if found else ""


def read(paths: list[Path], options: argparse.Namespace) -> tuple[list[Case], list[Row]]:
    """The distinct cases, with their counts added up, and a failed row for each line that cannot be read."""
    command = [find_program(options.program), "run", "--list", "--json"]
    for flag, value in ("--only", options.only), ("--max-mb", options.max_mb):
        command += [f"{flag}={value}"] if value else []
    command += ["--", *(str(file) for path in paths for file in files_in(path))]
    listing = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    cases: dict[tuple[str, ...], Case] = {}
    unreadable = []
    for listed in map(json.loads, listing.stdout.split("\n")[:-1]):
        op, name = listed["op"], listed["name"]
        if "error" in listed:
            unreadable.append({"op": op, "name": name, "error": f"line {listed['line']}: {listed['error']}"})
            continue
        text = graph_text(listed) if op == "graph" else listed["args"]
        # Models share recorded calls, whereas each benchmark and each graph stands for itself.
        key = (op, text) if text.startswith("(") else (op, text, name)
        cases.setdefault(key, Case(op, name, text, 0)).count += listed.get("count", 1)
    if listing.returncode and not unreadable:
        sys.exit(listing.returncode)
    return list(cases.values()), unreadable


def rows(cases: list[Case], unreadable: list[Row], options: argparse.Namespace, *servant: str) -> Iterator[Row]:
    """`servant` is the module and the class that measure a case."""
    yield from unreadable
    for row, case in zip(measure_each(cases, options.patience, *servant, options), cases, strict=True):
        yield case.heading() | row
