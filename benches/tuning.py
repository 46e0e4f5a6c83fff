"""Times a workload without tuning and with it, and prints the share of the tuned speed that the estimates reach."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any


def run(program: str, arguments: list[str]) -> list[dict[str, Any]]:
    # An empty cache, so that every problem is tuned on this driver and this build.
    with tempfile.TemporaryDirectory() as cache:
        environment = {name: value for name, value in os.environ.items() if name != "TILEWRIGHT_TUNE"}
        environment["TILEWRIGHT_CACHE"] = cache
        command = [program, "run", "--json", *arguments]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    if done.returncode:
        failures = [f"line {row['line']}: {row['error']}" for row in rows if "error" in row]
        sys.exit("\n".join([*failures, f"{program} failed"]))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `tilewright run`.")
    parser.add_argument("--program", default="tilewright", help="a release build")
    parser.add_argument("--file", default=str(Path(__file__).with_name("products.txt")), help="the workload")
    options, others = parser.parse_known_args()
    estimated, tuned = (run(options.program, [options.file, *others, *more]) for more in ([], ["--tune"]))
    shares = []
    print(f"{'untuned µs':>11}{'tuned µs':>11}{'share':>7}")
    for before, after in zip(estimated, tuned, strict=True):
        shares.append(after["us"] / before["us"])
        print(f"{before['us']:11.1f}{after['us']:11.1f}{shares[-1]:7.2f}  {before['op']} {before['args']}")
    print(f"{len(shares)} cases: geomean {geometric_mean(shares):.2f}, worst {min(shares):.2f}")


if __name__ == "__main__":
    main()
