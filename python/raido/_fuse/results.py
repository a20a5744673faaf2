"""Turns what a traced function has returned and written into the kernels' results, and the instructions after them."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from raido._fuse.capture import CONSTANTS, Capture
from raido._fuse.masked import Masked, finished
from raido._fuse.number import Number, is_plain_number
from raido._fuse.proxies import Refusal
from raido._fuse.trace import Instruction, Operand, is_masked_constant, refuse
from raido._fuse.tracer import ArrayLike, Tracer, refuse_operand, traced
from raido._native import Term

#: Gives an operand, once the number of the kernels' results is known.
Pending = Callable[[], Operand]


def _require(holds: object, message: str) -> None:
    if not holds:
        raise ValueError(message)


def _dictionary(kind: type, keys: tuple[Any, ...], values: tuple[Any, ...]) -> Any:
    return kind(zip(keys, values, strict=True))


def _record(kind: type, names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    """An instance of a dataclass, whose `__post_init__` has run already."""
    record: Any = object.__new__(kind)
    for name, value in zip(names, values, strict=True):
        object.__setattr__(record, name, value)
    return record


class Results:
    def __init__(self, capture: Capture, returned: object, is_on_host: bool) -> None:
        self._capture, self._trace = capture, capture.trace
        self.terms: list[Term] = []
        self.instructions: list[Instruction] = []
        self._places: dict[int, Pending] = {}
        requirements = ((Tracer(term), message) for term, message in self._trace.requirements)
        effects = [self._call(_require, self._cells(holds), self._constant(message)) for holds, message in requirements]
        effects += [self._write(array) for array in capture.arrays if array.storage.is_written]
        result = self._value(returned)
        self._are_transposed = [False] * len(self.terms)
        if is_on_host and self._trace.has_transposes:
            self.terms, self._are_transposed = self._trace.recorder.by_columns(self.terms)
        for effect in effects:
            effect()
        self.operand = result()

    def _constant(self, value: object) -> Pending:
        return lambda: self._trace.constant(value)

    def _instruction(self, kind: str, *operands: Pending) -> Pending:
        def emit() -> Operand:
            self.instructions.append((kind, *[operand() for operand in operands]))
            return len(self._trace.registers) + len(self.terms) + len(self.instructions) - 1

        return emit

    def _call(self, function: object, *operands: Pending) -> Pending:
        return self._instruction("call", self._constant(function), *operands)

    def _cells(self, array: Tracer) -> Pending:
        number = len(self.terms)
        self.terms.append(array.term)

        def computed() -> Operand:
            return len(self._trace.registers) + number

        turned_back = self._instruction("attribute", computed, self._constant("T"))
        return functools.cache(lambda: turned_back() if self._are_transposed[number] else computed())

    def _write(self, array: Tracer) -> Pending:
        """The kernels read every array as it was, which is right only if no other overlaps one that is written."""
        trace, source = self._trace, self._capture.sources[id(array)]
        trace.check("is", trace.attribute(trace.attribute(source, "flags"), "writeable"), True)
        for other in (self._capture.sources[id(each)] for each in self._capture.arrays if each is not array):
            if isinstance(trace[other], np.ndarray) and trace.pin(trace.call(np.shares_memory, source, other)):
                refuse("a write to an array that shares memory with another that the function reads")
        return self._call(operator.setitem, lambda: source, self._constant(...), self._cells(array))

    def _value(self, value: Any) -> Pending:
        kind = type(value)
        if id(value) in self._capture.sources and kind is not Refusal:
            return lambda: self._capture.sources[id(value)]
        if kind is Number:
            return lambda: int(value.operand)
        if kind is Tracer:
            if id(value) not in self._places:
                self._places[id(value)] = self._cells(value)
            return self._places[id(value)]
        if kind is Masked:
            mask = self._constant(np.ma.nomask) if value.own_mask is None else self._cells(value.own_mask)
            fill = self._constant(None) if value.fill is None else lambda: int(value.fill)
            return self._call(finished, self._cells(value.data), mask, fill, self._constant(value.is_loose))
        if isinstance(value, ArrayLike):
            return value() if kind is Refusal else refuse_operand(value)  # type: ignore[operator, no-any-return]
        if kind is np.ndarray:
            return self._cells(traced(value))
        if isinstance(value, CONSTANTS) or is_plain_number(value) or is_masked_constant(value):
            return self._constant(value)
        return self._container(value)

    def _container(self, value: Any) -> Pending:
        kind = value.__class__

        def items(values: Any) -> Pending:
            return self._instruction("tuple", *map(self._value, values))

        if isinstance(value, tuple | list):
            return items(value) if kind is tuple else self._call(getattr(kind, "_make", kind), items(value))
        if isinstance(value, dict):
            return self._call(_dictionary, self._constant(kind), items(value.keys()), items(value.values()))
        if dataclasses.is_dataclass(kind):
            names = tuple(field.name for field in dataclasses.fields(kind))
            fields = items([getattr(value, name) for name in names])
            return self._call(_record, self._constant(kind), self._constant(names), fields)
        refuse(
            f"a result of class {kind.__name__}", "return arrays and numbers, in tuples, lists, dicts or dataclasses"
        )
