"""Rewrites the table of operator families in docs/performance.md, and draws its chart.

The times are those of `workloads.py --sample 40`, whose help has the method. If a case is wrong, nothing is written.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib
from harness import report
from harness.worker import Row
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
HEADER = report.markdown(report.FAMILY_COLUMNS, []) + "\n"


def read_rows(path: Path) -> list[Row]:
    rows = report.load(path)
    if wrong := [row for row in rows if "error" in row]:
        sys.exit(f"{len(wrong)} cases are wrong, and the first is {wrong[0]['op']}: {wrong[0]['error']}")
    return report.ranked(rows) or sys.exit(f"{path} has no times")


def measure(workloads: list[Path]) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        command = [sys.executable, Path(__file__).with_name("workloads.py"), "--sample=40", "--json", path, *workloads]
        if status := subprocess.call(command):
            sys.exit(status)
        return read_rows(path)


def draw(table: str, path: Path) -> None:
    names, *columns = zip(*(line.replace("*", "").strip("| ").split(" | ") for line in table.splitlines()), strict=True)
    means, heavy, worst, _ = ([float(cell.replace("-", "nan")) for cell in column] for column in columns)
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:blue" if mean >= 1 else "tab:red" for mean in means]
    axes.barh(names, [mean - 1 for mean in means], left=1, color=colours, alpha=0.6, label="geomean")
    axes.plot(heavy, names, "kD", markersize=4, label="heavy")
    axes.plot(worst, names, "kx", label="worst")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("PyTorch's time over ours")
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    # The same figures then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "families", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="With no source, it draws the table as it stands.")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--measure", nargs="*", type=Path, metavar="PATH", help="these workloads, or the public data set"
    )
    source.add_argument("--rows", type=Path, help="what `workloads.py --json` wrote, perhaps on another machine")
    parser.add_argument("--docs", type=Path, default=DOCS, help="the folder of performance.md")
    options = parser.parse_args()

    page = options.docs / "performance.md"
    before, header, rest = page.read_text(encoding="utf-8").partition(HEADER)
    if not header:
        sys.exit(f"{page} has no table with the columns {', '.join(report.FAMILY_COLUMNS)}")
    table, after = rest.split("\n\n", 1)
    if options.rows or options.measure is not None:
        rows = read_rows(options.rows) if options.rows else measure(options.measure)
        table = report.family_table(rows).removeprefix(HEADER)
        page.write_text(f"{before}{HEADER}{table}\n\n{after}", encoding="utf-8")
    draw(table, options.docs / "families.svg")


if __name__ == "__main__":
    main()
