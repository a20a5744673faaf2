"""The rows of the `raido` command: Futhark programs from tables, their compiles, and the start of `raido run`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..commands import Command
from ..contender import BENCHMARKS, Contender, Environment, Failure, Row, processors
from ..setting import Setting
from ..workload import Facts
from . import futhark

DOOR = "command"
OWN_TABLE = BENCHMARKS / "futhark/rows.tsv"
#: That of Futhark's own test runner.
TOLERANCE = 0.002


@dataclass(frozen=True)
class Line:
    """A line of a table. Columns after the entry point may be left out."""

    name: str
    program: Path
    entry: str
    input: str
    group: str
    conditions: list[str]
    work: dict[str, float]


def read_table(table: Path, root: Path) -> list[Line]:
    lines = []
    for number, text in enumerate(table.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        if not text.strip() or text.startswith("#"):
            continue
        try:
            lines.append(_read_line([column.strip() for column in text.rstrip().split("\t")], root, table.stem))
        except ValueError as error:
            raise Failure(f"{table}:{number}: {error}") from None
    if not lines:
        raise Failure(f"{table} has no row")
    return lines


def _read_line(columns: list[str], root: Path, usual_group: str) -> Line:
    if not 3 <= len(columns) <= 6 or not all(columns[:3]):
        raise ValueError("expected a name, a program, an entry and an input, apart by tabs")
    name, program, entry, arguments, group, more = [*columns, "", "", ""][:6]
    if not (root / program).is_file():
        raise ValueError(f"there is no {root / program}")
    words = [word.partition("=") for word in more.split()]
    conditions = [word for word, equals, _ in words if not equals]
    work = {kind: float(count) for kind, equals, count in words if equals}
    return Line(name, (root / program).resolve(), entry, arguments, group or usual_group, conditions, work)


def rows(setting: Setting, lines: list[Line]) -> Iterator[Row]:
    raido = setting.find("raido")
    yield from (_run_row(setting, raido, line) for line in lines)
    # Each program once, under the name of its only row or else of its file.
    programs = [line.program for line in lines]
    names = {line.program: line.name if programs.count(line.program) == 1 else line.program.name for line in lines}
    yield from (_compile_row(setting, raido, name, program) for program, name in names.items())
    yield from _start_rows(setting, raido)


def _run_row(setting: Setting, raido: Path, line: Line) -> Row:
    arguments = partial(futhark.input_file, raido, line.program, line.input, setting.scratch)
    work = dict(line.work)

    def own(environment: Environment) -> Contender:
        build = partial(futhark.build_own, raido, line.program, setting.scratch)
        threads = int(environment.get("RAIDO_THREADS", processors()))
        return futhark.Executable(build, line.entry, arguments, threads, work)

    def rival(configuration: futhark.Configuration) -> Contender:
        build = partial(futhark.build_rival, line.program, configuration, setting.cache / "futhark")
        threads = None if configuration.backend == "c" else processors()
        return futhark.Executable(build, line.entry, arguments, threads, work)

    facts = Facts(name=line.name, group=line.group, tolerance=TOLERANCE, work=work, also=line.conditions)
    configurations = futhark.configurations(setting.only_avx2)
    return Row(DOOR, facts, own, {name: partial(rival, each) for name, each in configurations.items()})


def _compile_row(setting: Setting, raido: Path, name: str, program: Path) -> Row:
    arguments: list[str | Path] = ["multicore", "-w", program, "-o", setting.scratch / "compiled"]
    facts = Facts(name=f"compile {name}", group="compile", tolerance=None)
    peers = {"futhark multicore": partial(Command, ["futhark", *arguments])}
    return Row(DOOR, facts, partial(Command, [raido, *arguments]), peers, condition="cold")


def _start_rows(setting: Setting, raido: Path) -> Iterator[Row]:
    program, source = OWN_TABLE.with_name("squares.fut"), setting.scratch / "squares.in"
    source.write_text("[1, 2, 3]")
    peers = {"futhark run": partial(Command, ["futhark", "run", program], source=source)}
    for name, is_cold in [("raido run, empty cache", True), ("raido run, warm cache", False)]:
        own = partial(Command, [raido, "run", program], source=source, is_cold=is_cold)
        yield Row(DOOR, Facts(name=name, group="start"), own, peers, condition="cold")
