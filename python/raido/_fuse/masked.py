"""The stand-in for a `numpy.ma.MaskedArray`: a plain array of data and one of booleans, under numpy.ma's rules."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from raido._fuse.number import call_on_numbers, is_number, lift_number
from raido._fuse.reductions import axes_of, squared_magnitude, without_axes
from raido._fuse.shapes import along
from raido._fuse.trace import Operand, current, refuse
from raido._fuse.tracer import ArrayLike, Tracer, by_rule, have_one_shape, name_of, stretched, traced
from raido._fuse.ufuncs import cast, where


def _unsafe_divisor(a: Any, b: Any) -> Any:
    return abs(a) * np.finfo(float).tiny >= abs(b)


#: Where a ufunc is undefined, and its result is masked.
DOMAINS: dict[Any, Callable[..., Any]] = {
    **{ufunc: _unsafe_divisor for ufunc in (np.divide, np.floor_divide, np.remainder, np.fmod)},
    **dict.fromkeys((np.log, np.log2, np.log10), lambda a: a <= 0),
    **dict.fromkeys((np.arcsin, np.arccos), lambda a: (a < -1) | (a > 1)),
    np.sqrt: lambda a: a < 0,
    np.tan: lambda a: abs(np.cos(a)) < 1e-35,
    np.arccosh: lambda a: a < 1,
    np.arctanh: lambda a: (a < -1 + 1e-15) | (a > 1 - 1e-15),
}
#: The operators that are numpy.ma's own functions. The others are plain ufuncs.
OWN_OPERATORS = (np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.power)
#: The functions and methods that do the same to the data and the mask.
REARRANGING = frozenset(
    {"reshape", "ravel", "flatten", "transpose", "swapaxes", "moveaxis", "squeeze", "expand_dims", "flip", "flipud"}
    | {"fliplr", "roll", "repeat", "take", "diagonal", "atleast_1d", "atleast_2d", "tile"}
)


def union(*masks: Any) -> Any:
    present = [mask for mask in masks if mask is not None]
    return functools.reduce(operator.or_, present) if present else None


def masked(value: Any) -> "Masked":
    """Anything like an array as a `Masked`."""
    if type(value) is Masked:
        return value
    if isinstance(value, np.ma.MaskedArray):
        return Masked(traced(value.data), None if value.mask is np.ma.nomask else traced(value.mask))
    return Masked(traced(value), None)


def fill_value_of(stored: Any, dtype: np.dtype[Any]) -> Any:
    """The fill value of an array of a type, given the `_fill_value` of the array that it comes from."""
    return np.asarray(np.ma.default_fill_value(dtype) if stored is None else stored).astype(dtype)[()]


def finished(data: Any, mask: Any, stored_fill: Any, is_loose: bool) -> Any:
    """The result of a call."""
    data = np.asarray(data)
    if not data.ndim:
        return np.ma.masked if mask else data[()]
    if is_loose and not np.any(mask):
        return data
    return np.ma.MaskedArray(data, mask, fill_value=stored_fill)


class Masked(ArrayLike):
    __array_priority__ = 200

    def __init__(self, data: Any, mask: Any, fill: Operand | None = None, is_loose: bool = False) -> None:
        self.data: Tracer = data
        self.own_mask: Any = mask if mask is None or have_one_shape(traced(mask), data) else stretched(mask, data)
        #: The register of its `_fill_value`, unless that is the default.
        self.fill = fill
        #: Whether NumPy has a plain value here unless it is masked, as it has after a reduction of all axes.
        self.is_loose = is_loose or not data.ndim
        #: The register of the caller's array, if it is one or a view of one.
        self.source: Operand | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ma.MaskedArray

    def derived(self, data: Any, mask: Any, is_loose: bool = False) -> "Masked":
        """A new array, which keeps the fill value if it keeps the type."""
        return Masked(
            data, None if mask is None else mask.copy(), self.fill if data.dtype == self.dtype else None, is_loose
        )

    def rearranged(self, function: Callable[[Any], Any]) -> "Masked":
        result = Masked(function(self.data), None if self.own_mask is None else function(self.own_mask), self.fill)
        result.source = self.source if result.data.storage is self.data.storage else None
        return result

    # Elementwise operations

    def call_ufunc(self, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if method != "__call__" or options or ufunc.signature or ufunc.nout > 1:
            refuse(f"this call of {name_of(ufunc)} on a masked array")
        arrays = [masked(each) for each in inputs if isinstance(each, np.ma.MaskedArray)]
        data = [masked(each).data if isinstance(each, np.ma.MaskedArray) else each for each in inputs]
        is_loose = all(each.is_loose for each in arrays)
        outside = traced(DOMAINS[ufunc](*data)) if ufunc in DOMAINS and not is_loose else None
        return arrays[0].derived(ufunc(*data), union(*(each.own_mask for each in arrays), outside), is_loose)

    def operate(self, ufunc: np.ufunc, *operands: Any) -> Any:
        is_loose = all(masked(each).is_loose for each in operands if isinstance(each, np.ma.MaskedArray))
        return apply(ufunc, *operands) if ufunc in OWN_OPERATORS and not is_loose else ufunc(*operands)

    def update(self, ufunc: np.ufunc, other: Any) -> Any:
        if not self.ndim:
            return NotImplemented
        result = self.operate(ufunc, self, other)
        self[...] = Masked(result.data.astype(self.dtype, casting="same_kind"), result.own_mask)
        return self

    def call_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = {"amin": "min", "amax": "max", "around": "round"}.get(function.__name__, function.__name__)
        if args[0] is self and name in REARRANGING:
            return self.rearranged(lambda cells: function(cells, *args[1:], **kwargs))
        if args[0] is self and name in ("shape", "ndim", "size"):
            return function(self.data, *args[1:], **kwargs)
        if args[0] is self and name in ("zeros_like", "ones_like", "empty_like", "full_like"):
            return self.derived(function(self.data, *args[1:], **kwargs), self.own_mask)
        if args[0] is self and name == "diff":
            return differences(*args, **kwargs)
        if args[0] is not self or name not in vars(Masked) or name in ("dot", "copy", "ptp"):
            refuse(f"{name_of(function)} on a masked array", "use numpy.ma's function, or `filled`")
        return by_rule(function, getattr(Masked, name), args, kwargs)

    def astype(self, dtype: Any) -> "Masked":
        return self.derived(self.data.astype(dtype), self.own_mask)

    def copy(self) -> "Masked":
        return self.astype(self.dtype)

    def round(self, decimals: int = 0) -> "Masked":
        return self.derived(self.data.round(decimals), self.own_mask)

    def clip(self, a_min: Any = None, a_max: Any = None, **bounds: Any) -> "Masked":
        return self.derived(self.data.clip(a_min, a_max, **bounds), self.own_mask)

    # The mask

    @property
    def mask(self) -> Any:
        return np.ma.nomask if self.own_mask is None else self.own_mask

    @mask.setter
    def mask(self, mask: Any) -> None:
        self._writable_mask()[...] = mask

    @property
    def fill_value(self) -> Any:
        trace = current()
        stored = trace.constant(None) if self.fill is None else self.fill
        return lift_number(trace, trace.call(fill_value_of, stored, trace.constant(self.dtype)))

    def filled(self, fill_value: Any = None) -> Any:
        if self.own_mask is None:
            return self.data
        return where(self.own_mask, cast(self.fill_value if fill_value is None else fill_value, self.dtype), self.data)

    def _writable_mask(self) -> Any:
        if self.source is not None:
            trace = current()
            if self.own_mask is None or trace.pin(trace.attribute(self.source, "hardmask")):
                refuse("a write to the mask of an argument that has none, or a hard one")
        if self.own_mask is None:
            self.own_mask = np.zeros_like(self.data, bool)
        return self.own_mask

    def __getitem__(self, key: Any) -> "Masked":
        return self.rearranged(lambda cells: traced(cells[_plain_key(key)]))

    def __setitem__(self, key: Any, values: Any) -> None:
        mask = masked(values).own_mask if isinstance(values, np.ma.MaskedArray) else None
        if mask is not None or self.own_mask is not None:
            self._writable_mask()[_plain_key(key)] = False if mask is None else mask
        if values is not np.ma.masked:
            self.data[_plain_key(key)] = masked(values).data if isinstance(values, np.ma.MaskedArray) else values

    # Reductions

    def _reduced(self, name: str, fill: Any, axis: Any, keepdims: bool, **options: Any) -> "Masked":
        data = getattr(self.filled(fill), name)(axis, keepdims=keepdims, **options)
        return Masked(data, None if self.own_mask is None else self.count(axis, keepdims) == 0)

    def count(self, axis: Any = None, keepdims: bool = False) -> Any:
        if self.own_mask is None and axis is None and not keepdims:
            return self.size
        present = np.ones_like(self.data, bool) if self.own_mask is None else ~self.own_mask
        return present.sum(axis, keepdims=keepdims)

    def sum(self, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> "Masked":
        return self._reduced("sum", 0, axis, keepdims, dtype=dtype)

    def prod(self, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> "Masked":
        return self._reduced("prod", 1, axis, keepdims, dtype=dtype)

    def all(self, axis: Any = None, *, keepdims: bool = False) -> "Masked":
        return self._reduced("all", True, axis, keepdims)

    def any(self, axis: Any = None, *, keepdims: bool = False) -> "Masked":
        return self._reduced("any", False, axis, keepdims)

    def min(self, axis: Any = None, *, keepdims: bool = False) -> "Masked":
        return self._reduced("min", np.ma.minimum_fill_value(self.dtype), axis, keepdims)

    def max(self, axis: Any = None, *, keepdims: bool = False) -> "Masked":
        return self._reduced("max", np.ma.maximum_fill_value(self.dtype), axis, keepdims)

    def argmin(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self.filled(np.ma.minimum_fill_value(self.dtype)).argmin(axis, keepdims=keepdims)

    def argmax(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self.filled(np.ma.maximum_fill_value(self.dtype)).argmax(axis, keepdims=keepdims)

    def ptp(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self.max(axis, keepdims=keepdims) - self.min(axis, keepdims=keepdims)

    def _running(self, name: str, fill: int, axis: Any, dtype: Any) -> "Masked":
        mask = self.own_mask if self.own_mask is None or axis is not None else self.own_mask.ravel()
        return Masked(getattr(self.filled(fill), name)(axis, dtype), None if mask is None else mask.copy())

    def cumsum(self, axis: Any = None, dtype: Any = None) -> "Masked":
        return self._running("cumsum", 0, axis, dtype)

    def cumprod(self, axis: Any = None, dtype: Any = None) -> "Masked":
        return self._running("cumprod", 1, axis, dtype)

    def mean(self, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
        if self.own_mask is None:
            plain = self.data.mean(axis, dtype, keepdims=keepdims)
            # An infinite sum is outside the domain of the division.
            return Masked(plain, np.isinf(plain) if plain.ndim else None)
        is_half = dtype is None and self.dtype == np.float16
        dtype = np.float32 if is_half else np.float64 if dtype is None and self.dtype.kind in "biu" else dtype
        mean = self.operate(np.divide, self.sum(axis, dtype, keepdims=keepdims), self.count(axis, keepdims))
        return mean.astype(np.float16) if is_half else mean

    def anom(self, axis: Any = None, dtype: Any = None) -> Any:
        return self.operate(np.subtract, self, self.mean(axis, dtype, keepdims=axis is not None))

    def var(self, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> "Masked":
        if self.own_mask is None:
            return Masked(self.data.var(axis, dtype, ddof=ddof, keepdims=keepdims), None)
        axes = axes_of(self, axis)
        mean, freedom = self.mean(axes, dtype, keepdims=True), self.count(axes, keepdims) - ddof
        squares = where(self.own_mask, 0, squared_magnitude(self.data - mean.data))
        variance = squares.sum(axes, keepdims=keepdims) / freedom
        is_lost = mean.own_mask if keepdims else without_axes(mean.own_mask, axes)
        return Masked(variance, (freedom <= 0) | (is_lost if variance.ndim else is_lost | ~np.isfinite(variance)))

    def std(self, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
        return apply(np.sqrt, self.var(axis, dtype, ddof=ddof, keepdims=keepdims))

    def dot(self, other: Any) -> "Masked":
        other = masked(other)
        present = [np.ones_like(each.data, bool) if each.own_mask is None else ~each.own_mask for each in (self, other)]
        return Masked(self.filled(0).dot(other.filled(0)), ~present[0].dot(present[1]))

    # The rest of an array's interface

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator["Masked"]:
        return (self[at] for at in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.filled(False))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        refuse("a conversion of a masked array to an ndarray")

    def __repr__(self) -> str:
        return f"<traced masked array of shape {self.shape} and type {self.dtype}>"

    def __setattr__(self, name: str, value: object) -> None:
        if name in ("shape", "dtype", "fill_value"):
            refuse(f"an assignment to MaskedArray.{name}")
        object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "dtype", "ndim", "size", "itemsize", "nbytes"):
            return getattr(self.data, name)
        if name in ("T", "mT"):
            return self.rearranged(operator.attrgetter(name))
        if name in ("real", "imag"):
            return Masked(getattr(self.data, name), self.own_mask)
        if name in REARRANGING and hasattr(np.ndarray, name):
            return lambda *args, **kwargs: self.rearranged(operator.methodcaller(name, *args, **kwargs))
        if name.startswith("__") or not (hasattr(np.ma.MaskedArray, name) or name == "_mask"):
            raise AttributeError(f"'MaskedArray' object has no attribute {name!r}")
        refuse(f"MaskedArray.{name}")


def _plain_key(key: Any) -> Any:
    """NumPy indexes by the data of a masked array."""
    return key.data if type(key) is Masked else key


def differences(a: Any, n: int = 1, axis: int = -1) -> Any:
    a = masked(a)
    for _ in range(n):
        later, earlier = along(a, axis % a.ndim, 1, None), along(a, axis % a.ndim, None, -1)
        a = (np.not_equal if a.dtype == bool else np.subtract)(later, earlier)
    return a


def apply(ufunc: np.ufunc, *operands: Any) -> Any:
    """A function such as `numpy.ma.divide`. Unlike the ufunc, it takes Python's numbers at their full width."""
    if all(map(is_number, operands)):
        return call_on_numbers(getattr(np.ma, ufunc.__name__), *operands)
    arrays = [masked(operand) for operand in operands]
    data = [each.data for each in arrays]
    if ufunc is np.power and is_number(operands[1]):
        result = ufunc(cast(data[0], np.result_type(data[0].dtype, data[1].dtype)), operands[1])
    else:
        result = ufunc(*data)
    is_invalid = ~np.isfinite(result) if ufunc in DOMAINS or ufunc is np.power else None
    mask = union(*(each.own_mask for each in arrays), is_invalid, DOMAINS[ufunc](*data) if ufunc in DOMAINS else None)
    if mask is not None:
        result = where(mask, cast(data[0], result.dtype), result)
    leader = next((each for each in operands if type(each) is Masked), arrays[0])
    return leader.derived(result, mask)
