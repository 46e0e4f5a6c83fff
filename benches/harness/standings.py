"""The race's rows as Markdown tables: time, memory and first step."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean

from .lineup import GROUPS, SIDES, WORKS
from .report import bold, markdown
from .worker import Row


@dataclass
class Table:
    caption: str
    key: str
    spell: Callable[[float], str]
    #: By title: the sides whose least figure is the numerator, and the side that is the denominator.
    ratios: dict[str, tuple[list[str], str]]


TABLES = [
    Table(
        "Time in ms. A ratio is PyTorch's time over ours, so above 1 is a win.",
        "ms",
        lambda ms: f"{ms:.3f}" if ms < 1 else f"{ms:.2f}" if ms < 10 else f"{ms:,.1f}",
        {
            "compiled, against PyTorch's best": (["torch-eager", "torch-compiled"], "compiled"),
            "eager, against eager": (["torch-eager"], "eager"),
        },
    ),
    Table(
        "Peak memory in MiB. A ratio is ours over eager PyTorch's, so below 1 is a win.",
        "mib",
        "{:,.0f}".format,
        {"compiled, ratio": (["compiled"], "torch-eager"), "eager, ratio": (["eager"], "torch-eager")},
    ),
    Table(
        "The first step in seconds, compiling included. A ratio is ours over Inductor's, so below 1 is a win.",
        "first_s",
        "{:.1f}".format,
        {"compiled, ratio": (["compiled"], "torch-compiled")},
    ),
]


def _mean(ratios: list[float], works: int) -> str:
    """A mean that lacks some of the works says so."""
    if not ratios:
        return "-"
    return f"{geometric_mean(ratios):.2f}" + ("" if len(ratios) == works else f" ({len(ratios)} of {works})")


def _render(table: Table, works: list[str], sides: list[str], rows: dict[tuple[str, str], Row]) -> str:
    ratios = {title: [] for title, (above, below) in table.ratios.items() if {*above, below} <= set(sides)}
    lines = []
    for work in works:
        found = {side: rows.get((work, side), {}) for side in sides}
        figures = {side: row[table.key] for side, row in found.items() if table.key in row and "error" not in row}
        cells = [WORKS[work].title]
        for side, row in found.items():
            cells.append(table.spell(figures[side]) if side in figures else "failed" if "error" in row else "-")
        for title, column in ratios.items():
            above, below = table.ratios[title]
            is_known = all(figures.get(side) for side in (*above, below))
            if is_known:
                column.append(min(figures[side] for side in above) / figures[below])
            cells.append(f"{column[-1]:.2f}" if is_known else "-")
        lines.append(cells)
    if ratios:
        lines.append(bold(["geomean", *[""] * len(sides), *(_mean(column, len(works)) for column in ratios.values())]))
    return f"{table.caption}\n\n{markdown(['work', *(SIDES[side][0] for side in sides), *ratios], lines)}"


def tables(rows: list[Row]) -> str:
    """Of two rows for one work and side, the later counts."""
    latest = {(row["work"], row["side"]): row for row in rows}
    parts = []
    for group in GROUPS.values():
        works = [work for work in group if any((work, side) in latest for side in SIDES)]
        sides = [side for side in SIDES if any((work, side) in latest for work in works)]
        parts += [_render(table, works, sides, latest) for table in TABLES if works]
    return "\n\n".join(parts)
