"""Builds Futhark programs with Raido and with each CPU configuration of Futhark, and times the executables."""

import functools
import gzip
import hashlib
import math
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..commands import Finished, require, run, run_with_peak
from ..contender import Environment, Failure, Result, Trial, Turn


@dataclass(frozen=True)
class Configuration:
    backend: str
    environment: Environment


def configurations(only_avx2: bool) -> dict[str, Configuration]:
    native = {"CFLAGS": f"-O3 -march={'x86-64-v3' if only_avx2 else 'native'} -std=c99 -pthread -fno-math-errno"}
    ispc = {"ISPCFLAGS": "-O3 --woff --target=avx2-i32x8"} if only_avx2 else {}
    return {
        "multicore": Configuration("multicore", {}),
        "multicore native": Configuration("multicore", native),
        "c native": Configuration("c", native),
        "ispc": Configuration("ispc", ispc),
    }


def _sources(program: Path, seen: set[Path]) -> Iterator[bytes]:
    """The text of a program, and of all that it imports but the prelude."""
    if program.is_file() and program not in seen:
        seen.add(program)
        yield (text := program.read_bytes())
        for name in re.findall(rb'\bimport\s+"([^"]+)"', text):
            yield from _sources((program.parent / f"{name.decode()}.fut").resolve(), seen)


@functools.cache
def _tools() -> bytes:
    """What a rival's build depends on, apart from the program."""
    processor = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    features = re.findall(r"^(?:flags|Features).*", processor, re.MULTILINE)
    return run(["futhark", "--version"]).output + run(["cc", "--version"]).output + repr(features).encode()


def build_rival(program: Path, configuration: Configuration, cache: Path) -> Path:
    """These builds are slow, so they are kept, as is the reason for one that fails."""
    require("futhark", *["ispc"] * (configuration.backend == "ispc"))
    key = hashlib.sha256(b"\0".join([_tools(), repr(configuration).encode(), *_sources(program, set())]))
    executable = cache / f"{program.stem}-{configuration.backend}-{key.hexdigest()[:16]}"
    refusal = Path(f"{executable}.failed")
    if not executable.exists() and not refusal.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            built = Path(folder, "program")
            try:
                run(["futhark", configuration.backend, "-w", program, "-o", built], configuration.environment)
                built.replace(executable)
            except Failure as failure:
                refusal.write_text(str(failure))
    if not executable.exists():
        raise Failure(f"its build has failed, as {refusal} records: {refusal.read_text()}")
    return executable


@functools.cache
def build_own(raido: Path, program: Path, scratch: Path) -> Path:
    executable = Path(tempfile.mkdtemp(dir=scratch), program.stem)
    run([raido, "multicore", "-w", program, "-o", executable])
    return executable


@functools.lru_cache(maxsize=1)
def input_file(raido: Path, program: Path, description: str, scratch: Path) -> Path:
    """One row's arguments. The next row's take their place."""
    kind, *types = description.split() or [""]
    if kind == "random":
        data = run([raido, "dataset", "-b", *(f"--generate={each}" for each in types)]).output
    elif kind.startswith("@"):
        source = program.parent / description.strip()[1:].strip()
        try:
            data = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
        except (OSError, EOFError) as error:
            raise Failure(f"cannot read the input: {error}") from None
    else:
        data = description.encode()
    (path := scratch / "arguments").write_bytes(data)
    return path


def read_values(data: bytes) -> Result:
    """The arrays of Futhark's binary format."""
    values, at = [], 0
    while (at := data.find(b"b", at)) >= 0:
        rank, kind = data[at + 2], data[at + 3 : at + 7].decode().strip()
        shape = np.frombuffer(data, "<u8", rank, at + 7).tolist()
        dtype = np.dtype("u1" if kind == "bool" else f"<{kind[0]}{int(kind[1:]) // 8}")
        values.append(np.frombuffer(data, dtype, math.prod(shape), at + 7 + 8 * rank).reshape(shape))
        at += 7 + 8 * rank + values[-1].nbytes
    return values


@dataclass
class Executable:
    """Each turn is a process, which makes one call to warm up and then times its own calls."""

    build: Callable[[], Path]
    entry: str
    arguments: Callable[[], Path]
    #: None where it has no flag for them.
    threads: int | None
    #: The row's work, which only a run can tell: the bytes of binary arguments and of the results.
    work: dict[str, float]

    def start(self) -> Trial:
        self._words = [str(self.build()), "-e", self.entry]
        self._words += ["--num-threads", str(self.threads)] if self.threads else []
        with tempfile.NamedTemporaryFile() as times:
            finished = run_with_peak([*self._words, "-b", "-r", "1", "-t", times.name], {}, self.arguments())
            turn = _turn(finished, times.read())
        with self.arguments().open("rb") as arguments:
            is_binary = arguments.read(1) == b"b"
        self.work.update(read=self.arguments().stat().st_size if is_binary else 0, written=len(finished.output))
        return Trial(read_values(finished.output), turn, is_typical=True)

    def time(self, calls: int) -> Turn:
        with tempfile.NamedTemporaryFile() as times:
            finished = run([*self._words, "-n", "-r", str(calls), "-t", times.name], source=self.arguments())
            return _turn(finished, times.read())

    def stop(self) -> None:
        pass


def _turn(process: Finished, times: bytes) -> Turn:
    microseconds = [max(int(line), 1) for line in times.split()]
    seconds = 1e-6 * sum(microseconds) / len(microseconds)
    return Turn(seconds, seconds * process.turn.processor_seconds / process.turn.seconds, process.turn.peak_bytes)
