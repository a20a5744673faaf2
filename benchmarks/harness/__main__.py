"""The driver: gathers the rows of each door, times those that are chosen, and writes the results."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path

from . import machine
from .commands import require
from .conditions import with_conditions
from .contender import Absent, Failure, Row, processors
from .doors import command, languages
from .options import is_chosen, parse
from .output import chart, report
from .output.results import Results, record
from .setting import Setting
from .timing import measure
from .workload import RAIDO

ROWS_ON_SCREEN = 25
ONLY_AVX2 = {
    "RAIDO_TARGET": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def prepare_environment(setting: Setting, threads: int | None) -> None:
    """Every contender inherits the driver's variables and processors."""
    # These would hold a contender to slower code than its own choice.
    for name in ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "CFLAGS", "RAIDO_TIER", "RAIDO_TARGET", "RAIDO_NO_CACHE"]:
        os.environ.pop(name, None)
    if threads:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    counts = ["RAIDO_THREADS", "NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
    os.environ.update(dict.fromkeys(counts, str(processors())), **(ONLY_AVX2 if setting.only_avx2 else {}))
    os.environ.update(RAIDO_CACHE=str(setting.cache / "raido"), NUMBA_CACHE_DIR=str(setting.cache / "numba"))


def rows_of(door: str, setting: Setting, options: argparse.Namespace, cleanup: ExitStack) -> Iterator[Row]:
    match door:
        case "command":
            table = options.table or command.OWN_TABLE
            return command.rows(setting, command.read_table(table, options.root or table.parent))
        case "rust":
            return languages.rust_rows(setting, cleanup)
        case "python":
            return languages.python_rows(setting, cleanup)
        case _:
            return languages.ruby_rows(door, setting, cleanup)


def chosen_rows(setting: Setting, options: argparse.Namespace, absent_doors: dict[str, str]) -> Iterator[Row]:
    """A door's workers last until its last row has been timed."""
    for door in dict.fromkeys(options.doors):
        with ExitStack() as cleanup:
            try:
                rows = [each for row in rows_of(door, setting, options, cleanup) for each in with_conditions(row)]
            except Absent as why:
                absent_doors[door] = str(why)
                print(f"The {door} door is absent: {why}.")
            else:
                yield from (row for row in rows if is_chosen(row, options))


def time_rows(setting: Setting, options: argparse.Namespace) -> tuple[Results, bool]:
    """Also tells whether the run has reached its end. One that is interrupted keeps what it has."""
    require("cc", "time")
    results = Results(machine=machine.measure(setting), absent_doors={}, rows=[])
    clock = attrgetter("processor_seconds" if options.cpu_time else "seconds")
    try:
        for row in chosen_rows(setting, options, results["absent_doors"]):
            results["rows"].append(record(measure(row, options.care, clock), results["machine"]))
            print(report.progress(results["rows"][-1]), flush=True)
    except KeyboardInterrupt:
        return results, False
    return results, True


def merge(files: list[Path]) -> Results:
    """A row that is in several files keeps its last figures."""
    try:
        runs: list[Results] = [json.loads(file.read_bytes()) for file in files]
        rows = {(row["door"], row["group"], row["row"]): row for run in runs for row in run["rows"]}
        timed = {door for door, _, _ in rows}
        absent = {door: why for run in runs for door, why in run["absent_doors"].items() if door not in timed}
        return Results(machine=runs[0]["machine"], absent_doors=absent, rows=list(rows.values()))
    except (ValueError, LookupError, TypeError) as error:
        raise Failure(f"--redraw takes the results.json of earlier runs: {error!r}") from None


def run(options: argparse.Namespace, scratch: Path) -> bool:
    """Whether Raido has run every row, and has been right."""
    built = options.built or [options.target / "release"]
    setting = Setting(built, options.ruby_rivals, options.target / "bench", scratch, options.avx2)
    prepare_environment(setting, options.threads)
    if options.list:
        for row in chosen_rows(setting, options, {}):
            print(row.door, row.facts.group, row.title, sep="\t")
        return True
    folder = options.out or setting.cache
    folder.mkdir(parents=True, exist_ok=True)
    results, has_ended = (merge(options.redraw), True) if options.redraw else time_rows(setting, options)
    if not results["rows"]:
        raise Failure("no row has been timed; --list shows those that there are")
    (folder / "results.json").write_text(json.dumps(results, indent=1))
    (folder / "results.md").write_text(report.markdown(results))
    (folder / "chart.svg").write_text(chart.svg(results))
    print(f"\n{report.markdown(results, ROWS_ON_SCREEN)}\nAll rows, and a chart, are in {folder}.")
    return has_ended and not any(RAIDO in row["failed"] for row in results["rows"])


def main() -> int | str:
    options = parse()
    try:
        with tempfile.TemporaryDirectory(prefix="raido-bench-") as scratch:
            return 0 if run(options, Path(scratch)) else 1
    except (Absent, Failure, OSError) as error:
        return f"error: {error}"
    except KeyboardInterrupt:
        return "Interrupted."


if __name__ == "__main__":
    sys.exit(main())
