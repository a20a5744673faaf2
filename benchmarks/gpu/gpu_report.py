"""Checks every family of Raido's GPU kernels against the CPU, and times each beside CuPy, PyTorch and JAX.

Each piece of work is a process of its own, so that a fault costs only that piece. The output ends with what to fix.
"""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

HERE = Path(__file__).resolve().parent
BATCHES = 3

# The targets, from docs/gpu.md.
BANDWIDTH_SHARE = 0.85
OVER_CUPY = 2.0
LAUNCH_RATIO = 1.5
# A difference below this is noise.
SLACK = 1.05

Environment = dict[str, str]
# The peers are imported by name, so that their absence is no error, and their arrays therefore have no types.
Tensor: TypeAlias = Any
Formula = Callable[..., Tensor]
Json: TypeAlias = Any
T = TypeVar("T")


@dataclass(frozen=True)
class Form:
    """A setting under which cases run again, to reach other kernels."""

    name: str
    environment: Environment
    family: str | None = None
    is_cuda_only: bool = False
    is_timed: bool = True


USUAL = Form("", {})
SMALL_GROUPS = Form("small groups", {"RAIDO_GPU_GROUP_SIZE": "32", "RAIDO_GPU_THREADS": "128"}, is_timed=False)
SINGLE_PASS = Form("single pass", {"RAIDO_GPU_SINGLE_PASS": "1"}, "scan", is_cuda_only=True)
OWN_TILES = Form("no cuBLAS", {"RAIDO_GPU_NO_LIBRARY": "1"}, "product", is_cuda_only=True)
CUDNN = Form("cuDNN", {"RAIDO_GPU_CUDNN": "1"}, "convolution", is_cuda_only=True)
FORMS = [USUAL, SINGLE_PASS, OWN_TILES, CUDNN, SMALL_GROUPS]


@dataclass(frozen=True)
class Input:
    dtype: str
    shape: list[int]
    bound: int


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    inputs: list[Input]
    bytes: int
    is_wide: bool


def read_cases(described: Iterable[dict[str, Any]]) -> list[Case]:
    return [Case(**{**case, "inputs": [Input(**each) for each in case["inputs"]]}) for case in described]


# The peers. These run in a child process, which prints a line of JSON for each case.


def formulas(xp: ModuleType) -> dict[str, Formula]:
    """The cases for a module with NumPy's functions, which PyTorch has too, but for those that it replaces."""

    def softmax(a: Tensor) -> Tensor:
        powers = xp.exp(a - xp.amax(a, axis=1, keepdims=True))
        return powers / xp.sum(powers, axis=1, keepdims=True)

    def diffusion(a: Tensor) -> Tensor:
        for _ in range(20):
            a = (xp.concatenate([a[:1], a[:-1]]) + xp.concatenate([a[1:], a[-1:]])) / 2
        return a

    return {
        "copy": lambda a: xp.copy(a),
        **dict.fromkeys(["add", "add-f16", "add-f64", "add-row"], lambda a, b: a + b),
        "in-place": lambda a, b: xp.add(a, b, out=a),
        "reversed": lambda a, b: xp.flip(a, (0,)) + b,
        "strided": lambda a: a[1:, ::2] * 2,
        "gather": lambda a, places: a[places],
        "multiply-add": lambda a, b, c: a + b * c,
        "formula": lambda a, b, c: xp.exp(xp.square(a - b) * -0.5) * c + xp.sqrt(a * b),
        "stencil": lambda a: (xp.roll(a, 1, 0) + xp.roll(a, -1, 0) + xp.roll(a, 1, 1) + xp.roll(a, -1, 1)) * 0.25,
        "softmax": softmax,
        "transpose": lambda a: xp.ascontiguousarray(a.T),
        "sum": lambda a: a.sum(),
        "mean-f16": lambda a: a.mean(),
        "dot": lambda a, b: xp.dot(a, b),
        "max": lambda a: a.max(),
        "argmax": lambda a: a.argmax(),
        **dict.fromkeys(["row-sums", "short-row-sums", "long-row-sums"], lambda a: a.sum(1)),
        "column-sums": lambda a: a.sum(0),
        "cumsum": lambda a: xp.cumsum(a, 0, dtype=xp.int32),
        "row-cumsums": lambda a: xp.cumsum(a, 1),
        "column-cumsums": lambda a: xp.cumsum(a, 0),
        "filter": lambda a: a[a > 0.5],
        "bincount": lambda labels: xp.bincount(labels, minlength=256),
        "scatter-add": lambda labels, a: xp.bincount(labels, a, minlength=1 << 20),
        **dict.fromkeys(["sort", "row-sorts"], lambda a: xp.sort(a)),
        "argsort-f64": lambda a: xp.argsort(a),
        **dict.fromkeys(["matmul", "matmul-f16", "matmul-bf16", "matmul-f64", "matmul-batch"], lambda a, b: a @ b),
        "matmul-transposed": lambda a, b: a[:, 3:].T @ b[1:].T,
        "diffusion": diffusion,
    }


DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64", "i32": "int32", "i64": "int64"}


@dataclass(frozen=True)
class Peer:
    formula: Callable[[Case], Formula | None]
    make: Callable[[Input], Any]
    # The seconds that the device takes over what a function queues.
    time: Callable[[Callable[[], Any]], float]


def by_events(
    event: Callable[[], Any], milliseconds: Callable[[Any, Any], float]
) -> Callable[[Callable[[], Any]], float]:
    def measure(work: Callable[[], Any]) -> float:
        start, end = event(), event()
        start.record()
        work()
        end.record()
        end.synchronize()
        return milliseconds(start, end) / 1e3

    return measure


def cupy_peer() -> Peer:
    cupy = importlib.import_module("cupy")
    known = {name: formula for name, formula in formulas(cupy).items() if name != "matmul-bf16"}

    def make(each: Input) -> Tensor:
        cells = cupy.random.random(each.shape, dtype="float32")
        return (cells * each.bound if each.dtype.startswith("i") else cells).astype(DTYPES[each.dtype])

    return Peer(lambda case: known.get(case.name), make, by_events(cupy.cuda.Event, cupy.cuda.get_elapsed_time))


def torch_peer(is_compiled: bool) -> Peer:
    torch = importlib.import_module("torch")
    known: dict[str, Formula] = formulas(torch)
    known |= {
        "copy": lambda a: a.clone(),
        "transpose": lambda a: a.T.contiguous(),
        "convolution": lambda x, w: torch.nn.functional.conv2d(x, w, padding=1),
        "convolution-back": torch.nn.functional.conv_transpose2d,
    }
    torch.backends.cudnn.allow_tf32 = False

    def formula(case: Case) -> Formula | None:
        if is_compiled:
            return torch.compile(known[case.name]) if case.family == "fused" else None
        return known.get(case.name)

    def make(each: Input) -> Tensor:
        dtype = getattr(torch, DTYPES[each.dtype])
        if each.dtype.startswith("i"):
            return torch.randint(each.bound, each.shape, dtype=dtype, device="cuda")
        return torch.rand(each.shape, dtype=dtype, device="cuda")

    return Peer(formula, make, by_events(lambda: torch.cuda.Event(enable_timing=True), torch.cuda.Event.elapsed_time))


def jax_peer() -> Peer:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    # Its default for f32 is TensorFloat-32, which the others do not use.
    jax.config.update("jax_default_matmul_precision", "float32")
    xp = jax.numpy
    known = formulas(xp) | {
        "transpose": lambda a: a.T,
        "bincount": lambda labels: xp.bincount(labels, length=256),
        "scatter-add": lambda labels, a: xp.bincount(labels, a, length=1 << 20),
    }
    # It has neither updates in place nor shapes that depend on values.
    del known["in-place"], known["filter"]

    def make(each: Input) -> Tensor:
        key, dtype = jax.random.key(0), getattr(xp, DTYPES[each.dtype])
        if each.dtype.startswith("i"):
            return jax.random.randint(key, each.shape, 0, each.bound, dtype)
        return jax.random.uniform(key, each.shape, dtype)

    def measure(work: Callable[[], Any]) -> float:
        """JAX offers no events on its stream, so this is the host's clock around a batch of calls."""
        start = time.perf_counter()
        jax.block_until_ready(work())
        return time.perf_counter() - start

    return Peer(lambda case: jax.jit(known[case.name]) if case.name in known else None, make, measure)


PEERS: dict[str, Callable[[], Peer]] = {
    "cupy": cupy_peer,
    "torch": lambda: torch_peer(is_compiled=False),
    "torch.compile": lambda: torch_peer(is_compiled=True),
    "jax": jax_peer,
}


def time_peer(peer: Peer, formula: Formula, case: Case, repeats: int) -> float:
    inputs = [peer.make(each) for each in case.inputs]

    def batch(count: int) -> Tensor:
        for _ in range(count - 1):
            formula(*inputs)
        return formula(*inputs)

    peer.time(lambda: batch(2))
    return min(peer.time(lambda: batch(repeats)) for _ in range(BATCHES)) / repeats


def serve_peer(name: str, repeats: int) -> None:
    peer = PEERS[name]()
    # The fused cases come first, since the targets rest on them and the time may run out.
    for case in sorted(read_cases(json.load(sys.stdin)), key=lambda case: case.family != "fused"):
        try:
            if (formula := peer.formula(case)) is not None:
                print(json.dumps({"case": case.name, "seconds": time_peer(peer, formula, case, repeats)}), flush=True)
        except Exception as error:
            print(json.dumps({"case": case.name, "error": repr(error)[:200]}), flush=True)


# Raido's side.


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


NO_TIME = "there was no time left for it"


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


def title_of(case: Case, form: Form) -> str:
    return f"{case.name} ({form.name})" if form.name else case.name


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
                    cwd=HERE,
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

    def check(self, case: Case, form: Form) -> bool:
        sides = [37, 131] if form is SMALL_GROUPS else [256] if self.options.quick else [37, 1024, 1531]
        words = ["check", case.name, *sides]
        dump = {"RAIDO_GPU_DUMP": str(self.kernels_of(case, form))}
        outcome = self.run(self.words(*words), form.environment | dump)
        if outcome.status == 0:
            if (
                self.is_cuda
                and (form is CUDNN or (form is USUAL and case.family == "product"))
                and not json.loads(outcome.output)["library_calls"]
            ):
                self.find("UNTESTED", title_of(case, form), "NVIDIA's library was not found, or did not take it")
            return True
        lines = [outcome.complaint()]
        if outcome.status is not None:
            lines += [f"launched: {line}" for line in self.trace(words, form)[-4:]]
            lines += self.sanitise(words, form)
        lines += [f"kernels: {self.kernels_of(case, form).name}/ in kernels.tar.gz", f"repeat: {outcome.command}"]
        self.find("WRONG", title_of(case, form), "\n".join(lines))
        return False

    def sanitise(self, words: Sequence[object], form: Form) -> list[str]:
        """What NVIDIA's checkers say of the first few failures."""
        if not self.is_cuda or len(self.findings) > 2 or shutil.which("compute-sanitizer") is None:
            return []
        for tool in ["memcheck", "racecheck"]:
            checker = ["compute-sanitizer", "--tool", tool, "--print-limit", "1", "--error-exitcode", "99"]
            outcome = self.run([*checker, *self.words(*words)], form.environment, 20)
            lines = [line.strip("= ") for line in outcome.output.splitlines() if line.startswith("=====")]
            if lines and " 0 errors" not in lines[-1] and "(0 errors" not in lines[-1]:
                return [f"{tool}: {line}" for line in lines[1:5]]
        return ["memcheck and racecheck find nothing"]

    def inspect(self, case: Case, form: Form, capability: int) -> None:
        folder, title = self.kernels_of(case, form), title_of(case, form)
        # The driver's copy and cuBLAS have no kernels of ours.
        if (
            not folder.exists()
            or (kernels := self.ask("CODE", title, ["inspect", folder, *sorted({75, capability})], {})) is None
        ):
            return
        for kernel in (kernel for kernel in kernels if kernel["spilled_bytes"]):
            where = f"{folder.name}/{Path(kernel['file']).name} ({kernel['strategy']}) on sm_{kernel['capability']}"
            self.find(
                "CODE", title, f"{where} spills {kernel['spilled_bytes']} bytes at {kernel['registers']} registers"
            )
        if case.is_wide and not any(kernel["has_wide_loads"] for kernel in kernels):
            self.find("CODE", title, f"no kernel in {folder.name}/ loads 16 bytes at a time")

    def test_programs(self, form: Form) -> None:
        backend = self.options.device.partition(":")
        words = ["./raido", "test", "tests", f"--backend={backend[0]}", "--concurrency=4", "--timeout=60"]
        outcome = self.run(
            [*words, f"--pass-option=--device=#{backend[2] or 0}"], form.environment, self.options.seconds
        )
        title = f"the language's tests ({form.name or 'as usual'})"
        for failure in outcome.output.split("FAILED ")[1:]:
            self.find("WRONG", title, f"{first_lines(failure, 5)}\nrepeat: {outcome.command}")
        if outcome.status is None:
            self.find("UNTESTED", title, "the time ran out before their end")
        elif outcome.status != 0 and "FAILED " not in outcome.output:
            self.find("WRONG", title, outcome.complaint())

    def time(self, case: Case, form: Form) -> None:
        words = ["time", case.name, self.options.side, self.options.repeats]
        if (answer := self.ask("WRONG", f"timing {title_of(case, form)}", words, form.environment)) is not None:
            self.rows.append(Row(case, form, **answer))

    def time_launch(self) -> None:
        if (answer := self.ask("WRONG", "timing a launch", ["launch"], {})) is None:
            return
        text = f"{answer['engine'] * 1e6:.2f} us for a + b, and {answer['bare'] * 1e6:.2f} us for a bare launch"
        self.say(f"        the host takes {text}")
        if self.is_cuda and answer["engine"] > LAUNCH_RATIO * answer["bare"]:
            self.find("SLOW", "launch", f"{text}; the target is {LAUNCH_RATIO}x. Profile `./bench-gpu launch`.")

    def time_peer(self, name: str, cases: list[Case], limit: float) -> None:
        words = [sys.executable, Path(__file__).name, "--serve-peer", name, "--repeats", self.options.repeats]
        outcome = self.run(words, {}, limit, json.dumps([asdict(case) for case in cases]))
        if outcome.status != 0:
            cause = "the time ran out" if outcome.status is None else "\n".join(outcome.errors.splitlines()[-1:])
            self.find("UNTESTED", f"the peer {name}", cause)
        for answer in (json.loads(line) for line in outcome.output.splitlines() if line.startswith('{"case"')):
            if "error" in answer:
                self.find("UNTESTED", f"{answer['case']} in {name}", answer["error"])
            for row in (row for row in self.rows if row.case.name == answer["case"] and "seconds" in answer):
                row.peers[name] = answer["seconds"]

    def bandwidth_share(self, row: Row) -> float | None:
        copy = next((row for row in self.rows if row.case.name == "copy"), None)
        if copy is None or not row.case.bytes:
            return None
        return row.case.bytes / row.seconds / (copy.case.bytes / copy.seconds)

    def missed_targets(self, row: Row) -> list[str]:
        missed = []
        if (share := self.bandwidth_share(row)) is not None and share < BANDWIDTH_SHARE:
            missed.append(f"{share:.0%} of the copy's bandwidth")
        for name, seconds in row.peers.items():
            if row.case.family == "fused":
                wanted = {"cupy": OVER_CUPY, "torch": 0.0}.get(name, 1 / SLACK)
            else:
                wanted = 0.0 if row.case.bytes or row.form is OWN_TILES else 0.5
            if seconds / row.seconds < wanted:
                missed.append(f"{seconds / row.seconds:.2f}x as fast as {name}")
        return missed

    def judge(self, row: Row) -> None:
        if missed := self.missed_targets(row):
            launches = self.trace(["time", row.case.name, self.options.side, 0], row.form)
            longest = sorted(launches, key=lambda line: -float(line.split()[0]) if " us  " in line else 0)[:3]
            self.find("SLOW", title_of(row.case, row.form), "\n".join([", ".join(missed), *longest]))

    def show_table(self) -> None:
        names = "".join(f"{name:>14}" for name in self.options.peers)
        self.say(f"\n{'microseconds':30}{'raido':>9}{'GB/s':>6}{'copy':>5}{'launches':>9}{'waits':>6}{names}")
        for row in self.rows:
            share = self.bandwidth_share(row)
            speed = f"{row.case.bytes / row.seconds / 1e9:6.0f}{share:5.0%}" if share else " " * 11
            peers = "".join(
                f"{row.peers[name] * 1e6:14.0f}" if name in row.peers else " " * 14 for name in self.options.peers
            )
            line = (
                f"{title_of(row.case, row.form):30}{row.seconds * 1e6:9.0f}{speed}{row.launches:9}{row.waits:6}{peers}"
            )
            self.say(line.rstrip())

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

    def work_through(self, listing: dict[str, Any]) -> None:
        only = self.options.only
        cases = [
            case for case in read_cases(listing["cases"]) if not only or {case.name, case.family} & {*only, "copy"}
        ]
        jobs = [(case, form) for case in cases for form in self.forms_of(case)]
        self.stage(f"{len(jobs)} checks against the CPU, on {listing['device']}", 1.0 if self.options.quick else 0.3)
        passed = [job for job, is_right in zip(jobs, self.each(self.check, jobs), strict=True) if is_right]
        self.ask("WRONG", "errors and a full device", ["faults"], {})
        self.stage(f"{len(passed)} passed; their CUDA code", 1.0 if self.options.quick else 0.35)
        timed = [(case, form) for case, form in passed if form.is_timed]
        self.each(self.inspect, [(case, form, listing["capability"] or 90) for case, form in timed])
        self.stage("timing Raido", 1.0 if self.options.quick else 0.55)
        self.time_launch()
        for case, form in timed[:2] if self.options.quick else timed:
            self.time(case, form)
        for at, name in enumerate(self.options.peers):
            self.stage(f"timing {name}", 0.83)
            self.time_peer(name, cases, self.seconds_left() / (len(self.options.peers) - at))
        if self.is_cuda:
            self.stage("tracing what misses a target", 0.88)
            for row in self.rows:
                self.judge(row)
        if not only and not self.options.quick:
            self.stage("the language's tests", 0.98)
            both = Form("small groups, single pass", SMALL_GROUPS.environment | SINGLE_PASS.environment)
            self.each(self.test_programs, [(USUAL,), (both,)])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda, opencl, cuda:1 and so on")
    parser.add_argument(
        "--out", type=Path, default=Path("gpu-results"), help="the folder for the report and the kernels"
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="only these cases or families")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), help="by default all on CUDA, and none on OpenCL")
    parser.add_argument("--side", type=int, default=8192, help="timed inputs have the square of this in cells")
    parser.add_argument("--repeats", type=int, default=10, help="the calls in each timed batch")
    parser.add_argument("--seconds", type=float, default=470, help="the time that everything has to end within")
    parser.add_argument("--quick", action="store_true", help="check each case at one small size, and time only two")
    parser.add_argument("--serve-peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peers is None:
        options.peers = list(PEERS) if options.device.startswith("cuda") else []
    return options


def main() -> int:
    options = parse_options()
    if options.serve_peer:
        serve_peer(options.serve_peer, options.repeats)
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(options, Path(scratch))
        try:
            if (listing := session.ask("WRONG", "opening the device", ["list", options.side], {})) is not None:
                session.work_through(listing)
                session.show_table()
        finally:
            session.show_findings()
            counts = {
                kind: sum(each.kind == kind for each in session.findings)
                for kind in ["WRONG", "CODE", "SLOW", "UNTESTED"]
            }
            session.stage(
                ", ".join(f"{count} {kind}" for kind, count in counts.items()) + f"; saved in {options.out}", 1.0
            )
            session.save(options.out)
    return int(any(counts[kind] for kind in ["WRONG", "CODE", "UNTESTED"]))


if __name__ == "__main__":
    sys.exit(main())
