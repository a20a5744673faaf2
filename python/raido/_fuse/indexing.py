"""Subscripts: slices, arrays of integers and selections by booleans, to read and to write."""

import operator
import sys
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from raido._fuse.number import is_number
from raido._fuse.trace import RULES, implements, refuse
from raido._fuse.tracer import ArrayLike, Tracer, View, name_of, refuse_operand, term_of, traced
from raido._fuse.ufuncs import cast, where
from raido._native import Term

#: The subscript of `Term.slice` that takes all of an axis.
WHOLE = (None, None, 1)


def _parsed(key: Any) -> list[Any]:
    """Each subscript as an integer, a slice, `None`, `...` or a tracer of integers."""
    items: list[Any] = []
    for item in key if isinstance(key, tuple) else (key,):
        if item is None or item is ... or type(item) is slice:
            items.append(item)
        elif is_number(item) and not isinstance(item, bool | np.bool):
            if not isinstance(item, int | np.integer):
                raise IndexError("only integers, slices, ellipsis, None and integer or boolean arrays are indices")
            items.append(operator.index(item))
        elif (indices := traced(item)).dtype != bool:
            if indices.dtype.kind not in "iu" and indices.size:
                raise IndexError("arrays used as indices must be of integer (or boolean) type")
            items.append(indices if indices.dtype.kind in "iu" else cast(indices, np.intp))
        elif indices.ndim:
            items.append(_Chosen(indices.known("a selection by booleans beside other subscripts")))
        else:
            refuse("a single boolean as a subscript")
    return items


class _Chosen:
    """Booleans that are known, and so stand for arrays of integers."""

    def __init__(self, truths: Any) -> None:
        self.shape, self.indices = truths.shape, [traced(indices) for indices in truths.nonzero()]


def _range(item: slice) -> tuple[int | None, int | None, int]:
    """A slice's numbers, brought within 64 bits. The engine clips them further, as Python does."""
    start, stop, step = (
        None if number is None else max(-sys.maxsize, min(operator.index(number), sys.maxsize))
        for number in (item.start, item.stop, item.step)
    )
    return start, stop, 1 if step is None else step


def _view(a: Tracer, items: list[Any]) -> View:
    taken = sum(len(item.shape) if type(item) is _Chosen else item is not None and item is not ... for item in items)
    rests = sum(item is ... for item in items)
    if taken > a.ndim or rests > 1:
        raise IndexError(f"too many indices for array: array is {a.ndim}-dimensional, but {taken} were indexed")
    has_arrays = any(type(item) in (Tracer, _Chosen) for item in items)
    basic: list[Any] = []
    picks: dict[int, Term] = {}
    places, axis = [], 0
    for place, item in enumerate(items):
        if item is None:
            basic.append(None)
        elif item is ...:
            basic += [WHOLE] * (a.ndim - taken)
            axis += a.ndim - taken
        elif type(item) is slice:
            basic.append(_range(item))
            axis += 1
        elif not has_arrays:
            basic.append(item)
            axis += 1
        else:
            if type(item) is _Chosen and item.shape != a.shape[axis : axis + len(item.shape)]:
                raise IndexError(f"boolean index of shape {item.shape} did not match indexed array of shape {a.shape}")
            places.append(place)
            for indices in item.indices if type(item) is _Chosen else [traced(item)]:
                picks[len(basic)] = indices.term
                basic.append(WHOLE)
                axis += 1
    if not picks:
        return lambda term: term.slice(basic)

    def gathered(term: Term) -> Term:
        term = term.slice(basic)
        others = [at for at in range(term.ndim) if at not in picks]
        term = term.permute([*picks, *others]).at(list(picks.values()))
        # Arrays that stand side by side leave their axes in their own place. Otherwise those come first.
        first = min(picks) if places[-1] - places[0] < len(places) else 0
        added = term.ndim - len(others)
        return term.permute([*range(added, added + first), *range(added), *range(added + first, term.ndim)])

    return gathered


def _selector(a: Tracer, key: Any) -> Tracer | None:
    """The key, if it is booleans that depend on an argument."""
    if type(key) is not Tracer or key.dtype != bool or key.trace.is_known(key.term):
        return None
    if not a.term.starts_like(key.term):
        raise IndexError(f"boolean index of shape {key.shape} did not match indexed array of shape {a.shape}")
    return key


@implements(operator.getitem)
def _getitem(a: Tracer, key: Any) -> Any:
    if (selector := _selector(a, key)) is not None:
        return Selection(selector.term, a.copy()) if selector.ndim == a.ndim else refuse_operand(None)
    items = _parsed(key)
    is_leading = all(type(item) is int for item in items[:-1]) and (not items or type(items[-1]) is int)
    view = a.viewed(_view(a, items), is_contiguous=a.is_contiguous and is_leading)
    is_copy = any(type(item) in (Tracer, _Chosen) for item in items)
    if is_copy:
        return view.copy("F")
    is_scalar = not view.ndim and not any(item is ... for item in items)
    return view.copy() if is_scalar else view


@implements(operator.setitem)
def _setitem(a: Tracer, key: Any, values: Any) -> None:
    if (selector := _selector(a, key)) is not None:
        if type(values) is Selection and values.selector is selector.term:
            values = values.cells
        elif not is_number(values) and traced(values).ndim > a.ndim - selector.ndim:
            refuse("an assignment of several values to a selection by booleans", "numpy.where can choose")
        key, values = ..., where(selector[(..., *(None,) * (a.ndim - selector.ndim))], cast(values, a.dtype), a)
    target, cells = a.viewed(_view(a, _parsed(key))), term_of(values, a.dtype)
    surplus = cells.ndim - target.ndim
    target.write(cells.reshape(cells.shape[surplus:]) if surplus > 0 else cells)


class Selection(ArrayLike):
    """`a[booleans]`, whose size is unknown. It keeps all the cells, so it can be computed with, summed and assigned."""

    __array_priority__ = 300
    REDUCTIONS = frozenset({"sum", "prod", "mean", "var", "std", "any", "all", "min", "max"})

    def __init__(self, selector: Term, cells: Tracer) -> None:
        self.selector, self.cells, self.dtype, self.ndim = selector, cells, cells.dtype, 1

    def call_ufunc(self, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        def cells(operand: Any) -> Any:
            if type(operand) is Selection and operand.selector is self.selector:
                return operand.cells
            return operand if is_number(operand) or traced(operand).ndim == 0 else refuse_operand(self)

        if method != "__call__" or options or ufunc.signature or ufunc.nout > 1:
            refuse_operand(self)
        return Selection(self.selector, ufunc(*map(cells, inputs)))

    def update(self, ufunc: np.ufunc, other: Any) -> Any:
        result = ufunc(self, other)
        self.cells = result.cells.astype(self.dtype, casting="same_kind")
        return self

    def call_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function.__name__ not in self.REDUCTIONS or len(args) > 1 or not kwargs.keys() <= {"dtype", "ddof"}:
            refuse(f"{name_of(function)} of a selection by booleans", "its size depends on the cells of an argument")
        selector: Any = Tracer(self.selector)
        if function.__name__ in ("min", "max"):
            selector.trace.requirements.append((selector.any().term, f"{name_of(function)} of an empty selection"))
            worst = np.ma.minimum_fill_value if function.__name__ == "min" else np.ma.maximum_fill_value
            kwargs = {"initial": worst(self.dtype), **kwargs}
        return function(self.cells, where=selector, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self.REDUCTIONS:
            return lambda *args, **kwargs: self.call_function(getattr(np, name), (self, *args), kwargs)
        return Tracer(self.selector).sum() if name == "size" else refuse(f"`{name}` of a selection by booleans")

    def __len__(self) -> int:
        refuse_operand(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        refuse_operand(self)


@implements(np.take)
def take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    a, indices = traced(a), traced(indices)
    a, axis = (np.ravel(a), 0) if axis is None else (a, normalize_axis_index(operator.index(axis), a.ndim))
    if mode != "raise":
        indices = indices % a.shape[axis] if mode == "wrap" else np.clip(indices, 0, a.shape[axis] - 1)
    return a[(*(slice(None),) * axis, cast(indices, np.intp) if indices.dtype == bool else indices)]


@implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    arr, indices = traced(arr), traced(indices)
    arr, axis = (np.ravel(arr), 0) if axis is None else (arr, normalize_axis_index(operator.index(axis), arr.ndim))
    if arr.ndim != indices.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    places = [[extent if at == own else 1 for at in range(arr.ndim)] for own, extent in enumerate(arr.shape)]
    return arr[tuple(indices if own == axis else Tracer(Term.positions(place)) for own, place in enumerate(places))]


@implements(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if type(dst) is not Tracer:
        refuse("numpy.copyto on this array", "make it with numpy.array, zeros or empty")
    cells = cast(src, dst.dtype) if is_number(src) else traced(src).astype(dst.dtype, casting=casting)
    dst[...] = cells if where is True else RULES[np.where](where, cells, dst)


@implements(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    if type(a) is not Tracer or a.ndim != 2 or traced(val).ndim:
        refuse("numpy.fill_diagonal", "it takes a traced matrix and one value")
    _copyto(a, cast(val, a.dtype), where=Tracer(Term.positions([len(a), 1])) == Tracer(Term.positions(a.shape[1:])))
