"""Reductions, running reductions and statistics, with NumPy's types."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from raido._fuse.trace import RULES, implements, refuse
from raido._fuse.tracer import Tracer, have_one_shape, known, name_of, result_type, stretched, traced
from raido._fuse.ufuncs import cast, where

FOLDS = frozenset({"add", "multiply", "minimum", "maximum", "fmin", "fmax", "logical_and", "logical_or"})
ON_BOOLEANS = {"add": "logical_or", "multiply": "logical_and", "bitwise_or": "logical_or", "bitwise_and": "logical_and"}

#: For the rules that have a parameter named `where`.
_choose = where


def axes_of(a: Any, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(known(axis, "an axis"), a.ndim)


def without_axes(a: Any, axes: tuple[int, ...]) -> Any:
    """Drops the axes that a reduction has kept."""
    return a[tuple(0 if at in axes else slice(None) for at in range(a.ndim))]


def _prepared(ufunc: np.ufunc, a: Any, dtype: Any) -> tuple[str, Tracer]:
    """The engine's name for a ufunc's fold, and the cells in the type that is folded."""
    a = traced(a)
    a = cast(a, ufunc.reduce(np.ones(1, a.dtype), dtype=dtype).dtype)
    name = ON_BOOLEANS.get(ufunc.__name__, ufunc.__name__) if a.dtype == bool else ufunc.__name__
    return (name, a) if name in FOLDS else refuse(f"a reduction by {name_of(ufunc)}")


@implements("reduce")
def reduce(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    name, a = _prepared(ufunc, a, dtype)
    axes = () if a.ndim == 0 and axis in (0, -1) else axes_of(a, axis)
    neutral = initial if ufunc.identity is None else ufunc.identity
    if where is not True:
        if neutral is None:
            raise ValueError(f"reduction operation {name!r} does not have an identity: `where` needs `initial`")
        a = _choose(stretched(where, a), a, cast(neutral, a.dtype))
    if ufunc.identity is None and a.term.is_empty_along(axes):
        if initial is None:
            raise ValueError(f"zero-size array to reduction operation {name} which has no identity")
        return np.full_like(a.sum(axes, keepdims=keepdims), initial, a.dtype)
    result = Tracer(a.term.reduce(name, axes, bool(keepdims)))
    return result if initial is None else ufunc(cast(initial, a.dtype), result)


@implements("accumulate")
def _accumulate(ufunc: np.ufunc, a: Any, axis: Any = 0, dtype: Any = None) -> Tracer:
    name, a = _prepared(ufunc, a, dtype)
    return Tracer(a.term.scan(name, normalize_axis_index(operator.index(axis), a.ndim)))


def _summing(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda a, axis=None, dtype=None, **options: reduce(ufunc, a, axis, dtype, **options)


def _comparing(ufunc: np.ufunc, dtype: Any = None) -> Callable[..., Any]:
    return lambda a, axis=None, **options: reduce(ufunc, a, axis, dtype, **options)


def _running(ufunc: np.ufunc) -> Callable[..., Any]:
    def rule(a: Any, axis: Any = None, dtype: Any = None) -> Tracer:
        return _accumulate(ufunc, np.ravel(traced(a)), 0, dtype) if axis is None else _accumulate(ufunc, a, axis, dtype)

    return rule


def _position(name: str, a: Any, axis: Any = None, *, keepdims: bool = False) -> Tracer:
    a = traced(a)
    axes = axes_of(a, None if axis is None else operator.index(axis))
    if a.term.is_empty_along(axes):
        raise ValueError(f"attempt to get {name} of an empty sequence")
    return Tracer(a.term.reduce(name, axes, bool(keepdims)))


def _count(a: Tracer, axis: Any, keepdims: bool, where: Any) -> Any:
    if where is True:
        return Tracer(a.term.count(axes_of(a, axis)))
    return stretched(where, a).sum(axis, keepdims=keepdims)


def _inexact(a: Tracer, dtype: Any) -> np.dtype[Any]:
    return np.dtype(dtype if dtype is not None else a.dtype if a.dtype.kind in "fc" else np.float64)


def _divided(total: Tracer, count: Any) -> Tracer:
    """The quotient in the total's type. A count could overflow a 16-bit float."""
    working = np.promote_types(total.dtype, np.float32)
    return cast(cast(total, working) / cast(count, working), total.dtype)


@implements(np.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Tracer:
    a = traced(a)
    dtype = _inexact(a, dtype)
    total = reduce(np.add, a, axis, np.float32 if dtype == np.float16 else dtype, keepdims, where=where)
    return cast(_divided(total, _count(a, axis, keepdims, where)), dtype)


def squared_magnitude(a: Any) -> Any:
    return a.real * a.real + a.imag * a.imag if a.dtype.kind == "c" else np.square(a)


@implements(np.var)
def _var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Tracer:
    a = traced(a)
    centre = _mean(a, axis, dtype, keepdims=True, where=where) if mean is None else mean
    total = reduce(np.add, squared_magnitude(a - centre), axis, dtype, keepdims, where=where)
    freedom = _count(a, axis, keepdims, where) - (ddof if correction is None else correction)
    return _divided(total, np.maximum(freedom, 0))


def _without_nans(rule: Callable[..., Any]) -> Callable[..., Any]:
    def skipping(a: Any, *args: Any, where: Any = True, **options: Any) -> Any:
        a = traced(a)
        if a.dtype.kind in "fc":
            where = ~np.isnan(a) if where is True else ~np.isnan(a) & where
        return rule(a, *args, where=where, **options)

    return skipping


def _nanvar(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, **options: Any) -> Any:
    variance = _var(a, axis, dtype, ddof=ddof, **options)
    count = _count(a, axis, options.get("keepdims", False), options["where"])
    return _choose(count > ddof, variance, np.nan) if a.dtype.kind in "fc" else variance


def _nans_as(fill: float, rule: Callable[..., Any]) -> Callable[..., Any]:
    def filling(a: Any, *args: Any, **options: Any) -> Any:
        a = traced(a)
        return rule(_choose(np.isnan(a), fill, a) if a.dtype.kind in "fc" else a, *args, **options)

    return filling


def _nan_position(name: str, worst: float, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = traced(a)
    a.trace.requirements.append(((~np.isnan(a)).any(axis).all().term, "All-NaN slice encountered"))
    return _nans_as(worst, functools.partial(_position, name))(a, axis, keepdims=keepdims)


@implements(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    a = traced(a)
    if weights is None:
        return _mean(a, axis, keepdims=keepdims)
    weights = spread_weights(a, axis, traced(weights))
    dtype = result_type(a, weights, *([np.float64(0)] if a.dtype.kind in "biu" else []))
    return (cast(a, dtype) * weights).sum(axis, keepdims=keepdims) / weights.sum(axis, dtype, keepdims=keepdims)


def spread_weights(a: Any, axis: Any, weights: Any) -> Any:
    """Weights that have the shape of `a`, or of its one axis, as an array that broadcasts to it."""
    if have_one_shape(weights, a):
        return weights
    axes = axes_of(a, axis)
    if axis is None or len(axes) != 1 or weights.ndim != 1 or len(weights) != a.shape[axes[0]]:
        refuse("an average whose weights have the shape neither of the array nor of its one axis")
    return weights.reshape([-1 if at in axes else 1 for at in range(a.ndim)])


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x, ord = traced(x), known(ord, "the order of a norm")
    x, axes = cast(x, _inexact(x, None)), axes_of(x, axis)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return np.sqrt(squared_magnitude(x).sum(axes, keepdims=keepdims))
    size, extreme = abs(x), np.max if isinstance(ord, str) or ord > 0 else np.min
    if len(axes) == 2 and ord in (1, -1, np.inf, -np.inf):
        return extreme(size.sum(axes[abs(ord) != 1], keepdims=True), axes, keepdims=keepdims)
    if len(axes) != 1 or isinstance(ord, str):
        refuse(f"numpy.linalg.norm of order {ord!r} over {len(axes)} axes")
    if math.isinf(ord):
        return extreme(size, axes, keepdims=keepdims)
    if ord == 0:
        return cast(x != 0, size.dtype).sum(axes, keepdims=keepdims)
    return (size**ord).sum(axes, keepdims=keepdims) ** (1 / ord)


@implements(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = RULES[np.moveaxis](y, axis, -1)
    if x is not None:
        x = traced(x)
        dx = np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    return (dx * (y[..., 1:] + y[..., :-1]) / 2.0).sum(-1)


RULES[np.sum], RULES[np.prod] = _summing(np.add), _summing(np.multiply)
RULES[np.min] = RULES[np.amin] = _comparing(np.minimum)
RULES[np.max] = RULES[np.amax] = _comparing(np.maximum)
RULES[np.all], RULES[np.any] = _comparing(np.logical_and, bool), _comparing(np.logical_or, bool)
RULES[np.argmin], RULES[np.argmax] = functools.partial(_position, "argmin"), functools.partial(_position, "argmax")
RULES[np.cumsum], RULES[np.cumprod] = _running(np.add), _running(np.multiply)
RULES[np.std] = lambda *args, **options: np.sqrt(_var(*args, **options))
RULES[np.ptp] = lambda a, axis=None, **options: RULES[np.max](a, axis, **options) - RULES[np.min](a, axis, **options)
RULES[np.count_nonzero] = lambda a, axis=None, keepdims=False: cast(a, bool).sum(axis, keepdims=keepdims)
RULES[np.linalg.vector_norm] = lambda x, axis=None, keepdims=False, ord=2: _norm(
    x, None if ord == 2 else ord, axis, keepdims
)

RULES[np.nansum], RULES[np.nanprod] = _without_nans(RULES[np.sum]), _without_nans(RULES[np.prod])
RULES[np.nanmin], RULES[np.nanmax] = _comparing(np.fmin), _comparing(np.fmax)
RULES[np.nanmean], RULES[np.nanvar] = _without_nans(_mean), _without_nans(_nanvar)
RULES[np.nanstd] = lambda *args, **options: np.sqrt(RULES[np.nanvar](*args, **options))
RULES[np.nancumsum], RULES[np.nancumprod] = _nans_as(0, RULES[np.cumsum]), _nans_as(1, RULES[np.cumprod])
RULES[np.nanargmin] = functools.partial(_nan_position, "argmin", np.inf)
RULES[np.nanargmax] = functools.partial(_nan_position, "argmax", -np.inf)
