"""Elementwise formulas and their reductions, which each peer runs from the same text."""

import hashlib
import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from harness.workload import Call

from .inputs import Array, Inputs

Contenders = dict[str, Callable[..., Call]]

NUMEXPR_TYPES = ("i32", "i64", "f32", "f64", "complex128")
HALVES = ("f16", "bf16")

# Numba's loops, by reduction and axis. They run in storage order, over rows in parallel.
LOOPS = {
    (None, None): """
    result = np.empty(a.shape, a.dtype)
    for i in prange(rows):
        for j in range(columns):
            result[i, j] = {cell}
    return result""",
    ("sum", None): """
    result = {zero}
    for i in prange(rows):
        for j in range(columns):
            result += {cell}
    return result""",
    ("sum", 0): """
    sums = np.empty(({bands}, columns + 8 * ({bands} > 1)))  # The padding keeps threads off each other's cache lines.
    for band in prange({bands}):
        for j in range(columns):
            sums[band, j] = 0.0
        for i in range(band * rows // {bands}, (band + 1) * rows // {bands}):
            for j in range(columns):
                sums[band, j] += {cell}
    for other in range(1, {bands}):
        for j in range(columns):
            sums[0, j] += sums[other, j]
    return sums[0, :columns]""",
    ("sum", 1): """
    result = np.empty(rows)
    for i in prange(rows):
        total = 0.0
        for j in range(columns):
            total += {cell}
        result[i] = total
    return result""",
    ("max", 1): """
    result = np.empty(rows)
    for i in prange(rows):
        most = -np.inf
        for j in range(columns):
            most = max(most, {cell})
        result[i] = most
    return result""",
}
MODULE = """
import numpy as np
from numba import njit, prange
from numpy import exp, maximum, sin, sqrt

@njit(inline="always", error_model="numpy")
def formula(a, b, c):
    return {text}

@njit(cache=True, parallel={parallel}, fastmath={fastmath}, error_model="numpy")
def loops(a, b, c):
    rows, columns = a.shape{body}
"""


@dataclass(frozen=True)
class Formula:
    """A function of the cells `a`, `b` and `c`, and how its values are reduced."""

    text: str
    reduction: str | None = None
    axis: int | None = None

    def contenders(self, inputs: Inputs) -> Contenders:
        found: Contenders = {"NumPy": partial(self.in_numpy, inputs)}
        # numexpr sums 32-bit integers in 32 bits, where the others widen them.
        if inputs.dtype in NUMEXPR_TYPES and not (self.reduction and inputs.dtype == "i32"):
            found["numexpr"] = partial(self.in_numexpr, inputs)
        # Threads only slow small work down.
        if inputs.dtype not in HALVES and inputs.cells < 10**6:
            found["Numba"] = partial(self.in_numba, inputs, False)
        if inputs.dtype not in HALVES and inputs.cells >= 10**4:
            found["Numba parallel"] = partial(self.in_numba, inputs, True)
        return found | {"JAX": partial(self.in_jax, inputs)}

    def masked_contenders(self, inputs: Inputs) -> Contenders:
        return {"numpy.ma": lambda *stored: partial(self.function(np.ma), *inputs.masked(*stored))}

    def function(self, library: ModuleType) -> Callable[..., Any]:
        """For NumPy, or a module like it."""
        whole = f"({self.text}).{self.reduction}(axis={self.axis})" if self.reduction else self.text
        function: Callable[..., Any] = eval(f"lambda a, b, c: {whole}", dict(vars(library)))
        return function

    def in_numpy(self, inputs: Inputs, *stored: Array) -> Call:
        return partial(self.function(np), *inputs.views(*stored))

    def in_numexpr(self, inputs: Inputs, *stored: Array) -> Call:
        import numexpr

        operands = dict(zip("abc", inputs.views(*stored), strict=True))
        text = f"{self.reduction}({self.text}, axis={self.axis})" if self.reduction else self.text
        names = numexpr.NumExpr(text).input_names
        compiled = numexpr.NumExpr(text, [(name, numexpr.necompiler.getType(operands[name])) for name in names])
        return partial(compiled, *(operands[name] for name in names), ex_uses_vml=False)

    def in_numba(self, inputs: Inputs, parallel: bool, *stored: Array) -> Call:
        import numba

        places = "a[i, j], b[0, j], c[i, 0]" if inputs.layout == "broadcast" else "a[i, j], b[i, j], c[i, j]"
        body = LOOPS[self.reduction, self.axis].format(
            cell=f"formula({places})",
            zero={"f32": "np.float32(0)", "f64": "0.0"}.get(inputs.dtype, "0"),
            bands=numba.get_num_threads() if parallel else 1,
        )
        # Sums may be reordered, so that they are vectorised.
        fastmath = '{"reassoc", "nsz"}' if self.reduction else False
        module = _module(MODULE.format(text=self.text, parallel=parallel, fastmath=fastmath, body=body))
        return compiled_by_numba(module.loops, *inputs.views(*stored))

    def in_jax(self, inputs: Inputs, *stored: Array) -> Call:
        import jax

        # JAX has no views, so it takes the strides within the compiled function.
        function = self.function(jax.numpy)
        return compiled_by_jax(lambda *arrays: function(*inputs.views(*arrays)), *stored)


def _module(source: str) -> ModuleType:
    """Numba keeps its code between runs only for functions that lie in a file."""
    name = f"loops_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    if name not in sys.modules:
        path = Path(os.environ["NUMBA_CACHE_DIR"], f"{name}.py")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source)
        specification = importlib.util.spec_from_file_location(name, path)
        assert specification and specification.loader
        sys.modules[name] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def compiled_by_numba(function: Any, *operands: object) -> Call:  # noqa: ANN401
    import numba

    function.compile(tuple(map(numba.typeof, operands)))
    return partial(function, *operands)


def compiled_by_jax(function: Callable[..., Any], *operands: Array) -> Call:
    import jax

    arrays = [jax.device_put(operand) for operand in operands]
    compiled = jax.jit(function).lower(*arrays).compile()
    return lambda: compiled(*arrays).block_until_ready()
