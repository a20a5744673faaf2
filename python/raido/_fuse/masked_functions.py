"""The functions of `numpy.ma`. Importing this module registers them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from raido._fuse.creation import full, replaces
from raido._fuse.masked import REARRANGING, Masked, apply, differences, masked, union
from raido._fuse.number import Number
from raido._fuse.proxies import ClassStandIn
from raido._fuse.reductions import spread_weights
from raido._fuse.trace import REPLACEMENTS, RULES, current
from raido._fuse.tracer import ArrayLike, have_one_shape, known, stretched, traced
from raido._fuse.ufuncs import FORMULAS, OPERATIONS, cast, where


@replaces(np.ma.array, np.ma.MaskedArray)
def _array(data: Any, mask: Any = None, dtype: Any = None, copy: bool = False, *, fill_value: Any = None) -> Masked:
    source, trace = masked(data), current()
    cells = source.data.astype(source.dtype if dtype is None else dtype, copy=copy)
    added = None if mask is None or mask is np.ma.nomask else cast(masked(mask).filled(True), bool)
    if added is not None and not have_one_shape(added, cells) and added.size == cells.size:
        added = added.reshape(cells.shape)
    fill = source.fill if cells.dtype == source.dtype else None
    if fill_value is not None:
        fill = fill_value.operand if type(fill_value) is Number else trace.constant(known(fill_value, "a fill value"))
    own = union(source.own_mask, added)
    return Masked(cells, own.copy() if own is not None and copy else own, fill)


REPLACEMENTS[id(np.ma.MaskedArray)] = ClassStandIn(np.ma.MaskedArray, REPLACEMENTS[id(np.ma.MaskedArray)])
# The second parameter of this one is the type.
replaces(np.ma.array)(lambda data, dtype=None, **options: _array(data, dtype=dtype, **options))


@replaces(np.ma.masked_where)
def _masked_where(condition: Any, a: Any, copy: bool = True) -> Any:
    a, condition = masked(a), cast(masked(condition).filled(True), bool)
    if condition.ndim and not have_one_shape(condition, a):
        raise IndexError(
            f"Inconsistent shape between the condition and the input (got {condition.shape} and {a.shape})"
        )
    return a.derived(a.data.copy() if copy else a.data, union(a.own_mask, condition))


def _masking(test: Callable[..., Any], sets_fill_value: bool = False) -> Callable[..., Masked]:
    def rule(x: Any, *values: Any, copy: bool = True) -> Any:
        result = _masked_where(test(masked(x).data, *values), x, copy)
        return _array(result, fill_value=values[0]) if sets_fill_value else result

    return rule


def _is_inside(x: Any, first: Any, second: Any) -> Any:
    return (x >= min(first, second)) & (x <= max(first, second))


def _is_outside(x: Any, first: Any, second: Any) -> Any:
    return (x < min(first, second)) | (x > max(first, second))


@replaces(np.ma.getmaskarray)
def _getmaskarray(arr: Any) -> Any:
    arr = masked(arr)
    return stretched(False, arr.data) if arr.own_mask is None else arr.own_mask


@replaces(np.ma.where)
def _where(condition: Any, x: Any, y: Any) -> Masked:
    condition, x, y = masked(condition), x if x is np.ma.masked else masked(x), y if y is np.ma.masked else masked(y)
    # `numpy.ma.masked` takes the type of the other choice.
    x, y = (Masked(cast(0, b.dtype), traced(True)) if a is np.ma.masked else a for a, b in ((x, y), (y, x)))
    chosen = condition.filled(False)
    mask = union(where(chosen, _getmaskarray(x), _getmaskarray(y)), condition.own_mask)
    return Masked(where(chosen, x.data, y.data), mask)


def _joining(function: Any) -> Callable[..., Masked]:
    def rule(arrays: Any, *args: Any, **kwargs: Any) -> Masked:
        parts = [masked(part) for part in arrays]
        data, masks = [part.data for part in parts], [_getmaskarray(part) for part in parts]
        return Masked(RULES[function](data, *args, **kwargs), RULES[function](masks, *args, **kwargs))

    return rule


@replaces(np.ma.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    a = masked(a)
    if weights is None:
        return a.mean(axis, keepdims=keepdims)
    weights = spread_weights(a, axis, masked(weights))
    dtype = np.result_type(a.dtype, weights.dtype, *([np.float64] if a.dtype.kind in "biu" else []))
    mask = union(a.own_mask, weights.own_mask)
    shares = Masked(stretched(cast(weights.data, dtype), a.data), mask)
    totals = (each.sum(axis, keepdims=keepdims) for each in (Masked(a.data * shares.data, mask), shares))
    return a.operate(np.divide, *totals)


def _extreme(beats: np.ufunc, a: Any, b: Any) -> Masked:
    return _where(beats(masked(a), masked(b)), a, b)


def _method(name: str) -> Callable[..., Any]:
    if name in REARRANGING:
        return lambda a, *args, **kwargs: masked(a).rearranged(lambda cells: getattr(np, name)(cells, *args, **kwargs))
    return lambda a, *args, **kwargs: getattr(masked(a), name)(*args, **kwargs)


def _register() -> None:
    for name in (*OPERATIONS, *FORMULAS):
        if hasattr(np.ma, name) and name not in ("minimum", "maximum", "left_shift", "right_shift"):
            replaces(getattr(np.ma, name))(functools.partial(apply, getattr(np, name)))
    methods = "sum prod mean var std min max ptp any all argmin argmax cumsum cumprod count anom dot round clip copy"
    for name in (*methods.split(), *REARRANGING):
        # Some of them are NumPy's own functions.
        if getattr(np.ma, name, None) not in (None, getattr(np, name, None)):
            replaces(getattr(np.ma, name))(_method(name))
    for name in ("concatenate", "stack", "hstack", "vstack", "column_stack"):
        replaces(getattr(np.ma, name))(_joining(getattr(np, name)))
    for name in ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"):
        replaces(getattr(np.ma, f"masked_{name}"))(_masking(getattr(np, name), name == "equal"))


_register()
replaces(np.ma.diff)(differences)
replaces(np.ma.masked_invalid)(_masking(lambda x: ~np.isfinite(x)))
replaces(np.ma.masked_inside)(_masking(_is_inside))
replaces(np.ma.masked_outside)(_masking(_is_outside))
replaces(np.ma.masked_values)(
    _masking(lambda x, value: np.isclose(x, value) if x.dtype.kind == "f" else x == value, True)
)
replaces(np.ma.minimum)(functools.partial(_extreme, np.less))
replaces(np.ma.maximum)(functools.partial(_extreme, np.greater))
replaces(np.ma.asarray, np.ma.asanyarray)(lambda a, dtype=None: _array(a, dtype=dtype))
replaces(np.ma.getdata)(lambda a: masked(a).data)
replaces(np.ma.getmask)(lambda a: masked(a).mask)
replaces(np.ma.filled)(lambda a, fill_value=None: masked(a).filled(fill_value))
replaces(np.ma.count_masked)(lambda arr, axis=None: _getmaskarray(arr).sum(axis))
replaces(np.ma.is_masked)(lambda x: _getmaskarray(x).any() if isinstance(x, ArrayLike) else np.ma.is_masked(x))
replaces(np.ma.zeros, np.ma.empty)(lambda shape, dtype=float: Masked(full(shape, 0, dtype), None))
replaces(np.ma.ones)(lambda shape, dtype=float: Masked(full(shape, 1, dtype), None))
replaces(np.ma.masked_all)(lambda shape, dtype=float: Masked(full(shape, 0, dtype), full(shape, True)))
