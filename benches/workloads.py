"""Checks the cases of any workload file against PyTorch, and times both sides.

Check: PyTorch gets the same seeded inputs, one precision up. Sizes, dtypes, integers, and the places of NaNs and
infinities must match. The relative L2 error is at most 1e-3 (f16), 8e-3 (bf16), 5e-5 (f32) or 1e-10 (f64), and no
element is off by ten times that. Arguments must change, and results share their storage, just as in PyTorch.

Time: wall time from Python, host work included. A round is 3 to 1,000 calls that fill about 10 ms, and one read of
an element; the figure is the median of five rounds. The case is then checked again, on new values. PyTorch is called
by its public functions, with cuDNN's benchmark mode on and TF32 off.

The table is PyTorch's time over ours. `heavy` takes the cases for which PyTorch needs over 50 us, `by count` weighs
total times by how often models make each call, and `all` leaves out the families `view` and `other`.
A case that fails is a row, the others still run, and the exit status is then 1.
"""

import argparse
import random
import sys
from collections import Counter
from pathlib import Path
from statistics import mean, median

from harness import cases, report
from harness.cases import Case
from harness.worker import Row


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("paths", nargs="*", type=Path, help=f"files, or folders of them (default: fetch {cases.DATASET})")
    cases.add_options(parser)
    add("--family", nargs="+", choices=cases.FAMILIES, metavar="NAME", help=f"of {', '.join(cases.FAMILIES)}")
    add("--sample", type=int, metavar="N", help="N cases at random of each family that is named, or else is in `all`")
    add("--seed", type=int, default=0, help="of the sample and of the values")
    add("--check-only", action="store_true", help="time nothing")
    add("--bf16", action="store_true", help="in place of f16, in all but graphs")
    add("--tf32", action="store_true", help="let PyTorch time f32 convolutions in TF32, as it does by default")
    add("--compiled", action="store_true", help="time PyTorch under torch.compile")
    add("--against", choices=["cuda", "cpu"], help="PyTorch's device (default: CUDA if there is one)")
    return parser.parse_args()


def choose(found: list[Case], options: argparse.Namespace) -> list[Case]:
    left_out = cases.UNRANKED if options.sample else ()
    families = options.family or [family for family in cases.FAMILIES if family not in left_out]
    chosen = [case for case in found if case.family in families]
    if options.sample is None:
        return chosen
    random.Random(options.seed).shuffle(chosen)
    sample, taken = [], Counter[str]()
    for case in chosen:
        taken[case.family] += 1
        if taken[case.family] <= options.sample:
            sample.append(case)
    return sample


def line_of(row: Row) -> str:
    case = f"{row['op']} {row['name']} {row.get('args', '')[:120]}"
    if "error" in row:
        return f"FAILED {case}\n       {row['error']}"
    if "us" not in row:
        return f"right  {case}"
    return f"{row['torch_us'] / row['us']:6.2f} {row['us']:9.1f} us, PyTorch {row['torch_us']:9.1f} us  {case}"


def summarise(rows: list[Row]) -> None:
    if timed := [row for row in rows if "us" in row]:
        print(f"\n{report.family_table(timed)}\n")
        counted = report.ranked(timed)
        print(
            f"Of the {len(counted)} cases in `all`, {sum(row['us'] > row['torch_us'] for row in counted)} are losses."
        )
    if graphs := [row for row in rows if row["op"] == "graph" and "error" not in row]:
        launches, firsts = ([row[key] for row in graphs] for key in ("launches", "first_ms"))
        print(f"A graph takes {mean(launches):.2f} launches on average, and {max(launches)} at most.")
        print(f"From text to first result takes {median(firsts):.0f} ms in the median, and {max(firsts):.0f} at most.")
    print(f"{sum('error' not in row for row in rows)} of {len(rows)} cases are right.")


def main() -> int:
    options = parse_options()
    found, unreadable = cases.read(options.paths or [cases.fetch_dataset()], options)
    chosen = choose(found, options)
    if not chosen and not unreadable:
        sys.exit("no case is left to run")
    rows = report.collect(cases.rows(chosen, unreadable, options, "harness.trial", "Bench"), options.json, line_of)
    summarise(rows)
    return int(any("error" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
