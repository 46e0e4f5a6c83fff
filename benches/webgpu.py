"""Times a convolution benchmark beside ONNX Runtime's WebGPU provider, which runs on the same GPUs as tilewright.

It needs the packages onnx, onnxruntime and onnxruntime-ep-webgpu. Where ONNX Runtime lists no GPU, as in some
containers, set ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1.

The peer's operands stay on the device. It runs a graph with 22 copies of the node and one with 2, and its time is
what one more copy costs, so it pays neither for starting a run nor for changing layouts. Ours is the wall time of a
call from Python, taken as in `workloads.py`. A grid of elements across the two results must agree to 10%, which
finds a broken case; `workloads.py` checks accuracy.

The table is the peer's time over ours. A case that fails is a row, the others still run, and the exit status is then 1.
"""

import argparse
import sys
from pathlib import Path
from statistics import geometric_mean

from harness import cases, report
from harness.worker import Row


def line_of(row: Row) -> str:
    if "error" in row:
        return f"FAILED {row['name']}\n       {row['error']}"
    return f"{row['peer_us'] / row['us']:6.2f} {row['us']:9.1f} us, the peer {row['peer_us']:9.1f} us  {row['name']}"


def figures(title: str, rows: list[Row]) -> list[str]:
    ratios = [row["peer_us"] / row["us"] for row in rows]
    return [title, str(len(ratios)), *(f"{summary(ratios):.2f}" for summary in (geometric_mean, min, max))]


def summarise(rows: list[Row]) -> None:
    agreed = [row for row in rows if "error" not in row]
    timed = [row for row in agreed if row["peer_us"] > 0]
    if timed:
        lines = [
            figures(report.FAMILY_TITLES[family], [row for row in timed if row["family"] == family])
            for family in sorted({row["family"] for row in timed})
        ]
        lines.append(report.bold(figures("all", timed)))
        print(f"\n{report.markdown(['family', 'cases', 'geomean', 'worst', 'best'], lines)}\n")
    if len(timed) < len(agreed):
        print(f"{len(agreed) - len(timed)} cases are not in the table: the peer's time was lost in the noise.")
    print(f"{len(agreed)} of {len(rows)} cases agree.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, help="workload files, whose calls of onnx.Conv are timed")
    cases.add_options(parser)
    parser.add_argument("--warm-up", type=float, default=0.3, metavar="SECONDS", help="for each case (default: 0.3)")
    options = parser.parse_args()

    found, unreadable = cases.read(options.paths, options)
    chosen = [case for case in found if case.op == "onnx.Conv"]
    if not chosen:
        sys.exit("there is no call of onnx.Conv to time")
    rows = report.collect(cases.rows(chosen, unreadable, options, "harness.peer", "Peer"), options.json, line_of)
    summarise(rows)
    return int(any("error" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
