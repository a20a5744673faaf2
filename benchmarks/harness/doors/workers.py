"""The driver's side of the workers' protocol, which docs/benchmarking.md describes."""

import ctypes
import json
import os
import select
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..commands import Words, mean
from ..contender import LIMIT_SECONDS, Absent, Environment, Failure, Result, Trial, Turn
from ..workload import Facts

#: How long to wait for a worker's idle threads to stop spinning.
SETTLE_SECONDS = 0.25
LIBC = ctypes.CDLL(None)


class Worker:
    """A process that is started by the first request, and by the next after it has been closed or has died."""

    def __init__(self, words: Words, environment: Environment) -> None:
        self.words, self.environment = words, environment
        self._process: subprocess.Popen[str] | None = None

    def with_environment(self, more: Environment) -> "Worker":
        return Worker(self.words, {**self.environment, **more})

    def ask(self, request: str, **arguments: object) -> Any:  # noqa: ANN401
        process = self._running()
        assert process.stdin and process.stdout
        try:
            print(json.dumps({"request": request, **arguments}), file=process.stdin, flush=True)
            is_ready = select.select([process.stdout], [], [], LIMIT_SECONDS)[0]
            reply = json.loads(process.stdout.readline() if is_ready else "")
        except (BrokenPipeError, json.JSONDecodeError):
            self.close()
            raise Failure(f"the worker has stopped or hung at `{request}`") from None
        if "absent" in reply:
            raise Absent(reply["absent"])
        if "error" in reply:
            raise Failure(reply["error"])
        return reply["value"]

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()

    def processor_seconds(self) -> float:
        clock = ctypes.c_int()
        LIBC.clock_getcpuclockid(self._running().pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def restart_peak(self) -> int:
        """Lowers the peak of resident bytes to their present count, and gives that."""
        (self._folder() / "clear_refs").write_text("5")
        return self.peak_bytes()

    def peak_bytes(self) -> int:
        return 1024 * int((self._folder() / "status").read_text().partition("VmHWM:")[2].split()[0])

    def settle(self) -> None:
        """Waits until no thread runs, since one that spins would take a core from the next contender."""
        deadline = time.monotonic() + SETTLE_SECONDS
        while any(map(_is_running, self._folder().glob("task/*/stat"))) and time.monotonic() < deadline:
            time.sleep(0.002)

    def _folder(self) -> Path:
        return Path("/proc", str(self._running().pid))

    def _running(self) -> "subprocess.Popen[str]":
        if self._process is None:
            pipe, variables = subprocess.PIPE, {**os.environ, **self.environment}
            # In a group of its own, so that Ctrl-C reaches only the driver. It ends with its input.
            self._process = subprocess.Popen(
                self.words, stdin=pipe, stdout=pipe, env=variables, text=True, process_group=0
            )
        return self._process


def _is_running(thread_status: Path) -> bool:
    try:
        return thread_status.read_text().rpartition(")")[2].split()[0] == "R"
    except OSError:  # The thread has ended.
        return False


def _prepare(worker: Worker, facts: Facts, contender: str) -> None:
    worker.ask("prepare", contender=contender, name=facts.name, cells=facts.cells, recipe=facts.recipe)


def _digest(worker: Worker, contender: str) -> Result:
    return [np.array(part, dtype=float) for part in worker.ask("digest", contender=contender)]


@dataclass
class InWorker:
    """One contender's form of a row. A worker that is shared holds several calls at once."""

    worker: Worker
    facts: Facts
    name: str
    owns_worker: bool
    #: Whether its memory is the process's peak, or only what the first call adds to that.
    counts_process: bool

    def start(self) -> Trial:
        _prepare(self.worker, self.facts, self.name)
        resident = self.worker.restart_peak()
        turn = self._turn("first", 1)
        if not self.counts_process:
            turn = replace(turn, peak_bytes=max(self.worker.peak_bytes() - resident, 0))
        return Trial(_digest(self.worker, self.name), turn, is_typical=False)

    def time(self, calls: int) -> Turn:
        return self._turn("time", calls, calls=calls)

    def stop(self) -> None:
        if self.owns_worker:
            self.worker.close()

    def _turn(self, request: str, count: int, **arguments: object) -> Turn:
        used = self.worker.processor_seconds()
        seconds = self.worker.ask(request, contender=self.name, **arguments)
        used = self.worker.processor_seconds() - used
        self.worker.settle()
        return Turn(seconds / count, used / count, self.worker.peak_bytes() if self.counts_process else 0)


@dataclass
class InNewWorker:
    """A call lasts from the start of a process, whose caches are empty, to its first result."""

    worker: Worker
    facts: Facts
    name: str

    def start(self) -> Trial:
        with tempfile.TemporaryDirectory() as cache:
            caches = dict.fromkeys(["RAIDO_CACHE", "NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"], cache)
            worker = self.worker.with_environment({**caches, "RAIDO_TIER": "auto"})
            try:
                start = time.perf_counter()
                _prepare(worker, self.facts, self.name)
                worker.ask("first", contender=self.name)
                turn = Turn(time.perf_counter() - start, worker.processor_seconds(), worker.peak_bytes())
                return Trial(_digest(worker, self.name), turn, is_typical=True)
            finally:
                worker.close()

    def time(self, calls: int) -> Turn:
        return mean([self.start().turn for _ in range(calls)])

    def stop(self) -> None:
        pass
