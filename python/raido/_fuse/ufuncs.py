"""Ufuncs and other elementwise functions. NumPy itself chooses the types, and the engine's operations do the rest."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from raido._fuse.number import UFUNCS, Number, call_on_numbers, is_number, is_plain_number
from raido._fuse.trace import RULES, current, implements, refuse
from raido._fuse.tracer import (
    ArrayLike,
    Tracer,
    by_rule,
    is_traced,
    known,
    name_of,
    result_type,
    stored,
    term_of,
    traced,
    weak_type,
)

#: The ufuncs that are one of the engine's operations, with its name where that differs.
OPERATIONS = {
    name: name
    for group in (
        "add subtract multiply divide power negative absolute sign square reciprocal floor_divide remainder fmod",
        "minimum maximum fmin fmax floor ceil trunc rint copysign sqrt cbrt hypot conjugate logaddexp ldexp",
        "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh erf erfc",
        "equal not_equal less less_equal isnan isinf isfinite signbit",
        "bitwise_and bitwise_or bitwise_xor invert left_shift right_shift",
    )
    for name in group.split()
} | {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}
OPERATIONS |= {
    "fabs": "absolute",
    "float_power": "power",
    "gamma": "tgamma",
    "gammaln": "lgamma",
    "nextafter": "nextafter",
}

COMPARISONS = frozenset({"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"})


def operation(name: str, *operands: Tracer) -> Tracer:
    """One of the engine's operations, on operands that have the types it takes."""
    return Tracer(current().recorder.apply(name, [operand.term for operand in operands]))


def cast(value: object, dtype: Any) -> Tracer:
    return Tracer(term_of(value, np.dtype(dtype)))


@implements(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.where(known(condition, "numpy.where with one argument"))
    dtype = result_type(*choices)
    return operation("where", cast(condition, bool), *(cast(choice, dtype) for choice in choices))


def _logaddexp2(a: Any, b: Any) -> Any:
    return where(a == b, a + 1, np.maximum(a, b) + np.log1p(np.exp2(-abs(a - b))) / math.log(2))


#: The other ufuncs, SciPy's among them, on operands of the types that NumPy has chosen.
FORMULAS: dict[str, Callable[..., Any]] = {
    "positive": lambda a: a,
    "greater": lambda a, b: operation("less", b, a),
    "greater_equal": lambda a, b: operation("less_equal", b, a),
    "logical_and": lambda a, b: cast(a, bool) & cast(b, bool),
    "logical_or": lambda a, b: cast(a, bool) | cast(b, bool),
    "logical_xor": lambda a, b: cast(a, bool) ^ cast(b, bool),
    "logical_not": lambda a: ~cast(a, bool),
    "deg2rad": lambda a: a * (math.pi / 180),
    "radians": lambda a: a * (math.pi / 180),
    "rad2deg": lambda a: a * (180 / math.pi),
    "degrees": lambda a: a * (180 / math.pi),
    "heaviside": lambda a, b: where(a == 0, b, np.maximum(np.sign(a), 0)),
    "logaddexp2": _logaddexp2,
    "divmod": lambda a, b: (a // b, a % b),
    "modf": lambda a: (np.copysign(where(np.isinf(a), 0, a - np.trunc(a)), a), np.trunc(a)),
    "expit": lambda a: 1 / (1 + np.exp(-a)),
    "logit": lambda a: np.log(a / (1 - a)),
    "ndtr": lambda a: 0.5 * operation("erfc", a * -math.sqrt(0.5)),
    "xlogy": lambda a, b: where((a == 0) & ~np.isnan(b), 0, a * np.log(b)),
}


def _power(base: Tracer, exponent: Any) -> Tracer | None:
    """A power whose exponent is a number for which there is a quicker way."""
    if not is_number(exponent) or base.dtype.kind == "b":
        return None
    value = exponent.trace[exponent.operand] if type(exponent) is Number else exponent
    if value not in ((2, 1, 3, 4, -1, -2, 0.5) if base.dtype.kind in "fc" else (2, 1, 3, 4)):
        return None
    value = known(exponent, "an exponent")
    return operation("sqrt", base) if value == 0.5 else Tracer(base.term.powi(int(value.real)))


def _integer_division(name: str, dividend: Tracer, divisor: Tracer) -> Any:
    """NumPy gives zero where the engine would raise an error."""
    is_zero = divisor == 0
    return where(is_zero, 0, operation(name, dividend, where(is_zero, 1, divisor)))


def _fits(number: Any, dtype: np.dtype[Any]) -> bool:
    return bool(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max)


def _elementwise(ufunc: np.ufunc, *inputs: Any, dtype: Any = None, casting: Any = "same_kind") -> Any:
    name, outputs = ufunc.__name__, (None,) * ufunc.nout
    inputs = tuple(each if is_number(each) else traced(each) for each in inputs)
    kinds = tuple(map(weak_type, inputs))
    chosen: Any = {} if dtype is None else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout}
    types = list(ufunc.resolve_dtypes(kinds + outputs, casting=casting, **chosen))
    for at, kind in enumerate(kinds):
        # A Python integer compares exactly, though the array's type could not hold it.
        if name in COMPARISONS and kind is int and types[at].kind in "iu" and not _fits(inputs[at], types[at]):
            types[at] = np.dtype(np.int64 if inputs[at] < 2**63 else np.uint64)
    first = cast(inputs[0], types[0])
    if name == "power" and (quick := _power(first, inputs[1])) is not None:
        return quick
    operands = [first, *map(cast, inputs[1:], types[1:])]
    if name in FORMULAS:
        result = FORMULAS[name](*operands)
    elif name in ("floor_divide", "remainder", "fmod") and first.dtype.kind in "iu":
        is_safe = is_plain_number(inputs[1]) and inputs[1] != 0
        result = (operation if is_safe else _integer_division)(name, *operands)
    else:
        result = operation(OPERATIONS[name], *operands)
    return tuple(map(cast, result, types[ufunc.nin :])) if ufunc.nout > 1 else cast(result, types[-1])


def _is_standard(ufunc: np.ufunc) -> bool:
    homes = (np, sys.modules.get("scipy.special"))
    is_listed = ufunc.__name__ in OPERATIONS or ufunc.__name__ in FORMULAS
    return is_listed and any(getattr(home, ufunc.__name__, None) is ufunc for home in homes)


def _outer(ufunc: np.ufunc, a: Any, b: Any, **options: Any) -> Any:
    a, b = traced(a), traced(b)
    return ufunc(a[(..., *(None,) * b.ndim)], b, **options)


@implements(UFUNCS)
def _call_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    if method == "__call__" and not options and ufunc.nout == 1 and all(map(is_number, inputs)):
        return call_on_numbers(ufunc, *inputs)
    if method == "at":
        refuse(f"{name_of(ufunc)}.at")
    special: Any = next((each for each in inputs if isinstance(each, ArrayLike) and type(each) is not Tracer), None)
    if special is not None:
        return special.call_ufunc(ufunc, method, inputs, options)
    outs, rule = options.pop("out", (None,)), RULES.get(ufunc) if method == "__call__" else None
    if rule is None and _is_standard(ufunc):
        general: Any = {"__call__": _elementwise, "outer": _outer}.get(method) or RULES.get(method)
        rule = None if general is None else functools.partial(general, ufunc)
    if rule is None:
        what = name_of(ufunc) + ("" if method == "__call__" else f".{method}")
        return stored(getattr(ufunc, method)(*known(inputs, what), **known(options, what)), outs[0])
    condition = options.pop("where", True) if method == "__call__" else True
    result = by_rule(getattr(ufunc, method), rule, inputs, options)
    if ufunc.nout > 1:
        if condition is not True:
            refuse(f"{name_of(ufunc)} with `where`")
        return tuple(map(stored, result, (*outs, None)))
    if condition is not True and outs[0] is not None:
        result = where(condition, result, cast(outs[0], result_type(result, outs[0])))
    return stored(result, outs[0], options.get("casting", "same_kind"))


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    result = cast(default, result_type(*choicelist, default))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = where(condition, choice, result)
    return result


@implements(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    result, low, high = traced(a).copy("K"), min if a_min is None else a_min, max if a_max is None else a_max
    if result.dtype.kind in "iu":
        # A Python integer beyond the type's range bounds nothing.
        low = None if weak_type(low or 0) is int and low is not None and low <= np.iinfo(result.dtype).min else low
        high = None if weak_type(high or 0) is int and high is not None and high >= np.iinfo(result.dtype).max else high
    result = result if low is None else np.maximum(result, low)
    return result if high is None else np.minimum(result, high)


@implements(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    a, decimals = traced(a), known(decimals, "numpy.round")
    if a.dtype.kind in "iu" and decimals >= 0:
        return a.copy("K")
    scale = 10.0 ** abs(decimals)
    rounded = (
        np.rint(a) if decimals == 0 else np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale
    )
    return cast(rounded, a.dtype) if a.dtype.kind in "iu" else rounded


@implements(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = traced(x)
    if x.dtype.kind != "f":
        return x.copy("K") if x.dtype.kind != "c" else refuse("numpy.nan_to_num of complex numbers")
    most = np.finfo(x.dtype).max
    fills = (nan, most if posinf is None else posinf, -most if neginf is None else neginf)
    return _select([np.isnan(x), x == np.inf, x == -np.inf], [cast(fill, x.dtype) for fill in fills], x)


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = traced(a), b if weak_type(b) is float else cast(b, result_type(b, 1.0))
    close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return close | np.isnan(a) & np.isnan(b) if equal_nan else close


def _part(name: str, value: Any) -> Any:
    value = traced(value)
    if value.dtype.kind != "c" and name == "real":
        return value
    return value.viewed(lambda term: current().recorder.apply(name, [term]), is_writable=False)


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    result = np.zeros_like(traced(x))
    for coefficient in traced(p) if is_traced(p) else np.asarray(p):
        result = result * x + coefficient
    return result


RULES[np.real] = functools.partial(_part, "real")
RULES[np.imag] = functools.partial(_part, "imag")
RULES[np.angle] = lambda z: np.arctan2(np.imag(traced(z)), np.real(traced(z)))
RULES[np.sinc] = lambda x: operation("sinc", cast(x, result_type(traced(x), 1.0)))
RULES[np.fix] = lambda x: np.trunc(traced(x))
RULES[np.isposinf] = lambda x: traced(x) == np.inf
RULES[np.isneginf] = lambda x: traced(x) == -np.inf
RULES[np.allclose] = lambda a, b, **options: _isclose(a, b, **options).all()
RULES[np.astype] = lambda x, dtype, copy=True: traced(x).astype(dtype, copy=copy)
RULES[np.iscomplexobj] = lambda x: traced(x).dtype.kind == "c"
RULES[np.isrealobj] = lambda x: traced(x).dtype.kind != "c"
RULES[np.result_type] = lambda *kinds: np.result_type(
    *(
        result_type(kind) if isinstance(kind, ArrayLike) else kind.__class__() if is_traced(kind) else kind
        for kind in kinds
    )
)
