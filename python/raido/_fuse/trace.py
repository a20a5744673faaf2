"""One run of a function on stand-ins: the graph that it builds, and the checks under which that holds again.

Whatever the function reads is fetched into a *register* by an instruction, and whatever it assumes of a register is a
check. The native `Replay` repeats both on every call.
"""

import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import numpy as np

from raido._native import DeviceArray, Error, Recorder, Replay, Term

#: A register, or with its bits inverted the number of a constant.
Operand = int
Instruction = tuple[Any, ...]
Rule = TypeVar("Rule", bound=Callable[..., Any])


class TraceError(Error, TypeError):
    """A fused function does something that cannot be traced."""

    __module__ = "raido"


def refuse(what: str, why: str = "") -> NoReturn:
    raise TraceError(f"raido.fuse cannot trace {what}" + (f": {why}" if why else ""))


#: What stands for each of NumPy's functions when one of its arguments is traced.
RULES: dict[Any, Callable[..., Any]] = {}
#: The same for those that NumPy lets no argument take over, by their ids. The function sees these in their place.
REPLACEMENTS: dict[int, Any] = {}


def implements(*functions: object) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions, rule))
        return rule

    return register


def is_supported(dtype: np.dtype[Any]) -> bool:
    return dtype.char in "?bBhHiIlLqQefdFD"


def has_masked_arrays() -> bool:
    """Whether `numpy.ma` has been imported. That takes as long as importing this package, and is left to its users."""
    return "numpy.ma" in sys.modules


def is_masked_array(value: object) -> bool:
    return has_masked_arrays() and isinstance(value, np.ma.MaskedArray)


def is_masked_constant(value: object) -> bool:
    return has_masked_arrays() and value is np.ma.masked


def is_addressable(array: np.ndarray) -> bool:
    """Whether the engine can read its cells where they lie."""
    is_spaced = all(stride % array.itemsize == 0 for stride in array.strides)
    return array.dtype.isnative and array.flags.aligned and is_spaced


def addressable(array: np.ndarray) -> np.ndarray:
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _contents(array: np.ndarray | DeviceArray) -> tuple[object, ...]:
    cells = np.asarray(array)
    return cells.dtype, cells.shape, cells.tobytes()


@dataclass
class Binding:
    """A parameter of the kernels."""

    instruction: Instruction
    #: Whether it is an array among the call's arguments, on whose cells nothing but the kernels may depend.
    is_argument: bool


class Trace:
    #: Gives the stand-in for a function or any other object. The trace's `Capture` sets it.
    lift: Callable[[object], Any]

    def __init__(self, arguments: Sequence[object]) -> None:
        self.recorder = Recorder()
        self.registers = list(arguments)
        self.constants: list[object] = []
        self.instructions: list[Instruction] = []
        self.bindings: list[Binding] = []
        #: Booleans that the kernels compute, each with the message of the `ValueError` to raise unless it is true.
        self.requirements: list[tuple[Term, str]] = []
        #: Whether NumPy might have laid a result out in another order than row-major.
        self.has_transposes = False
        self._numbers: dict[tuple[Operand, np.dtype[Any]], Term] = {}
        self._pinned: set[Operand] = set()

    def __getitem__(self, operand: Operand) -> Any:
        return self.registers[operand] if operand >= 0 else self.constants[~operand]

    def constant(self, value: object) -> Operand:
        self.constants.append(value)
        return ~(len(self.constants) - 1)

    def _fill(self, value: object, *instruction: object) -> Operand:
        self.instructions.append(instruction)
        self.registers.append(value)
        return len(self.registers) - 1

    def call(self, function: Callable[..., Any], *operands: Operand) -> Operand:
        return self._fill(function(*map(self.__getitem__, operands)), "call", self.constant(function), *operands)

    def arithmetic(self, function: Callable[..., Any], *operands: Operand) -> Operand:
        """A call on numbers, which is not made again while they are the same objects."""
        values = [self[operand] for operand in operands]
        result, seen = function(*values), [self.constant(value) for value in values]
        return self._fill(result, "arithmetic", self.constant(function), operands, seen, self.constant(result))

    def item(self, container: Operand, key: object) -> Operand:
        return self._fill(self[container][key], "item", container, self.constant(key))

    def attribute(self, owner: Operand, name: str) -> Operand:
        return self._fill(getattr(self[owner], name), "attribute", owner, self.constant(name))

    def check(self, relation: str, operand: Operand, expected: object) -> None:
        """The relations are `is`, `equals` and `class`."""
        if operand >= 0:
            self.instructions.append((relation, operand, self.constant(expected)))

    def pin(self, operand: Operand) -> Any:
        """The value of a number, an array or anything else with `==`, which this trace holds for alone from now on."""
        value = self[operand]
        if operand not in self._pinned:
            self._pinned.add(operand)
            if isinstance(value, np.ndarray | DeviceArray):
                summary = self.call(_contents, operand)
            elif isinstance(value, float | complex | np.inexact):
                # Equality would miss the sign of a zero, and never hold for NaN.
                summary = self.call(repr, operand)
            else:
                summary = operand
            self.check("equals", summary, self[summary])
        return value

    def _bind(self, instruction: Instruction, is_argument: bool) -> None:
        self.instructions.append(instruction)
        self.bindings.append(Binding(instruction, is_argument))

    def number(self, operand: Operand, dtype: np.dtype[Any]) -> Term:
        """The parameter for a register's number, as a cell of that type."""
        if (operand, dtype) not in self._numbers:
            Term.scalar(self[operand], dtype)  # It raises NumPy's error for a number that does not fit.
            self._numbers[operand, dtype] = self.recorder.parameter(dtype, (), ())
            self._bind(("number", operand, dtype), False)
        return self._numbers[operand, dtype]

    def array(self, operand: Operand, is_argument: bool) -> Term:
        """The parameter for a register's array."""
        array = self[operand]
        if isinstance(array, DeviceArray):
            self.pin(self.attribute(operand, "device"))
            strides = [int(np.prod(array.shape[axis + 1 :])) for axis in range(array.ndim)]
            term = self.recorder.parameter(array.dtype, array.shape, strides)
            self._bind(("device array", operand, array.dtype, array.shape), is_argument)
            return term
        if not is_addressable(array):
            self.check("class", operand, np.ndarray)
            self.check("is", self.call(is_addressable, operand), False)
            return self.array(self.call(addressable, operand), is_argument)
        strides = [stride // array.itemsize for stride in array.strides]
        self.has_transposes |= sorted(strides, key=abs, reverse=True) != strides
        term = self.recorder.parameter(array.dtype, array.shape, strides)
        self._bind(("ndarray", operand, array.dtype, array.shape, array.strides, array.flags.c_contiguous), is_argument)
        return term

    def is_known(self, term: Term) -> bool:
        """Whether a term depends on no array among the arguments."""
        return not any(self.bindings[number].is_argument for number in self.recorder.parameters_of(term))

    def evaluate(self, term: Term) -> Any:
        """The cells of a term that is known. The numbers and captured arrays that it depends on are pinned."""
        instructions = [binding.instruction for binding in self.bindings]
        for number in self.recorder.parameters_of(term):
            self.pin(instructions[number][1])
        bound = [(kind, at, *rest) for at, (kind, _, *rest) in enumerate(instructions)]
        replay = Replay((len(bound), []), [], bound, self.recorder.preview(term), [], len(bound))
        outcome = replay.run(tuple(self[instruction[1]] for instruction in instructions), {})
        return outcome[0] if outcome else refuse("a function that changes the shape of an array that it reads")


ACTIVE: ContextVar[Trace | None] = ContextVar("trace", default=None)


def current(owner: Trace | None = None) -> Trace:
    """The trace that this thread is making, which has to be the `owner` of a stand-in."""
    trace = ACTIVE.get()
    if trace is None or (owner is not None and owner is not trace):
        refuse("a value that has outlived the call in which it was traced")
    return trace
