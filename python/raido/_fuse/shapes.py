"""Functions that rearrange cells. All are slices, strided views and concatenations, and so store nothing."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from raido._fuse.indexing import WHOLE, take
from raido._fuse.trace import RULES, current, implements, refuse
from raido._fuse.tracer import Tracer, known, result_type, term_of, traced
from raido._fuse.ufuncs import cast, where
from raido._native import Term


def _blank(a: Any) -> Any:
    """An array of the same shape that takes no memory, on which NumPy can work out shapes and raise its errors."""
    return np.broadcast_to(False, a.shape)


def _axis(axis: Any, rank: int) -> int:
    return normalize_axis_index(operator.index(axis), rank)


def along(a: Any, axis: int, start: int | None, stop: int | None, step: int | None = None) -> Any:
    return a[(*(slice(None),) * axis, slice(start, stop, step))]


@implements(np.transpose)
def _transpose(a: Any, axes: Any = None) -> Tracer:
    a = traced(a)
    order = range(a.ndim)[::-1] if axes is None else normalize_axis_tuple(known(axes, "an axis"), a.ndim)
    is_same = list(order) == list(range(a.ndim))
    current().has_transposes |= not is_same
    return a.viewed(lambda term: term.permute(list(order)), is_contiguous=a.is_contiguous and is_same)  # type: ignore[no-any-return]


def _permuting(function: Callable[..., Any]) -> Callable[..., Tracer]:
    """The rule of a function that permutes axes, which shows how on an empty array whose extents are their numbers."""

    def rule(a: Any, *args: Any, **kwargs: Any) -> Tracer:
        numbered = np.broadcast_to(False, range(traced(a).ndim))
        return _transpose(a, function(numbered, *known(args, "an axis"), **known(kwargs, "an axis")).shape)

    return rule


def _long_axes(term: Term) -> list[int]:
    return [extent for extent in term.shape if extent != 1]


@implements(np.reshape)
def _reshape(a: Any, shape: Any, order: str = "C", *, copy: bool | None = None) -> Tracer:
    a = traced(a)
    shape = known(shape, "a shape")
    shape = list(map(operator.index, shape if np.iterable(shape) else [shape]))
    if order == "F":
        return _transpose(_reshape(a.T, shape[::-1], copy=copy))
    if order != "C":
        refuse(f"a reshape in order {order!r}")
    original, is_contiguous = a.term, a.is_contiguous

    def is_certainly_view() -> bool:
        return is_contiguous or _long_axes(original) == _long_axes(original.reshape(shape))

    def view(term: Term) -> Term:
        if term is not original and not is_certainly_view():
            refuse("a write to an array that shares its cells with a reshaped one, or may", "`copy` one of the two")
        return term.reshape(shape)

    result: Tracer = a.viewed(view, is_contiguous=a.is_contiguous)
    return result.copy() if copy else result


@implements(np.expand_dims)
def _expand_dims(a: Any, axis: Any) -> Tracer:
    a = traced(a)
    # NumPy shows where the new axes go, on an array whose own are empty.
    extents = np.expand_dims(np.empty((0,) * a.ndim), known(axis, "an axis")).shape
    subscripts = [None if extent else WHOLE for extent in extents]
    return a.viewed(lambda term: term.slice(subscripts), is_contiguous=a.is_contiguous)  # type: ignore[no-any-return]


def _at_least(rank: int, ary: Any) -> Tracer:
    """`atleast_1d` and its like. The third axis is added at the end, and the others in front."""
    a = traced(ary)
    if a.ndim < min(rank, 2):
        a = _expand_dims(a, tuple(range(min(rank, 2) - a.ndim)))
    return _expand_dims(a, -1) if a.ndim < rank else a


@implements(np.squeeze)
def _squeeze(a: Any, axis: Any = None) -> Tracer:
    return _reshape(a, np.squeeze(_blank(traced(a)), known(axis, "an axis")).shape)


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Tracer:
    shape = np.broadcast_shapes(known(shape, "a shape"))
    return traced(array).viewed(lambda term: term.broadcast_to(shape), is_writable=False)


@implements(np.broadcast_arrays)
def _broadcast_arrays(*args: Any) -> tuple[Tracer, ...]:
    shape = np.broadcast_shapes(*(traced(each).shape for each in args))
    return tuple(broadcast_to(each, shape) for each in args)


@implements(np.flip)
def _flip(m: Any, axis: Any = None) -> Any:
    m = traced(m)
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(known(axis, "an axis"), m.ndim)
    return m[tuple(slice(None, None, -1 if at in axes else 1) for at in range(m.ndim))]


@implements(np.diagonal)
def _diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tracer:
    numbers = [operator.index(number) for number in (offset, axis1, axis2)]
    return traced(a).viewed(lambda term: term.diagonal(*numbers), is_writable=False)


@implements(np.lib.stride_tricks.sliding_window_view)
def _windows(x: Any, window_shape: Any, axis: Any = None) -> Any:
    x, lengths = traced(x), np.atleast_1d(known(window_shape, "a shape")).tolist()
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(known(axis, "an axis"), x.ndim, allow_duplicate=True)
    for at, length in zip(axes, lengths, strict=True):
        x = x.viewed(operator.methodcaller("windows", at, length), is_writable=False)
    return x


@implements(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Tracer:
    parts = [traced(part) if axis is not None else _reshape(part, -1) for part in arrays]
    dtype = result_type(*parts) if dtype is None else np.dtype(dtype)
    joined = Term.concatenate([term_of(part, dtype) for part in parts], 0 if axis is None else operator.index(axis))
    return Tracer(current().recorder.shortened(joined))


@implements(np.stack)
def _stack(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Tracer:
    return concatenate([_expand_dims(part, axis) for part in arrays], axis, dtype=dtype)


@implements(np.hstack)
def _hstack(tup: Any) -> Tracer:
    parts = [_at_least(1, part) for part in tup]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


def _splitting(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    def rule(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
        ary = traced(ary)
        axis = _axis(axis, ary.ndim)
        parts = function(np.arange(ary.shape[axis]), known(indices_or_sections, "the places of a split"))
        return [along(ary, axis, *((int(part[0]), int(part[-1]) + 1) if len(part) else (0, 0))) for part in parts]

    return rule


@implements(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = traced(a)
    if axis is None:
        return _reshape(_roll(_reshape(a, -1), shift, 0), a.shape).copy()
    for amount, at in np.broadcast(known(shift, "the shift of numpy.roll"), known(axis, "an axis")):
        at = _axis(at, a.ndim)
        # A slice that ends beyond the axis is clipped, so only a shift of more than a turn needs the extent.
        cut = -int(amount)
        if a.term.slice([*[WHOLE] * at, (abs(cut), None, 1)]).is_empty_along([at]):
            cut %= max(a.term.extent(at), 1)
        a = concatenate([along(a, at, cut, None), along(a, at, None, cut)], at)
    return a


def _margins(a: Tracer, axis: int, widths: list[int], mode: str, values: Any) -> list[Any]:
    """What `numpy.pad` puts before and after an axis."""
    extent, (before, after) = a.shape[axis], widths
    if mode in ("constant", "edge"):
        ends = (
            [along(a, axis, 0, 1), along(a, axis, -1, None)] if mode == "edge" else [cast(x, a.dtype) for x in values]
        )
        shapes = [(*a.shape[:axis], width, *a.shape[axis + 1 :]) for width in widths]
        return list(map(broadcast_to, ends, shapes))
    if mode not in ("wrap", "reflect", "symmetric"):
        refuse(f"numpy.pad in mode {mode!r}")
    if max(widths) >= extent:
        indices = np.pad(np.arange(extent), widths, mode)  # type: ignore[call-overload]
        return [take(a, indices[:before], axis), take(a, indices[before + extent :], axis)]
    if mode == "wrap":
        return [along(a, axis, extent - before, None), along(a, axis, 0, after)]
    skip = int(mode == "reflect")
    ends = [along(a, axis, skip, skip + before), along(a, axis, extent - skip - after, extent - skip)]
    return [_flip(end, axis) for end in ends]


@implements(np.pad)
def _pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    array = traced(array)
    widths = np.broadcast_to(known(pad_width, "the widths of numpy.pad"), (array.ndim, 2)).tolist()
    if any(width < 0 for pair in widths for width in pair):
        raise ValueError("index can't contain negative values")
    values = broadcast_to(constant_values, (array.ndim, 2)) if traced(constant_values).ndim else None
    for axis in range(array.ndim):
        before, after = _margins(
            array, axis, widths[axis], mode, [constant_values] * 2 if values is None else values[axis]
        )
        array = concatenate([part for part in (before, array, after) if part is array or part.shape[axis]], axis)
    return array


@implements(np.diff)
def _diff(a: Any, n: int = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    a = traced(a)
    axis = _axis(axis, a.ndim)
    parts = [traced(part) for part in (prepend, a, append) if part is not None]
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    if n and len(parts) > 1:
        edge = [1 if at == axis else a.term.extent(at) for at in range(a.ndim)]
        a = concatenate([part if part.ndim else broadcast_to(part, edge) for part in parts], axis)
    for _ in range(n):
        a = (np.not_equal if a.dtype == bool else np.subtract)(along(a, axis, 1, None), along(a, axis, None, -1))
    return a


@implements(np.gradient)
def _gradient(f: Any, *varargs: Any, axis: Any = None) -> Any:
    f = traced(f)
    f = f if f.dtype.kind in "fc" else cast(f, np.float64)
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(known(axis, "an axis"), f.ndim)
    if any(traced(spacing).ndim for spacing in varargs):
        refuse("numpy.gradient with uneven spacing")

    def slope(at: int, spacing: Any) -> Tracer:
        if along(f, at, 1, None).term.is_empty_along([at]):
            raise ValueError("Shape of array too small to calculate a numerical gradient")
        cut = functools.partial(along, f, at)
        parts = [cut(1, 2) - cut(0, 1), (cut(2, None) - cut(None, -2)) / 2.0, cut(-1, None) - cut(-2, -1)]
        return concatenate([part / spacing for part in parts], at, dtype=f.dtype)

    spacings = varargs if len(varargs) > 1 else (varargs or (1.0,)) * len(axes)
    slopes = tuple(slope(at, spacing) for at, spacing in zip(axes, spacings, strict=True))
    return slopes[0] if len(slopes) == 1 else slopes


@implements(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, repeats = traced(a), known(repeats, "the counts of numpy.repeat")
    a, axis = (_reshape(a, -1), 0) if axis is None else (a, _axis(axis, a.ndim))
    if np.ndim(repeats):
        return take(a, np.repeat(np.arange(a.shape[axis]), repeats), axis)
    before, extent, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    stretched = broadcast_to(_reshape(a, (*before, extent, 1, *after)), (*before, extent, repeats, *after))
    return _reshape(stretched, (*before, extent * repeats, *after), copy=True)


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Tracer:
    cells, counts = traced(A), np.atleast_1d(known(reps, "the counts of numpy.tile")).tolist()
    rank = max(cells.ndim, len(counts))
    pairs = list(zip([1] * (rank - len(counts)) + counts, [1] * (rank - cells.ndim) + list(cells.shape), strict=True))
    spaced = _reshape(cells, [each for _, extent in pairs for each in (1, extent)])
    return _reshape(
        broadcast_to(spaced, [each for pair in pairs for each in pair]), list(map(math.prod, pairs)), copy=True
    )


@implements(np.meshgrid)
def _meshgrid(*xi: Any, indexing: str = "xy", sparse: bool = False, copy: bool = True) -> tuple[Tracer, ...]:
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else list(range(len(xi)))
    grids = [_reshape(x, [-1 if at == axis else 1 for at in range(len(xi))]) for x, axis in zip(xi, axes, strict=True)]
    return tuple(grid.copy() if copy else grid for grid in (grids if sparse else _broadcast_arrays(*grids)))


def above_diagonal(rows: int, columns: int) -> Any:
    """How far each cell of a matrix lies above its diagonal."""
    return Tracer(Term.positions([columns])) - Tracer(Term.positions([rows, 1]))


def _triangle(keeps: np.ufunc, m: Any, k: Any = 0) -> Any:
    m = traced(m)
    return where(keeps(above_diagonal(*(m.shape * 2)[-2:]), k), m, cast(0, m.dtype))


@implements(np.diag)
def _diag(v: Any, k: int = 0) -> Any:
    v, k = traced(v), operator.index(k)
    if v.ndim != 1:
        return _diagonal(v, k)
    padded = _pad(v, (max(k, 0), max(-k, 0)))
    return where(above_diagonal(len(padded), len(padded)) == k, padded, cast(0, v.dtype))


_function: Any
for _function in (np.swapaxes, np.moveaxis, np.rollaxis, np.matrix_transpose):
    RULES[_function] = _permuting(_function)
for _rank, _function in enumerate((np.atleast_1d, np.atleast_2d, np.atleast_3d), start=1):
    RULES[_function] = functools.partial(_at_least, _rank)
RULES[np.split], RULES[np.array_split] = _splitting(np.split), _splitting(np.array_split)
RULES[np.tril], RULES[np.triu] = (
    functools.partial(_triangle, np.less_equal),
    functools.partial(_triangle, np.greater_equal),
)
RULES[np.ravel] = lambda a, order="C": _reshape(a, -1, order)
RULES[np.flipud], RULES[np.fliplr] = functools.partial(_flip, axis=0), functools.partial(_flip, axis=1)
RULES[np.vstack] = lambda tup: concatenate(map(RULES[np.atleast_2d], tup))
RULES[np.dstack] = lambda tup: concatenate(map(RULES[np.atleast_3d], tup), 2)
RULES[np.column_stack] = lambda tup: concatenate((x if x.ndim > 1 else x.reshape(-1, 1) for x in map(traced, tup)), 1)
RULES[np.append] = lambda arr, values, axis=None: concatenate([arr, values], axis)
RULES[np.trace] = lambda a, offset=0, axis1=0, axis2=1, dtype=None: _diagonal(a, offset, axis1, axis2).sum(-1, dtype)
RULES[np.shape] = lambda a: traced(a).shape
RULES[np.ndim] = lambda a: traced(a).ndim
RULES[np.size] = lambda a, axis=None: np.size(_blank(traced(a)), known(axis, "an axis"))
RULES[np.copy] = lambda a, order="K": traced(a).copy(order)
