"""The cases in CuPy, PyTorch and JAX. They run in a child process, which prints a line of JSON for each."""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAlias

from .cases import Case, Input, read_cases

BATCHES = 3

# The peers are imported by name, so that their absence is no error, and their arrays therefore have no types.
Tensor: TypeAlias = Any
Formula = Callable[..., Tensor]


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


def _time_case(peer: Peer, formula: Formula, case: Case, repeats: int) -> float:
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
                print(json.dumps({"case": case.name, "seconds": _time_case(peer, formula, case, repeats)}), flush=True)
        except Exception as error:
            print(json.dumps({"case": case.name, "error": repr(error)[:200]}), flush=True)
