"""Races whole models, and attention alone, on PyTorch and on tilewright, each eager and compiled.

Models run as their users run them: autocast, channels-last images, fused AdamW, Inductor, and for `generate` a
static cache, with CUDA graphs on PyTorch's side. Training takes batches of 64 images, 16 x 512 tokens (BERT) and
4 x 1,024 (GPT-2). Llama has 8 layers of width 2,048, and generates 32 tokens after 128. Attention is in bf16.

Each side of each work has a process. They take their first steps at the same time, and are then timed one by one:
after 0.7 s of warm-up, the median of three rounds of about 0.25 s. Memory is the allocator's peak in use during
those. The first result must be within 5% of PyTorch's, which finds a broken model and does not measure accuracy.

It prints each row as it ends, and then Markdown tables. A side that fails is a row, the others still run, and the
exit status is then 1. The models need torchvision and transformers, and download nothing.
"""

import argparse
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from harness import report, standings
from harness.lineup import GROUPS, SIDES, WORKS
from harness.worker import Row, Worker

AGREEMENT = 0.05


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, names = parser.add_argument, [*GROUPS, *WORKS]
    add("--works", nargs="+", choices=names, default=["models"], metavar="NAME", help=f"of {', '.join(names)}")
    add("--sides", nargs="+", choices=SIDES, default=list(SIDES), metavar="NAME", help=f"of {', '.join(SIDES)}")
    add("--together", type=int, default=3, metavar="N", help="works that share the GPU's memory at once (default: 3)")
    add("--patience", type=float, default=240, metavar="SECONDS", help="for first steps, or one timing (default: 240)")
    add("--cold", action="store_true", help="give each side empty caches, and turn the driver's own off")
    add("--tiny", action="store_true", help="tiny works beside PyTorch on the CPU, to try this without a GPU")
    add("--against", choices=["cuda", "cpu"], help="PyTorch's device (default: CUDA, unless the works are tiny)")
    add("--json", type=Path, metavar="FILE", help="gets a line for each work and side, as it ends")
    add("--rows", nargs="+", type=Path, metavar="FILE", help="run nothing, and tabulate what --json wrote")
    options = parser.parse_args()
    if options.together < 1:
        parser.error("--together must be 1 or more")
    options.against = options.against or ("cpu" if options.tiny else "cuda")
    return options


def empty_caches(folder: str) -> dict[str, str]:
    places = {name: f"{folder}/{name}" for name in ("TILEWRIGHT_CACHE", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")}
    return places | {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}


def compare_results(rows: list[Row]) -> None:
    """Replaces each row's first result with how far it is from that of its work's first side."""
    references: dict[str, tuple[str, list[float]]] = {}
    for row in rows:
        if (result := row.pop("result", None)) is None:
            continue
        if not all(map(math.isfinite, result)):
            row["error"] = "the first result is not finite"
            continue
        side, reference = references.setdefault(row["work"], (row["side"], result))
        if side == row["side"]:
            continue
        distance = math.dist(result, reference) if len(result) == len(reference) else math.inf
        row |= {"against": side, "difference": distance / (math.hypot(*reference) or 1)}
        if row["difference"] > AGREEMENT:
            row["error"] = f"the first result differs from that of {side} by {row['difference']:.2g} (relative L2)"


def race(works: list[str], options: argparse.Namespace) -> Iterator[Row]:
    rows = [{"work": work, "side": side} for work in works for side in SIDES if side in options.sides]
    with ExitStack() as stack:
        workers = []
        for row in rows:
            environment = {}
            if options.cold:
                environment = empty_caches(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            settings = (options.against, options.tiny, environment)
            worker = Worker("harness.side", "Side", row["work"], row["side"], *settings)
            workers.append(stack.enter_context(worker))
            worker.begin("start")
        deadline = time.monotonic() + options.patience
        for row, worker in zip(rows, workers, strict=True):
            row |= worker.finish(deadline)
            if "error" in row:
                worker.stop()
        compare_results(rows)
        for row, worker in zip(rows, workers, strict=True):
            if "error" not in row:
                row |= worker.ask(options.patience, "measure")
            worker.stop()
            yield row


def line_of(row: Row) -> str:
    heading = f"{row['work']:16}{row['side']:15}"
    if "error" in row:
        return f"{heading}FAILED: {row['error']}"
    memory = f"{row['mib']:7.0f} MiB" if "mib" in row else ""
    check = f"{row['difference']:.1e} from {row['against']}" if "against" in row else "the reference"
    return f"{heading}{row['ms']:10.3f} ms {memory:11} first step {row['first_s']:5.1f} s, its result {check}"


def main() -> int:
    options = parse_options()
    if options.rows:
        rows = [row for path in options.rows for row in report.load(path)]
    else:
        works = list(dict.fromkeys(work for name in options.works for work in GROUPS.get(name, [name])))
        heats = [works[at : at + options.together] for at in range(0, len(works), options.together)]
        rows = report.collect((row for heat in heats for row in race(heat, options)), options.json, line_of)
    print(f"\n{standings.tables(rows)}")
    return int(any("error" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
