"""The functions of `scipy.special` that are no ufuncs. They are known by name, since SciPy need not be installed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from raido._fuse.reductions import axes_of, without_axes
from raido._fuse.tracer import result_type, traced
from raido._fuse.ufuncs import cast, where


def _centred(x: Any, axis: Any) -> tuple[Any, Any]:
    """The cells less their greatest, where that is finite, and what has been taken away."""
    x = cast(x, result_type(traced(x), 1.0))
    greatest = x.max(axis, keepdims=True)
    shift = where(np.isfinite(greatest), greatest, 0)
    return x - shift, shift


def _softmax(x: Any, axis: Any = None) -> Any:
    x = traced(x)
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def _log_softmax(x: Any, axis: Any = None) -> Any:
    centred, _ = _centred(x, axis)
    return centred - np.log(np.exp(centred).sum(axis, keepdims=True))


def _logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    centred, shift = _centred(a, axis)
    total = np.exp(centred).sum(axis, keepdims=keepdims)
    return np.log(total) + (shift if keepdims else without_axes(shift, axes_of(shift, axis)))


SPECIAL: dict[str, Callable[..., Any]] = {"softmax": _softmax, "log_softmax": _log_softmax, "logsumexp": _logsumexp}
