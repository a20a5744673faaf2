"""What is timed, as each peer would write it. `src/rows.rs` has the same rows for Raido."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import jax
import numba
import numexpr
import numpy as np

from .inputs import BINS, LAYOUTS, Array, Inputs

jax.config.update("jax_enable_x64", True)

Call = Callable[[], Any]
#: Ready calls, each with its peer's name. The first gives the expected result, and a name's best time counts.
Peers = list[tuple[str, Call]]
Cell = Callable[[Any, Any, Any], Any]


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    peers: Callable[[Inputs], Peers]
    layouts: tuple[str, ...] = LAYOUTS
    most_cells: float = float("inf")
    #: A running sum of 10^8 cells is good to about this.
    tolerance: float = 1e-8


@dataclass(frozen=True)
class Formula:
    """A function of three cells, and how its values are reduced."""

    #: Given NumPy or a module like it.
    cell: Callable[[ModuleType], Cell]
    #: All of it, for numexpr.
    text: str
    reduction: str | None = None
    axis: int | None = None

    def whole(self, module: ModuleType) -> Cell:
        cell, reduction, axis = self.cell(module), self.reduction, self.axis
        return cell if reduction is None else lambda a, b, c: getattr(cell(a, b, c), reduction)(axis=axis)

    def peers(self, inputs: Inputs) -> Peers:
        a, b, c = inputs.operands
        in_numpy, in_numexpr = self.whole(np), numexpr.NumExpr(self.text)
        peers: Peers = [
            ("NumPy", lambda: in_numpy(a, b, c)),
            ("numexpr", lambda: in_numexpr(a, b, c, ex_uses_vml=False)),
        ]
        # Threads only slow small work down.
        for parallel in [False] * (inputs.cells <= 10**4) + [True] * (inputs.cells >= 10**4):
            peers.append(("Numba", self.in_numba(inputs, parallel)))
        return [*peers, ("JAX", self.in_jax(inputs))]

    def in_numba(self, inputs: Inputs, parallel: bool) -> Call:
        a, b, c = inputs.operands
        loops = numba_loops(self, inputs.layout == "broadcast", parallel)
        loops.compile(tuple(map(numba.typeof, (a, b, c))))
        return lambda: loops(a, b, c)

    def in_jax(self, inputs: Inputs) -> Call:
        # JAX has no views, so it takes the strides within the compiled function.
        whole, step = self.whole(jax.numpy), inputs.step
        a, b, c = map(jax.device_put, inputs.stored)
        compiled = jax.jit(lambda *stored: whole(*(matrix[:, ::step] for matrix in stored))).lower(a, b, c).compile()
        return lambda: compiled(a, b, c).block_until_ready()

    def masked_peers(self, inputs: Inputs) -> Peers:
        (a, b, c), whole = inputs.masked, self.whole(np.ma)
        return [("numpy.ma", lambda: whole(a, b, c))]


@cache
def numba_loops(formula: Formula, broadcast: bool, parallel: bool) -> Any:  # noqa: ANN401
    """Loops in storage order, over rows in parallel. Sums may be reordered, so that they are vectorised."""
    cell = numba.njit(formula.cell(np), error_model="numpy")
    bands = numba.get_num_threads() if parallel else 1

    def value_at(a: Array, b: Array, c: Array, i: int, j: int) -> float:
        value: float = cell(a[i, j], b[0 if broadcast else i, j], c[i, 0 if broadcast else j])
        return value

    value = numba.njit(value_at, inline="always")

    def elementwise(a: Array, b: Array, c: Array) -> Array:
        result = np.empty(a.shape)
        for i in numba.prange(a.shape[0]):
            for j in range(a.shape[1]):
                result[i, j] = value(a, b, c, i, j)
        return result

    def total(a: Array, b: Array, c: Array) -> float:
        result = 0.0
        for i in numba.prange(a.shape[0]):
            for j in range(a.shape[1]):
                result += value(a, b, c, i, j)
        return result

    def column_sums(a: Array, b: Array, c: Array) -> Array:
        rows, columns = a.shape
        sums = np.empty((bands, columns))
        for band in numba.prange(bands):
            for j in range(columns):
                sums[band, j] = 0.0
            for i in range(band * rows // bands, (band + 1) * rows // bands):
                for j in range(columns):
                    sums[band, j] += value(a, b, c, i, j)
        for other in range(1, bands):
            for j in range(columns):
                sums[0, j] += sums[other, j]
        return sums[0, :]

    def row_maxima(a: Array, b: Array, c: Array) -> Array:
        result = np.empty(a.shape[0])
        for i in numba.prange(a.shape[0]):
            most = -np.inf
            for j in range(a.shape[1]):
                most = max(most, value(a, b, c, i, j))
            result[i] = most
        return result

    loops = {(None, None): elementwise, ("sum", None): total, ("sum", 0): column_sums, ("max", 1): row_maxima}
    fastmath = {"reassoc", "nsz"} if formula.reduction else False
    return numba.njit(loops[formula.reduction, formula.axis], parallel=parallel, fastmath=fastmath)


def in_numpy(function: Callable[..., Any], operands: Callable[[Inputs], list[Array]]) -> Callable[[Inputs], Peers]:
    def peers(inputs: Inputs) -> Peers:
        ready = operands(inputs)
        return [("NumPy", lambda: function(*ready))]

    return peers


def factors(inputs: Inputs, dtype: type) -> list[Array]:
    a, b, _ = inputs.operands
    return [a.astype(dtype), b.astype(dtype).T]


AXPY = Formula(lambda _: lambda a, b, c: a + b * c, "a + b * c")
RATIO = Formula(
    lambda xp: lambda a, b, c: xp.maximum(xp.sqrt(a * c), b - c) / (a + 1.0),
    "maximum(sqrt(a * c), b - c) / (a + 1.0)",
)
WAVE = Formula(lambda xp: lambda a, b, c: xp.exp(-a) * xp.sin(b) + c, "exp(-a) * sin(b) + c")
TOTAL = Formula(AXPY.cell, "sum(a + b * c)", "sum")
COLUMNS = Formula(lambda _: lambda a, b, c: (a - b) ** 2 * c, "sum((a - b) ** 2 * c, axis=0)", "sum", 0)
PEAKS = Formula(lambda _: lambda a, b, c: abs(a - b) * c, "max(abs(a - b) * c, axis=1)", "max", 1)
DENSE = LAYOUTS[:1]

ROWS = [
    Row("axpy", "fused", AXPY.peers),
    Row("ratio", "fused", RATIO.peers),
    Row("wave", "fused", WAVE.peers),
    Row("total", "reductions", TOTAL.peers),
    Row("column-sums", "reductions", COLUMNS.peers),
    Row("row-maxima", "reductions", PEAKS.peers),
    Row("masked-axpy", "masked", AXPY.masked_peers),
    Row("masked-sums", "masked", COLUMNS.masked_peers),
    Row(
        "counts", "bincount", in_numpy(lambda labels: np.bincount(labels, minlength=BINS), lambda x: [x.labels]), DENSE
    ),
    # A product of 10^8 cells takes a minute.
    Row("matmul-f32", "matmul", in_numpy(np.matmul, lambda x: factors(x, np.float32)), DENSE, 10**7, 1e-4),
    Row("matmul-f64", "matmul", in_numpy(np.matmul, lambda x: factors(x, np.float64)), DENSE, 10**7),
    Row("sort-f32", "sort", in_numpy(np.sort, lambda x: [x.operands[0].ravel().astype(np.float32)]), DENSE),
    Row("sort-f64", "sort", in_numpy(np.sort, lambda x: [x.operands[0].ravel()]), DENSE),
    Row("add", "call", in_numpy(np.add, lambda x: x.operands[:2]), DENSE, 10),
]
