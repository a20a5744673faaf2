"""`raido.fuse` and `raido.grad` beside NumPy, numexpr, Numba and JAX.

Every contender makes a new result on each call. JAX's operands are put on its device beforehand. JAX and Raido
differentiate the loss, and the others are given its gradient in closed form.
"""

import functools
import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import formulas
import numpy as np

from harness.workload import RAIDO, Call, Workload

LOSSES: dict[str, Callable[..., Any]] = {
    "logistic_gradient": formulas.logistic_loss,
    "rosenbrock_gradient": formulas.rosenbrock,
}


def in_raido(name: str, *operands: Any) -> Call:
    import raido

    transform: Any = raido.grad if name in LOSSES else raido.fuse
    formula = LOSSES.get(name) or getattr(formulas, name)
    operands = (np.ma.MaskedArray(*operands),) if name == "masked_moments" else operands
    return functools.partial(transform(lambda *arrays: formula(np, *arrays)), *operands)


def in_numpy(name: str, *operands: Any) -> Call:
    return functools.partial(getattr(formulas, "moments_where" if name == "masked_moments" else name), np, *operands)


def in_numexpr(name: str, *operands: Any) -> Call:
    return functools.partial(getattr(importlib.import_module("numexpr_strings"), name), *operands)


def in_numba(name: str, is_parallel: bool, *operands: Any) -> Call:
    import numba_loops

    loop = getattr(numba_loops, name)
    return functools.partial(loop if is_parallel else numba_loops.on_one_thread(loop), *operands)


def heat_in_jax(xp: Any, u: Any) -> Any:
    return u.at[1:-1, 1:-1].set(formulas.diffused(u))


def in_jax(name: str, *operands: Any) -> Call:
    import jax

    others: dict[str, Callable[..., Any]] = {"heat": heat_in_jax, "masked_moments": formulas.moments_where}
    formula = functools.partial((LOSSES | others).get(name) or getattr(formulas, name), jax.numpy)
    compiled, arrays = jax.jit(jax.grad(formula) if name in LOSSES else formula), jax.device_put(operands)
    return lambda: jax.block_until_ready(compiled(*arrays))


def uniform(dtype: type, *shapes: Any, low: float = 0.1, high: float = 1.0) -> list[Any]:
    rng = np.random.default_rng(0)
    return [rng.uniform(low, high, shape).astype(dtype) for shape in shapes]


def with_mask(shape: tuple[int, int]) -> list[Any]:
    data, chance = uniform(np.float64, shape, shape, low=0)
    return [data, chance < 0.2]


def examples(count: int, features: int) -> list[Any]:
    weights, x, signs = uniform(np.float64, features, (count, features), count, low=-1)
    return [weights, x, np.sign(signs)]


def row(name: str, shape: Sequence[int], inputs: Callable[[], list[Any]], tolerance: float, **facts: Any) -> Workload:
    is_small = math.prod(shape) < 1000
    contenders: dict[str, Callable[..., Call]] = {
        RAIDO: functools.partial(in_raido, name),
        "NumPy": functools.partial(in_numpy, name),
        "numexpr": functools.partial(in_numexpr, name),
        "Numba": functools.partial(in_numba, name, not is_small),
        "JAX": functools.partial(in_jax, name),
    }
    return Workload(
        name=name.replace("_", " "),
        group="small fused calls" if is_small else "fused functions",
        cells=math.prod(shape),
        inputs=inputs,
        tolerance=tolerance,
        contenders=contenders,
        **facts,
    )


N, ROWS_BY_COLUMNS, IMAGE = 2_000_000, (4096, 1024), (2048, 2048)
SINGLE, DOUBLE = 1e-3, 1e-8

ROWS = [
    row("chain", [N], lambda: uniform(np.float64, N, N, N), DOUBLE, work={"read": 24 * N, "written": 8 * N}),
    row("gelu", [N], lambda: uniform(np.float32, N, low=-2, high=2), SINGLE),
    row("haversine", [N // 2], lambda: uniform(np.float64, *[N // 2] * 4), DOUBLE),
    row("black_scholes", [N // 2], lambda: uniform(np.float64, *[N // 2] * 3, low=0.8, high=1.2), DOUBLE),
    row(
        "softmax",
        ROWS_BY_COLUMNS,
        lambda: uniform(np.float32, ROWS_BY_COLUMNS, high=9),
        SINGLE,
        also=("threads", "interpreted"),
    ),
    row("layer_norm", ROWS_BY_COLUMNS, lambda: uniform(np.float32, ROWS_BY_COLUMNS, 1024, 1024), SINGLE),
    row("heat", IMAGE, lambda: uniform(np.float32, IMAGE), SINGLE),
    row("sobel", IMAGE, lambda: uniform(np.float32, IMAGE), SINGLE),
    row("distances", (1500, 1500), lambda: uniform(np.float64, (1500, 3), (1500, 3)), DOUBLE),
    row("nearest_centre", (50_000, 16), lambda: uniform(np.float64, (50_000, 8), (16, 8)), DOUBLE),
    row("masked_moments", (2048, 1024), lambda: with_mask((2048, 1024)), DOUBLE),
    row("logistic_gradient", (100_000, 32), lambda: examples(100_000, 32), DOUBLE),
    row("rosenbrock_gradient", [N], lambda: uniform(np.float64, N), DOUBLE),
    row("chain", [10], lambda: uniform(np.float64, 10, 10, 10), DOUBLE, also=("interpreted",)),
    row("black_scholes", [16], lambda: uniform(np.float64, 16, 16, 16, low=0.8, high=1.2), DOUBLE),
    row("softmax", (8, 10), lambda: uniform(np.float32, (8, 10)), SINGLE, also=("cold",)),
]
