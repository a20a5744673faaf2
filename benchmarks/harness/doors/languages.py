"""The rows of the doors that workers serve: Rust's arrays, Ruby's faces and kernels, and Python."""

import compileall
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ..commands import require
from ..contender import BENCHMARKS, Contender, Environment, Row
from ..setting import Setting
from ..workload import RAIDO, Facts
from .workers import InNewWorker, InWorker, Worker

#: The files in ruby/suites/ of each door.
RUBY_SUITES = {"carray": ["eager"], "numo": ["numo", "neural"], "kernels": ["kernels"]}
#: The first call waits for the code that hot work gets anyway, so that no time is spent on warming it.
WARM = {"RAIDO_TIER": "compile"}


def rust_rows(setting: Setting, cleanup: ExitStack) -> Iterator[Row]:
    own = Worker([setting.find("bench-arrays")], WARM)
    return _rows("rust", own, _python_worker("peers", BENCHMARKS / "arrays"), cleanup)


def python_rows(setting: Setting, cleanup: ExitStack) -> Iterator[Row]:
    extension = setting.find("libraido_python.so")
    shutil.copytree(BENCHMARKS.parent / "python/raido", setting.scratch / "python/raido")
    # An installer does this too, and the peers have had it done.
    compileall.compile_dir(setting.scratch / "python/raido", quiet=1)
    setting.link("python/raido/_native.abi3.so", extension)
    worker = _python_worker("workloads", BENCHMARKS / "python", setting.scratch / "python")
    return _rows("python", worker.with_environment(WARM), worker, cleanup)


def ruby_rows(door: str, setting: Setting, cleanup: ExitStack) -> Iterator[Row]:
    require("ruby")
    setting.link("ruby/raido/raido_ruby.so", setting.find("libraido_ruby.so", "raido/raido_ruby.so"))
    folders = [setting.scratch / "ruby", BENCHMARKS.parent / "ruby/lib", *setting.ruby_rivals]
    for suite in RUBY_SUITES[door]:
        worker = Worker(["ruby", *(f"-I{folder}" for folder in folders), BENCHMARKS / "ruby/worker.rb", suite], WARM)
        yield from _rows(door, worker, worker, cleanup)


def _python_worker(module: str, *folders: Path) -> Worker:
    path = os.pathsep.join(map(str, [BENCHMARKS, *folders]))
    return Worker([sys.executable, "-B", "-m", "harness.worker", module], {"PYTHONPATH": path, "JAX_ENABLE_X64": "1"})


def _rows(door: str, own: Worker, theirs: Worker, cleanup: ExitStack) -> Iterator[Row]:
    """The peers' worker lists the rows.

    Raido gets a new process for each row, so that it has no memory in reserve. So does a peer in Ruby, whose heap
    would otherwise be in a better state. Python's peers take seconds to load, and share one.
    """
    cleanup.callback(theirs.close)
    is_ruby = door in RUBY_SUITES

    def in_own(facts: Facts, environment: Environment) -> Contender:
        return InWorker(own.with_environment(environment), facts, RAIDO, owns_worker=True, counts_process=is_ruby)

    def in_theirs(facts: Facts, name: str) -> Contender:
        return InWorker(theirs, facts, name, owns_worker=is_ruby, counts_process=is_ruby)

    def in_new(facts: Facts, name: str) -> Contender:
        return InNewWorker(own if name == RAIDO else theirs, facts, name)

    for listed in theirs.ask("rows"):
        names = [name for name in listed.pop("contenders") if name != RAIDO]
        facts = Facts(**listed)
        peers = {name: partial(in_theirs, facts, name) for name in names}
        yield Row(door, facts, partial(in_own, facts), peers, cold=partial(in_new, facts), has_collector=is_ruby)
