"""The operations that are no formula, as NumPy and JAX run them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from harness.workload import Call

from .formulas import Contenders, compiled_by_jax, compiled_by_numba
from .inputs import Array


@dataclass(frozen=True)
class Operation:
    #: From the three inputs and the row's parameter. It is not timed.
    operands: Callable[[Array, Array, Array, Any], Sequence[Any]]
    in_numpy: Callable[..., Any]
    #: Given the module `jax`, before the operands.
    in_jax: Callable[..., Any] | None = None
    #: Whether loops.py has it.
    has_loops: bool = False

    def contenders(self, name: str, parameter: float) -> Contenders:
        def numpy(a: Array, b: Array, c: Array) -> Call:
            return partial(self.in_numpy, *self.operands(a, b, c, parameter))

        def numba(a: Array, b: Array, c: Array) -> Call:
            from . import loops

            function, operands = getattr(loops, name.replace("-", "_")), self.operands(a, b, c, parameter)
            return (
                compiled_by_numba(function, *operands) if hasattr(function, "compile") else partial(function, *operands)
            )

        def jax(a: Array, b: Array, c: Array) -> Call:
            import jax

            operands = self.operands(a, b, c, parameter)
            arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
            assert self.in_jax
            function = partial(self.in_jax, jax)
            # Numbers follow the arrays, and are constants of the compiled function.
            return compiled_by_jax(lambda *traced: function(*traced, *operands[len(arrays) :]), *arrays)

        return {"NumPy": numpy} | ({"Numba": numba} if self.has_loops else {}) | ({"JAX": jax} if self.in_jax else {})


def places(fractions: Array, length: int) -> Array:
    return (fractions.ravel() * length).astype(np.int64)


def whole(a: Array, *_others: object) -> list[Array]:
    return [a]


def flat(a: Array, *_others: object) -> list[Array]:
    return [a.ravel()]


def flat_and_parameter(a: Array, _b: Array, _c: Array, parameter: float) -> list[object]:
    return [a.ravel(), parameter]


def method(name: str, operands: Callable[..., list[Array]], axis: int | None, has_loops: bool = True) -> Operation:
    """A method that the arrays of both NumPy and JAX have."""
    return Operation(
        operands, lambda a: getattr(a, name)(axis=axis), lambda _, a: getattr(a, name)(axis=axis), has_loops
    )


def diffused(rod: Array) -> Array:
    inner: Array = rod[1:-1] + 0.1 * (rod[:-2] - 2.0 * rod[1:-1] + rod[2:])
    return inner


def heat(rod: Array, steps: int) -> Array:
    rod = rod.copy()
    for _ in range(steps):
        rod[1:-1] = diffused(rod)
    return rod


def logistic_gradient(weights: Array, samples: Array, labels: Array) -> Array:
    """Derived on paper, since NumPy has no derivatives."""
    gradient: Array = (1 / (1 + np.exp(-(samples @ weights))) - labels) @ samples
    return gradient


def logistic_cost(library: Any, weights: Array, samples: Array, labels: Array) -> Any:  # noqa: ANN401
    scores = samples @ weights
    return (library.log(1.0 + library.exp(scores)) - labels * scores).sum()


def valley_gradient(x: Array) -> Array:
    """Of Rosenbrock's function."""
    gap, gradient = x[1:] - x[:-1] ** 2, np.zeros_like(x)
    gradient[:-1] = -400.0 * gap * x[:-1] - 2.0 * (1.0 - x[:-1])
    gradient[1:] += 200.0 * gap
    return gradient


def valley(x: Array) -> Any:  # noqa: ANN401
    return (100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2).sum()


OPERATIONS = {
    "add": Operation(lambda a, b, *_: [a, b], np.add),
    "matmul": Operation(lambda a, b, *_: [a, b.T], np.matmul, lambda _, a, b: a @ b),
    "middle-sums": method("sum", whole, 1),
    "argmax": method("argmax", flat, None, has_loops=False),
    "variance": method("var", flat, None),
    "running-sums": method("cumsum", flat, 0),
    "running-row-sums": method("cumsum", whole, 1),
    "running-column-sums": method("cumsum", whole, 0),
    "counts": Operation(
        lambda a, _b, _c, bins: [places(a, bins), bins],
        lambda labels, bins: np.bincount(labels, minlength=bins),
        lambda jax, labels, bins: jax.numpy.bincount(labels, length=bins),
        has_loops=True,
    ),
    "histogram": Operation(flat_and_parameter, lambda a, bins: np.histogram(a, bins, (0, 1))[0], has_loops=True),
    # On bytes NumPy's stable sort, by radix, is its faster one.
    "sort": Operation(lambda a, *_: [a.ravel(), -1, "stable" if a.itemsize == 1 else None], np.sort),
    "sort-rows": Operation(whole, np.sort),
    "argsort": Operation(flat, np.argsort),
    "median": Operation(flat, np.median),
    "keep-below": Operation(flat_and_parameter, lambda a, limit: a[a < limit], has_loops=True),
    "gather": Operation(
        lambda a, b, _, length: [a.ravel()[:length], places(b, length)],
        np.take,
        lambda _, table, at: table[at],
        has_loops=True,
    ),
    "search": Operation(
        lambda a, b, _, length: [np.sort(a.ravel()[:length]), b.ravel()], np.searchsorted, has_loops=True
    ),
    "heat": Operation(
        flat_and_parameter,
        heat,
        lambda jax, rod, steps: jax.lax.fori_loop(0, steps, lambda _, now: now.at[1:-1].set(diffused(now)), rod),
        has_loops=True,
    ),
    "heat-by-steps": Operation(flat_and_parameter, heat, has_loops=True),
    "logistic-gradient": Operation(
        lambda a, b, c, _: [b[0] - 0.5, a, c[:, 0].copy()],
        logistic_gradient,
        lambda jax, *operands: jax.grad(partial(logistic_cost, jax.numpy))(*operands),
    ),
    "valley-gradient": Operation(flat, valley_gradient, lambda jax, x: jax.grad(valley)(x)),
}
