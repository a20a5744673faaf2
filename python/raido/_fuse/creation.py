"""Functions that make arrays. What they make is traced, so that traced values can be written into it."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from raido._fuse.shapes import above_diagonal
from raido._fuse.trace import REPLACEMENTS, RULES, Rule, implements, is_masked_array, is_supported
from raido._fuse.tracer import ArrayLike, Tracer, by_rule, is_traced, known, term_of, traced
from raido._fuse.ufuncs import cast
from raido._native import Term


def replaces(*functions: Any) -> Callable[[Rule], Rule]:
    """Registers the rule of functions that NumPy would run on stand-ins without asking them."""

    def register(rule: Rule) -> Rule:
        def replacement(function: Any) -> Callable[..., Any]:
            return lambda *args, **kwargs: by_rule(function, rule, args, kwargs)

        REPLACEMENTS.update({id(function): replacement(function) for function in functions})
        return rule

    return register


@replaces(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tracer:
    cells = traced(fill_value).term if dtype is None else term_of(fill_value, np.dtype(dtype))
    return _writable(cells.broadcast_to(np.broadcast_shapes(known(shape, "a shape"))), is_contiguous=True)


def _writable(cells: Term, *, is_contiguous: bool) -> Tracer:
    """A new array, which unlike a scalar can be written even if it has no axes."""
    result = Tracer(cells, is_contiguous=is_contiguous)
    return result if result.ndim else result.viewed(lambda term: term, is_contiguous=is_contiguous)


@implements(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Tracer:
    a = traced(a)
    dtype = a.dtype if dtype is None else np.dtype(dtype)
    cells = term_of(fill_value, dtype).broadcast_like(a.term) if shape is None else full(shape, fill_value, dtype).term
    return _writable(cells, is_contiguous=not a.trace.has_transposes)


def _filled(value: int, shape: Any, dtype: Any = None) -> Tracer:
    return full(shape, value, np.dtype(dtype))


def _filled_like(value: int, a: Any, dtype: Any = None, *, shape: Any = None) -> Tracer:
    return _full_like(a, value, dtype, shape=shape)


def _stand_in(cells: Any) -> Any:
    return traced(cells) if type(cells) is np.ndarray and is_supported(cells.dtype) and cells.ndim else cells


@replaces(np.array)
def _array(object: Any, dtype: Any = None, *, copy: bool | None = True, ndmin: int = 0) -> Any:
    if type(object) is np.ndarray and not copy:
        return np.array(object, dtype, copy=copy, ndmin=ndmin)
    if not is_traced(object):
        return _stand_in(np.array(object, dtype, ndmin=ndmin))
    cells = traced(object.data if is_masked_array(object) else object)
    cells = cells.astype(cells.dtype if dtype is None else dtype, copy=bool(copy))
    return cells[(*(None,) * (ndmin - cells.ndim), ...)] if ndmin > cells.ndim else cells


@replaces(np.asarray)
def _asarray(a: Any, dtype: Any = None, *, copy: bool | None = None) -> Any:
    return _array(a, dtype, copy=copy)


@replaces(np.asanyarray)
def _asanyarray(a: Any, dtype: Any = None) -> Any:
    is_masked = isinstance(a, ArrayLike) and is_masked_array(a)
    return (a if dtype is None else a.astype(dtype)) if is_masked else _asarray(a, dtype)


@replaces(np.ascontiguousarray)
def _ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    # Whether this is a view depends on the layout, as it does for a reshape.
    cells = traced(_array(a, dtype, copy=None, ndmin=1))
    return cells if cells.is_contiguous else cells.reshape(-1).reshape(cells.shape)


@replaces(np.arange)
def _arange(*args: Any, dtype: Any = None, **kwargs: Any) -> Any:
    args, kwargs = known(args, "numpy.arange"), known(kwargs, "numpy.arange")
    if kwargs or not args or any(type(each) is not int for each in args):
        return _stand_in(np.arange(*args, dtype=dtype, **kwargs))
    span = range(*args)
    cells = Tracer(Term.positions([len(span)]))
    return cast(cells if (span.start, span.step) == (0, 1) else cells * span.step + span.start, dtype or np.int64)


@replaces(np.linspace)
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    num, ends = operator.index(num), (start, stop)
    if not is_traced(ends) or num < 2 or any(traced(end).ndim or traced(end).dtype.itemsize < 8 for end in ends):
        return _stand_in(np.linspace(known(start, "numpy.linspace"), known(stop, "numpy.linspace"), num, endpoint))
    steps = Tracer(Term.positions([num]))
    cells = steps * ((stop - start) / (num - endpoint)) + start
    return RULES[np.where](steps == num - 1, stop, cells) if endpoint else cells


@replaces(np.eye)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Tracer:
    return cast(above_diagonal(operator.index(N), operator.index(N if M is None else M)) == k, np.dtype(dtype))


replaces(np.identity)(lambda n, dtype=None: _eye(n, dtype=dtype))
replaces(np.zeros, np.empty)(functools.partial(_filled, 0))
replaces(np.ones)(functools.partial(_filled, 1))
RULES[np.zeros_like] = RULES[np.empty_like] = functools.partial(_filled_like, 0)
RULES[np.ones_like] = functools.partial(_filled_like, 1)
