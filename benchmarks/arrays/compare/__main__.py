"""Times Raido's arrays beside their peers, and checks every result against NumPy's.

"no cc" is Raido's interpreter, "speed-up" is the fastest peer's time over Raido's, and "bandwidth" is
Raido's share of the memory's measured bandwidth, for operands that are too large for the caches.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from typing import Any

from . import report
from .inputs import LAYOUTS, Inputs
from .measure import Digest, measure
from .rows import ROWS, Row

#: Long enough for one contender's idle threads to stop spinning before the next is timed.
PAUSE_SECONDS = 0.02
UNCACHED_CELLS = 10**7


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("cargo xtask bench-arrays", description=__doc__)
    names = list(dict.fromkeys([row.group for row in ROWS] + [row.name for row in ROWS]))
    parser.add_argument("--raido", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rows", nargs="+", choices=names, default=names, metavar="ROW", help=", ".join(names))
    parser.add_argument("--sizes", nargs="+", type=float, default=[10, 1e4, 1e6, 1e8], metavar="CELLS")
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    arguments = parser.parse_args()
    if not all(1 <= size <= 1e10 for size in arguments.sizes):
        parser.error("a size is a number of cells, from 1 to 1e10")
    return arguments


def ask(raido: str, *arguments: object) -> list[dict[str, Any]]:
    """Runs the Rust side, which prints a line of JSON for each answer."""
    output = subprocess.run([raido, *map(str, arguments)], stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def compare(
    row: Row, inputs: Inputs, answer: dict[str, Any], bandwidth: dict[str, float]
) -> tuple[report.Timing, list[str]]:
    """Times the peers on a row that Raido has answered, and names those whose result is not the first peer's."""
    times: dict[str, float] = {}
    digests = []
    for name, call in row.peers(inputs):
        time.sleep(PAUSE_SECONDS)
        seconds, digest = measure(call)
        times[name] = min(seconds, times.get(name, math.inf))
        digests.append((name, digest))
    digests += [(f"Raido {tier}", Digest(**answer[tier]["digest"])) for tier in ("warm", "interpreted")]
    expected = digests[0][1]
    wrong = [name for name, digest in digests if not digest.matches(expected, row.tolerance)]
    floor = None
    if inputs.cells >= UNCACHED_CELLS and row.group in ("fused", "reductions"):
        moved = sum(matrix.nbytes for matrix in inputs.stored) + 8 * math.prod(expected.shape)
        floor = moved / bandwidth["triad" if row.group == "fused" else "read"]
    warm, interpreted = answer["warm"]["seconds"], answer["interpreted"]["seconds"]
    return report.Timing(row, inputs.cells, inputs.layout, warm, interpreted, times, floor), wrong


def main() -> int:
    arguments = parse_arguments()
    chosen = [row for row in ROWS if row.name in arguments.rows or row.group in arguments.rows]
    (bandwidth,) = ask(arguments.raido, "bandwidth")
    print(f"Memory: {bandwidth['read'] / 1e9:.1f} GB/s to read, {bandwidth['triad'] / 1e9:.1f} GB/s for a = b + s * c.")
    report.print_timings_heading()
    timings, failures = [], []
    for cells in map(int, arguments.sizes):
        for layout in arguments.layouts:
            inputs = Inputs(cells, layout)
            rows = [row for row in chosen if layout in row.layouts and cells <= row.most_cells]
            answers = ask(arguments.raido, *inputs.shape, layout, *(row.name for row in rows)) if rows else []
            for row, answer in zip(rows, answers, strict=True):
                timing, wrong = compare(row, inputs, answer, bandwidth)
                report.print_timing(timing)
                timings.append(timing)
                failures += [f"{name} gives another result for {row.name} on {cells} {layout} cells." for name in wrong]
    report.print_means(timings)
    print("", *failures or ["Every result agrees with NumPy's."], sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
