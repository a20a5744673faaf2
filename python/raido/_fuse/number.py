"""Stand-ins for scalars, whose values may change from call to call without a new trace.

Arithmetic among them is done by Python again when one changes. A comparison makes its outcome a condition of the trace,
and a use as an axis, a size or a count makes the value one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from raido._fuse.trace import RULES, Operand, Trace, current

#: The key of the rule for all ufuncs.
UFUNCS = "ufuncs"
#: The key of the rule that finds the rules of functions.
FUNCTIONS = "functions"


class StandIn:
    """Something that is traced in place of a number or an array."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: object) -> Any:
        return RULES[UFUNCS](ufunc, method, *inputs, **options)

    def __array_function__(self, function: object, types: object, args: object, kwargs: object) -> Any:
        return RULES[FUNCTIONS](function, args, kwargs)


def is_plain_number(value: object) -> bool:
    kind = type(value)
    return kind in (bool, int, float, complex) or (issubclass(kind, np.generic) and np.dtype(kind).kind in "biufc")


def is_number(value: object) -> bool:
    return type(value) is Number or is_plain_number(value)


def lift_number(trace: Trace, operand: Operand) -> Any:
    """A `Number` for a register. A truth value, or anything that is no number, is pinned instead."""
    value = trace[operand]
    if not is_plain_number(value) or isinstance(value, bool | np.bool):
        return trace.pin(operand)
    trace.check("class", operand, type(value))
    return Number(trace, operand)


def call_on_numbers(function: Callable[..., Any], *numbers: Any) -> Any:
    trace = current(next((number.trace for number in numbers if type(number) is Number), None))
    operands = [number.operand if type(number) is Number else trace.constant(number) for number in numbers]
    return lift_number(trace, trace.arithmetic(function, *operands))


class Number(StandIn):
    def __init__(self, trace: Trace, operand: Operand) -> None:
        self.trace, self.operand = trace, operand

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Lets `isinstance` see the number's own class."""
        return type(self.trace[self.operand])

    def pinned(self) -> Any:
        return current(self.trace).pin(self.operand)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        value = getattr(self.trace[self.operand], name)
        if name not in ("dtype", "shape", "ndim", "size"):
            self.pinned()
        return value

    def __bool__(self) -> bool:
        return bool(call_on_numbers(bool, self))

    def __round__(self, *digits: int) -> Any:
        return call_on_numbers(round, self, *digits)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.pinned(), dtype)


def _define_operators() -> None:
    def pinning(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *others: function(self.pinned(), *others)

    def unary(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self: call_on_numbers(function, self)

    def binary(function: Callable[..., Any], order: int) -> Callable[..., Any]:
        def method(self: Number, other: object) -> Any:
            return call_on_numbers(function, *(self, other)[::order]) if is_number(other) else NotImplemented

        return method

    function: Any
    for function in (operator.index, int, float, complex, hash, str, repr, format):
        setattr(Number, f"__{function.__name__}__", pinning(function))
    for function in (operator.neg, operator.pos, operator.abs, operator.invert, math.floor, math.ceil, math.trunc):
        setattr(Number, f"__{function.__name__}__", unary(function))
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        setattr(Number, f"__{name}__", binary(getattr(operator, name), 1))
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"):
        setattr(Number, f"__{name}__", binary(getattr(operator, f"__{name}__"), 1))
        setattr(Number, f"__r{name}__", binary(getattr(operator, f"__{name}__"), -1))
    for name, order in (("__divmod__", 1), ("__rdivmod__", -1)):
        setattr(Number, name, binary(divmod, order))


_define_operators()
