"""Products of vectors, matrices and tensors, as matrix products and sums."""

import math
import string
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from raido._fuse.shapes import concatenate
from raido._fuse.trace import RULES, current, implements, refuse
from raido._fuse.tracer import Tracer, known, result_type, term_of, traced
from raido._fuse.ufuncs import cast

#: Cells, with a letter for each axis.
Factor = tuple[Any, str]


@implements(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    if not a.ndim or not b.ndim:
        raise ValueError("matmul: an operand does not have enough dimensions")
    dtype = result_type(a, b)
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    product = Tracer(current().recorder.matmul(term_of(left, dtype), term_of(right, dtype)))
    if min(a.ndim, b.ndim) > 1:
        return product
    return product[..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)].copy()


@implements(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b, axes = traced(a), traced(b), known(axes, "an axis")
    pairs = (range(a.ndim - axes, a.ndim), range(axes)) if isinstance(axes, int) else axes
    ours, theirs = normalize_axis_tuple(pairs[0], a.ndim), normalize_axis_tuple(pairs[1], b.ndim)
    if [a.shape[at] for at in ours] != [b.shape[at] for at in theirs]:
        raise ValueError(f"shapes {a.shape} and {b.shape} not aligned")
    rows, columns = [at for at in range(a.ndim) if at not in ours], [at for at in range(b.ndim) if at not in theirs]
    product = matmul(_matrices(a, [], rows, list(ours)), _matrices(b, [], list(theirs), columns))
    return product.reshape([a.shape[at] for at in rows] + [b.shape[at] for at in columns], copy=True)


def _matrices(a: Any, batch: list[int], rows: list[int], columns: list[int]) -> Any:
    sides = [math.prod(a.shape[at] for at in axes) for axes in (rows, columns)]
    return a.transpose(batch + rows + columns).reshape([a.shape[at] for at in batch] + sides)


@implements(np.dot)
def _dot(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    if not a.ndim or not b.ndim:
        return a * b
    return matmul(a, b) if b.ndim <= 2 else _tensordot(a, b, (-1, -2))


@implements(np.inner)
def _inner(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    return _tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@implements(np.vecdot, np.linalg.vecdot)
def _vecdot(a: Any, b: Any, *, axis: Any = -1) -> Any:
    a, b = (RULES[np.moveaxis](each, axis, -1) for each in (a, b))
    return matmul((a.conj() if a.dtype.kind == "c" else a)[..., None, :], b[..., None])[..., 0, 0].copy()


@implements(np.cross)
def _cross(a: Any, b: Any) -> Tracer:
    a, b = traced(a), traced(b)
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        refuse("numpy.cross of vectors that do not have three cells")
    return concatenate(
        [(a[..., i] * b[..., j] - a[..., j] * b[..., i])[..., None] for i, j in ((1, 2), (2, 0), (0, 1))], -1
    )


def _labelled(subscripts: str, operands: list[Tracer]) -> tuple[list[Factor], str]:
    """The factors and the result's letters, where spare letters stand for `...`."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    spare, factors, most = "".join(sorted(set(string.ascii_letters) - set(subscripts))), [], 0
    for labels, cells in zip(inputs.split(","), operands, strict=True):
        count = cells.ndim - len(labels) + 3 if "..." in labels else 0
        factors.append((cells, labels.replace("...", spare[:count][::-1])))
        most = max(most, count)
    if not arrow:
        output = "..." + "".join(sorted(label for label in inputs if label.isalpha() and inputs.count(label) == 1))
    return factors, output.replace("...", spare[:most][::-1])


def _reduced(factor: Factor, needed: str) -> Factor:
    """Takes the diagonal where a letter repeats, and sums over the letters that nothing else needs."""
    cells, labels = factor
    while twice := next((label for label in labels if labels.count(label) > 1), ""):
        first, last = labels.index(twice), labels.rindex(twice)
        cells, labels = (
            cells.diagonal(0, first, last),
            labels[:first] + labels[first + 1 : last] + labels[last + 1 :] + twice,
        )
    axes = tuple(at for at, label in enumerate(labels) if label not in needed)
    return cells.sum(axes, cells.dtype) if axes else cells, "".join(label for label in labels if label in needed)


def _contracted(first: Factor, second: Factor, needed: str) -> Factor:
    (a, ours), (b, theirs) = _reduced(first, needed + second[1]), _reduced(second, needed + first[1])
    rows, columns = ([x for x in own if x not in other] for own, other in ((ours, theirs), (theirs, ours)))
    batch, summed = ([x for x in ours if x in theirs and (x in needed) == is_kept] for is_kept in (True, False))
    is_even = all(a.shape[ours.index(x)] == b.shape[theirs.index(x)] for x in summed)
    if rows and columns and summed and is_even:
        left = _matrices(a, *([ours.index(x) for x in part] for part in (batch, rows, summed)))
        right = _matrices(b, *([theirs.index(x) for x in part] for part in (batch, summed, columns)))
        product = matmul(left, right)
        sides = [a.shape[ours.index(x)] for x in rows] + [b.shape[theirs.index(x)] for x in columns]
        return product.reshape([*product.shape[:-2], *sides]), "".join(batch + rows + columns)
    # The larger factor keeps the order of its axes, so that its memory is walked in order.
    labels = "".join(dict.fromkeys(ours + theirs if a.size >= b.size else theirs + ours))
    return _reduced((_arranged((a, ours), labels) * _arranged((b, theirs), labels), labels), needed)


def _arranged(factor: Factor, labels: str) -> Any:
    """Its cells with an axis for each of `labels`, among which are all its own."""
    cells, own = factor
    turned = cells.transpose([own.index(label) for label in labels if label in own])
    return turned[(..., *(slice(None) if label in own else None for label in labels))]


@implements(np.einsum)
def _einsum(subscripts: Any, *operands: Any, dtype: Any = None, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        refuse("numpy.einsum with lists of subscripts")
    arrays = [traced(operand) for operand in operands]
    # NumPy checks the subscripts, and chooses the order of the products.
    path, _ = np.einsum_path(subscripts, *(np.broadcast_to(0.0, each.shape) for each in arrays), optimize="greedy")
    dtype = result_type(*arrays) if dtype is None else dtype
    factors, output = _labelled(subscripts, [cast(each, dtype) for each in arrays])
    for places in path[1:]:
        taken = [factors.pop(place) for place in sorted(places, reverse=True)]
        while len(taken) > 1:
            first, second = taken.pop(), taken.pop()
            taken.append(_contracted(first, second, output + "".join(labels for _, labels in factors + taken)))
        factors += taken
    return _arranged(_reduced(factors[0], output), output).copy("K")


def _sliding(a: Any, v: Any, mode: str) -> Any:
    """The products of `v` with each window of `a`, which is at least as long."""
    margins = {"valid": (0, 0), "same": (len(v) // 2, (len(v) - 1) // 2), "full": (len(v) - 1, len(v) - 1)}[mode]
    return matmul(np.lib.stride_tricks.sliding_window_view(np.pad(a, margins), len(v)), v)


@implements(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    short, long = sorted((traced(v), traced(a)), key=len)
    if short.ndim != 1 or long.ndim != 1 or not len(short):
        raise ValueError("numpy.convolve takes two vectors that are not empty")
    return _sliding(long, short[::-1], mode)


RULES[np.outer] = lambda a, b: np.multiply.outer(np.ravel(traced(a)), np.ravel(traced(b)))
RULES[np.vdot] = lambda a, b: _vecdot(np.ravel(traced(a)), np.ravel(traced(b)))
