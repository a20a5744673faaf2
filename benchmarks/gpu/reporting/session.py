"""One run of the report: its processes, its allowance of time, and what it has found."""

import argparse
import importlib.util
import json
import os
import shlex
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from .cases import CUDNN, FORMS, USUAL, Case, Environment, Form

BUNDLE = Path(__file__).resolve().parent.parent
NO_TIME = "there was no time left for it"

Json: TypeAlias = Any
T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    command: str
    # None if it was stopped, or there was no time left to start it.
    status: int | None
    output: str
    errors: str

    def complaint(self) -> str:
        if self.status is None:
            return "it did not end in time" if self.errors != NO_TIME else NO_TIME
        ending = f"signal {-self.status} ended it\n" if self.status < 0 else ""
        return ending + first_lines(self.errors or self.output, 8)


@dataclass(frozen=True)
class Finding:
    # WRONG and CODE fail the run. SLOW is a missed target, and UNTESTED is what could not be run.
    kind: str
    title: str
    detail: str


@dataclass
class Row:
    case: Case
    form: Form
    seconds: float
    launches: int
    waits: int
    peers: dict[str, float] = field(default_factory=dict)


def first_lines(text: str, count: int) -> str:
    return "\n".join(line[:240] for line in text.strip().splitlines()[:count])


def library_folders() -> Environment:
    """Where NVIDIA's wheels, for CUDA 12 or 13, have put their libraries, unless the environment names folders."""
    wheels = importlib.util.find_spec("nvidia")
    places = map(Path, (wheels and wheels.submodule_search_locations) or [])
    folders = [str(folder) for place in places for folder in sorted(place.glob("*/lib"))]
    if not folders:
        return {}
    # cuDNN opens its parts, and cuBLAS, by their names alone.
    CUDNN.environment["LD_LIBRARY_PATH"] = ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders]))
    return {"RAIDO_CUDA_LIBRARIES": os.environ.get("RAIDO_CUDA_LIBRARIES") or ":".join(folders)}


class Session:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.start = time.monotonic()
        self.environment = library_folders()
        self.is_cuda = options.device.startswith("cuda")
        self.findings: list[Finding] = []
        self.rows: list[Row] = []
        self.lines: list[str] = []
        # The share of the time that the present stage must end within.
        self.share = 1.0

    def say(self, text: str) -> None:
        self.lines.append(text)
        print(text, flush=True)

    def stage(self, title: str, share: float) -> None:
        self.share = share
        self.say(f"[{time.monotonic() - self.start:3.0f} s] {title}")

    def find(self, kind: str, title: str, detail: str) -> None:
        self.findings.append(Finding("UNTESTED" if detail.startswith(NO_TIME) else kind, title, detail))

    def seconds_left(self) -> float:
        return float(self.start + self.share * self.options.seconds - time.monotonic())

    def run(self, words: Sequence[object], environment: Environment, limit: float = 90, given: str = "") -> Outcome:
        arguments, environment = [str(word) for word in words], self.environment | environment
        shown = [f"{name}={value}" for name, value in environment.items() if name != "RAIDO_GPU_DUMP"]
        command = shlex.join([*shown, *arguments])
        if self.seconds_left() < 1:
            return Outcome(command, None, "", NO_TIME)
        # Files rather than pipes: what it printed survives a timeout, and no grandchild can keep us waiting.
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            try:
                status: int | None = subprocess.run(
                    arguments,
                    input=given.encode(),
                    stdout=output,
                    stderr=errors,
                    cwd=BUNDLE,
                    env=os.environ | environment,
                    timeout=min(limit, self.seconds_left()),
                ).returncode
            except subprocess.TimeoutExpired:
                status = None
            output.seek(0)
            errors.seek(0)
            return Outcome(command, status, output.read(), errors.read())

    def words(self, *words: object) -> list[object]:
        return ["./bench-gpu", "--device", self.options.device, *words]

    def ask(self, kind: str, title: str, words: Sequence[object], environment: Environment) -> Json:
        """The answer of `bench-gpu`. Where it fails there is none, and a finding instead."""
        outcome = self.run(self.words(*words), environment)
        if outcome.status == 0:
            return json.loads(outcome.output)
        self.find(kind, title, f"{outcome.complaint()}\nrepeat: {outcome.command}")
        return None

    def each(self, work: Callable[..., T], jobs: Iterable[tuple[Any, ...]]) -> list[T]:
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            return list(pool.map(lambda job: work(*job), jobs))

    def forms_of(self, case: Case) -> list[Form]:
        fitting = (form for form in FORMS if form.family in (None, case.family))
        forms = [form for form in fitting if self.is_cuda or not form.is_cuda_only]
        return [USUAL] if self.options.quick else forms

    def kernels_of(self, case: Case, form: Form) -> Path:
        return self.scratch / "kernels" / "-".join([case.name, *form.name.split()])

    def trace(self, words: Sequence[object], form: Form) -> list[str]:
        """The lines of each launch, with its time. After a fault, the last names the kernel."""
        errors = self.run(self.words(*words), form.environment | {"RAIDO_GPU_TRACE": "1"}, 30).errors
        return [
            line.strip() for line in errors.rpartition("warm\n")[2].splitlines() if " us  " in line or "driver" in line
        ]

    def show_findings(self) -> None:
        """A fault that many cases share is told once, and the gravest come last, where a cut log keeps them."""
        for kind in ["UNTESTED", "SLOW", "CODE", "WRONG"]:
            alike: dict[str, list[Finding]] = {}
            for finding in (finding for finding in self.findings if finding.kind == kind):
                alike.setdefault(first_lines(finding.detail, 1), []).append(finding)
            for first, *others in alike.values():
                also = f" (and {', '.join(other.title for other in others)})" if others else ""
                self.say(
                    f"\n{kind} {first.title}{also}\n" + "\n".join(f"  {line}" for line in first.detail.splitlines())
                )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.txt").write_text("\n".join(self.lines) + "\n")
        data = {"rows": [asdict(row) for row in self.rows], "findings": [asdict(each) for each in self.findings]}
        (folder / "report.json").write_text(json.dumps(data, indent=1))
        with tarfile.open(folder / "kernels.tar.gz", "w:gz") as archive:
            for kernels in sorted(self.scratch.glob("kernels/*")):
                archive.add(kernels, kernels.name)
