"""Rows as they come, and Markdown tables of them."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

from .cases import UNRANKED
from .worker import Row

HEAVY_MICROSECONDS = 50
FAMILY_COLUMNS = ["family", "geomean", "heavy", "worst", "by count"]
FAMILY_TITLES = {
    "conv": "convolution",
    "conv-backward": "convolution's gradients",
    "conv-grouped": "grouped and depthwise convolution",
    "matmul": "matrix products",
}


def collect(rows: Iterable[Row], path: Path | None, line_of: Callable[[Row], str]) -> list[Row]:
    """Prints and saves each row at once, so that a run that is cut short keeps what it has measured."""
    kept = []
    with open(path or os.devnull, "w", encoding="utf-8") as file:
        for row in rows:
            print(json.dumps(row), file=file, flush=True)
            # Names come from files, which must not steer the terminal.
            print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", line_of(row)), flush=True)
            kept.append(row)
    return kept


def load(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def markdown(columns: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(cells)} |" for cells in [columns, *lines])
    return "\n".join([header, "|---" * len(columns) + "|", *body])


def bold(cells: Iterable[str]) -> list[str]:
    return [cell and f"**{cell}**" for cell in cells]


def ranked(rows: list[Row]) -> list[Row]:
    return [row for row in rows if "us" in row and row["family"] not in UNRANKED]


def _figures(rows: list[Row]) -> list[str]:
    ratios = [row["torch_us"] / row["us"] for row in rows]
    heavy = [ratio for ratio, row in zip(ratios, rows, strict=True) if row["torch_us"] > HEAVY_MICROSECONDS]
    theirs, ours = (sum(row[key] * row["count"] for row in rows) for key in ("torch_us", "us"))
    values = geometric_mean(ratios), heavy and geometric_mean(heavy), min(ratios), ours and theirs / ours
    return [f"{value:.2f}" if value else "-" for value in values]


def family_table(timed: list[Row]) -> str:
    """PyTorch's time over ours, with the best family first."""
    lines = [
        [FAMILY_TITLES.get(family, family), *_figures([row for row in timed if row["family"] == family])]
        for family in sorted({row["family"] for row in timed})
    ]
    lines.sort(key=lambda line: -float(line[1]))
    if counted := ranked(timed):
        lines.append(bold(["all", *_figures(counted)]))
    return markdown(FAMILY_COLUMNS, lines)
