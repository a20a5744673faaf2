"""Runs commands that end by themselves, and times whole commands as contenders."""

import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from .contender import LIMIT_SECONDS, Absent, Environment, Failure, Trial, Turn

Words = Sequence[str | Path]


@dataclass(frozen=True)
class Finished:
    output: bytes
    turn: Turn


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(words: Words, environment: Environment | None = None, source: Path = Path(os.devnull)) -> Finished:
    """Standard input comes from the file `source`."""
    variables = {**os.environ, **(environment or {})}
    with source.open("rb") as stdin, tempfile.TemporaryFile() as errors:
        start, used = time.perf_counter(), _children_seconds()
        # In a group of its own, so that a compiler's children end with it.
        with subprocess.Popen(
            words, stdin=stdin, stdout=subprocess.PIPE, stderr=errors, env=variables, process_group=0
        ) as process:
            try:
                output, _ = process.communicate(timeout=LIMIT_SECONDS)
            except subprocess.TimeoutExpired:
                raise Failure(f"it has not ended after {LIMIT_SECONDS} s") from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        turn = Turn(time.perf_counter() - start, _children_seconds() - used)
        if process.returncode != 0:
            errors.seek(0)
            message = " ".join(errors.read(300).decode(errors="replace").split())
            raise Failure(f"exit status {process.returncode}: {message}")
    return Finished(output, turn)


def run_with_peak(words: Words, environment: Environment, source: Path) -> Finished:
    """A child of this process would inherit its peak of resident bytes, so GNU time steps between."""
    with tempfile.NamedTemporaryFile("r") as record:
        finished = run(["time", "--format=%M", "--output", record.name, *words], environment, source)
        return Finished(finished.output, replace(finished.turn, peak_bytes=1024 * int(record.read())))


def require(*programs: str) -> None:
    for program in programs:
        if shutil.which(program) is None:
            raise Absent(f"`{program}` is not on the path")


def mean(turns: Sequence[Turn]) -> Turn:
    return Turn(sum(t.seconds for t in turns) / len(turns), sum(t.processor_seconds for t in turns) / len(turns))


@dataclass
class Command:
    """A call is a whole process, and its result is the first number that it prints."""

    words: Words
    environment: Environment = field(default_factory=dict)
    source: Path = Path(os.devnull)
    #: Whether each call finds Raido's cache empty.
    is_cold: bool = True

    def start(self) -> Trial:
        require(str(self.words[0]))
        with tempfile.TemporaryDirectory() as cache:
            finished = run_with_peak(self.words, self._environment(cache), self.source)
        numbers = re.findall(rb"\d+", finished.output)[:1]
        return Trial([np.array(numbers, dtype=float)], finished.turn, self.is_cold)

    def time(self, calls: int) -> Turn:
        return mean([self._call() for _ in range(calls)])

    def stop(self) -> None:
        pass

    def _call(self) -> Turn:
        with tempfile.TemporaryDirectory() as cache:
            return run(self.words, self._environment(cache), self.source).turn

    def _environment(self, empty_cache: str) -> Environment:
        return {**self.environment, "RAIDO_CACHE": empty_cache} if self.is_cold else self.environment
