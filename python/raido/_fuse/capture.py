"""Gives a function stand-ins for all that it can reach, so that nothing it reads can go stale unnoticed.

The function that is traced is a copy, whose globals, closure and defaults are *lifted*: an array or a number becomes a
parameter that is fetched anew on every call, a function of the user's another such copy, and an object or a module a
proxy that lifts its attributes as they are read. Whatever has effects or hidden state refuses to be used.
"""

import builtins
import collections
import dataclasses
import enum
import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterator, MutableMapping, MutableSequence, MutableSet
from typing import Any

import numpy as np

from raido._fuse.libraries import display_name, is_impure, is_library, of_library
from raido._fuse.masked import Masked
from raido._fuse.number import StandIn, is_plain_number, lift_number
from raido._fuse.proxies import ClassStandIn, Refusal, make_proxy, operators_of
from raido._fuse.trace import Operand, Trace, has_masked_arrays, is_masked_constant, is_supported, refuse
from raido._fuse.tracer import Tracer
from raido._native import DeviceArray, from_dlpack

IMPURE_BUILTINS = ("print", "open", "input", "breakpoint")
#: These are compared by value.
CONSTANTS = (type(None), type(...), bool, np.bool, str, bytes, slice, range, frozenset, np.dtype, enum.Enum)
#: A longer list or tuple of numbers is compared as a whole, and its items are constants.
MOST_ITEMS = 64
_CLASS_OPERATORS = ("__call__", "__instancecheck__", "__subclasscheck__")


class Liftable:
    """A callable of this package that holds a function of the user's."""

    def lifted(self, lift: Callable[[object], Any]) -> Callable[..., Any]:
        raise NotImplementedError


class Globals(dict[str, Any]):
    """A module's variables, each of which is lifted when it is first read."""

    def __init__(self, capture: "Capture", real: dict[str, Any]) -> None:
        super().__init__({name: real.get(name) for name in ("__name__", "__package__", "__spec__")})
        self["__builtins__"] = capture.builtins
        self._capture, self._real, self.given = capture, capture.trace.constant(real), dict(self)

    def __missing__(self, name: str) -> Any:
        self[name] = self.given[name] = self._capture.lift(self._capture.trace.item(self._real, name))
        return self[name]


class Capture:
    def __init__(self, trace: Trace) -> None:
        self.trace, trace.lift = trace, self.lift_constant
        #: Every plain array that has been lifted.
        self.arrays: list[Tracer] = []
        #: The register of each lifted object that can be given back, by the id of its stand-in.
        self.sources: dict[int, Operand] = {}
        self._lifted: dict[int, tuple[Operand, Any]] = {}
        self._globals: dict[int, Globals] = {}
        #: For each thing that the function could change: its name, and whether it is still the same.
        self._unchanged: list[tuple[str, Callable[[], bool]]] = []
        self.builtins = vars(builtins) | {name: Refusal(name, "it has an effect") for name in IMPURE_BUILTINS}
        self.builtins["__import__"] = lambda *args, **kwargs: self.lift_constant(__import__(*args, **kwargs))
        self.builtins["type"] = ClassStandIn(type, self._type)
        self.builtins["super"] = self._super

    def _type(self, *args: Any) -> Any:
        kind = args[0].__class__ if len(args) == 1 else type(*args)
        return self.lift_constant(kind)

    def _super(self, *args: Any) -> Any:
        """`super`, whose methods are lifted as an object's own are."""
        caller = sys._getframe(1)
        kind, instance = args or (caller.f_locals["__class__"], caller.f_locals[caller.f_code.co_varnames[0]])
        real = super(self._real(kind), instance)

        def attribute(name: str) -> Any:
            member = getattr(real, name)
            is_method = isinstance(member, types.MethodType)
            return types.MethodType(self.lift_constant(member.__func__), member.__self__) if is_method else member

        return make_proxy(super, attribute, "super")

    def _real(self, lifted: object) -> Any:
        return self.trace[self.sources[id(lifted)]] if id(lifted) in self.sources else lifted

    def check_unchanged(self) -> None:
        for name, is_unchanged in self._unchanged:
            if not is_unchanged():
                refuse(f"a change to {name}", "it would not be repeated on later calls")
        for variables in self._globals.values():
            for name, value in variables.items():
                if variables.given.get(name, variables) is not value and name != "__warningregistry__":
                    refuse(f"an assignment to the global `{name}`", "it would not be repeated on later calls")

    def lift_constant(self, value: object) -> Any:
        return self.lift(self.trace.constant(value))

    def lift(self, operand: Operand, is_argument: bool = False) -> Any:
        trace, value = self.trace, self.trace[operand]
        if isinstance(value, StandIn):
            return value
        if isinstance(value, CONSTANTS):
            return trace.pin(operand)
        if is_plain_number(value):
            return lift_number(trace, operand)
        if id(value) in self._lifted:
            # Two ways to one object have to stay so, since a write through one shows through the other.
            earlier, lifted = self._lifted[id(value)]
            trace.instructions.append(("is", operand, earlier))
            return lifted
        # Only a container can lead back to itself before it has been lifted.
        self._lifted[id(value)] = (operand, Refusal("a container that holds itself", ""))
        lifted = self._lift_anew(operand, value, is_argument)
        self._lifted[id(value)] = (operand, lifted)
        self.sources.setdefault(id(lifted), operand)
        return lifted

    def _lift_anew(self, operand: Operand, value: Any, is_argument: bool) -> Any:
        trace, kind = self.trace, type(value)
        if kind is np.ndarray or kind is DeviceArray:
            return self._array(operand, value, is_argument)
        if kind is types.FunctionType and not is_library(value):
            return self._function(operand, value)
        if kind is types.ModuleType or isinstance(value, type | Liftable) or is_masked_constant(value):
            trace.check("is", operand, value)
            return self._fixed(value)
        trace.check("class", operand, kind)

        def part(name: str) -> Any:
            return self.lift(trace.attribute(operand, name), is_argument)

        if has_masked_arrays() and kind is np.ma.MaskedArray:
            data = self.lift(trace.call(np.ndarray.view, operand, trace.constant(np.ndarray)), is_argument)
            mask = part("_mask")
            lifted = Masked(data, mask if type(mask) is Tracer else None, trace.attribute(operand, "_fill_value"))
            lifted.source = operand
            return lifted
        if kind is np.memmap:
            return self.lift(trace.call(np.asarray, operand), is_argument)
        if hasattr(kind, "__dlpack_device__") and not isinstance(value, np.ndarray):
            return self.lift(trace.call(from_dlpack, operand), is_argument)
        if hasattr(kind, "__array__") and not isinstance(value, np.poly1d):
            return Refusal(f"a {kind.__name__}", "convert it with numpy.asarray first")
        if kind in (list, tuple, dict, set, collections.OrderedDict) or (
            isinstance(value, tuple) and hasattr(kind, "_make")
        ):
            return self._container(operand, value, is_argument)
        if kind is types.MethodType and not is_impure(value):
            return types.MethodType(part("__func__"), part("__self__"))
        if kind is types.BuiltinMethodType and not isinstance(value.__self__, types.ModuleType | None):
            return getattr(part("__self__"), part("__name__"))
        if kind is functools.partial:
            return functools.partial(part("func"), *part("args"), **part("keywords"))
        if hasattr(kind, "cache_info"):
            return part("__wrapped__")
        is_compiled = inspect.isbuiltin(value) or hasattr(kind, "__code__")
        if not (is_compiled or is_library(value)) or kind.__name__ in ("SimpleNamespace", "Namespace"):
            return self._object(operand, value)
        trace.check("is", operand, value)
        if isinstance(value, Iterator | MutableSequence | MutableMapping | MutableSet):
            return Refusal(f"a {kind.__name__}", "changes to it could not be seen")
        return of_library(value, display_name(value))

    def _array(self, operand: Operand, array: Any, is_argument: bool) -> Any:
        if not is_supported(array.dtype):
            self.trace.pin(self.trace.attribute(operand, "dtype"))
            return Refusal(f"arrays of type {array.dtype}", "")
        is_on_host = type(array) is np.ndarray
        term = self.trace.array(operand, is_argument)
        lifted = Tracer(term, is_contiguous=not is_on_host or array.flags.c_contiguous, is_outside=True)
        lifted.is_writable = is_on_host and array.flags.writeable
        self.arrays.append(lifted)
        return lifted

    def _fixed(self, value: Any) -> Any:
        """Lifts a module, a class or a fused function, which is known to be this very one."""
        if isinstance(value, Liftable):
            return value.lifted(self.lift_constant)
        if is_library(value) or (isinstance(value, type) and issubclass(value, BaseException | enum.Enum)):
            return of_library(value, display_name(value))
        operand, operators = self.trace.constant(value), _CLASS_OPERATORS if isinstance(value, type) else ()

        subclass = functools.cache(lambda: self._subclass(operand, value))

        def forwarding(method: str) -> Callable[..., Any]:
            kind = subclass if method == "__call__" else lambda: value
            return lambda _, *args, **kwargs: getattr(type(value), method)(kind(), *args, **kwargs)

        def attribute(name: str) -> Any:
            return self.lift(self.trace.attribute(operand, name))

        return make_proxy(
            type(value), attribute, display_name(value), **{method: forwarding(method) for method in operators}
        )

    def _subclass(self, operand: Operand, kind: type) -> type:
        """What the function constructs in place of a class of the user's: one whose members are lifted."""
        bases = [base for base in reversed(kind.__mro__) if not is_library(base)]
        own = {name: member for base in bases for name, member in vars(base).items()}
        if "__init_subclass__" in own or not is_library(type(kind)):
            refuse(f"the construction of a {kind.__name__}", "its class has a metaclass or `__init_subclass__`")
        members: dict[str, Any] = {}
        for name, member in own.items():
            is_special, is_function = name.startswith("__"), inspect.isfunction(member) and not is_library(member)
            # The methods that `dataclasses` generates read nothing from outside.
            if is_special and (not is_function or "__create_fn__" in inspect.unwrap(member).__code__.co_qualname):
                continue
            if isinstance(member, property):
                members[name] = property(*map(self.lift_constant, (member.fget, member.fset, member.fdel)))
            elif isinstance(member, staticmethod | classmethod) and not is_library(member.__func__):
                members[name] = type(member)(self.lift_constant(member.__func__))
            elif is_function or isinstance(member, np.ndarray) or is_plain_number(member):
                members[name] = self.lift(self.trace.attribute(operand, name))
        if not members:
            return kind
        return type(kind)(kind.__name__, (kind,), members | {"__slots__": (), "__class__": property(lambda _: kind)})

    def _container(self, operand: Operand, value: Any, is_argument: bool) -> Any:
        trace, kind = self.trace, type(value)
        lifted: Any
        if isinstance(value, dict):
            keys = trace.pin(trace.call(tuple, operand))
            lifted = kind((key, self.lift(trace.item(operand, key), is_argument)) for key in keys)
        elif kind is set or (len(value) > MOST_ITEMS and all(map(is_plain_number, value)) and not is_argument):
            trace.check("equals", operand, kind(value))
            lifted = kind(value)
        else:
            items = [
                self.lift(trace.item(operand, at), is_argument) for at in range(trace.pin(trace.call(len, operand)))
            ]
            lifted = getattr(kind, "_make", kind)(items)

        def contents() -> list[Any]:
            return [*lifted, *lifted.values()] if isinstance(lifted, dict) else list(lifted)

        before = contents()
        name = f"a {kind.__name__} from outside the function"
        self._unchanged.append((name, lambda: list(map(id, contents())) == list(map(id, before))))
        return lifted

    def _object(self, operand: Operand, value: object) -> Any:
        trace, kind = self.trace, type(value)

        def attribute(name: str) -> Any:
            member = inspect.getattr_static(value, name, None)
            if name == "__dataclass_fields__" and member is not None:
                return member
            if isinstance(member, property):
                return self.lift_constant(member.fget)(proxy)
            if not hasattr(value, name):
                trace.check("is", trace.call(hasattr, operand, trace.constant(name)), False)
            return self.lift(trace.attribute(operand, name))

        proxy = make_proxy(kind, attribute, kind.__name__, **operators_of(kind))
        if dataclasses.is_dataclass(kind):
            type(proxy).__dataclass_fields__ = kind.__dataclass_fields__
        return proxy

    def _function(self, operand: Operand, function: Any) -> Any:
        """A copy of a function. Any other of the same code and module will do, as a lambda that is made anew does."""
        trace, code = self.trace, function.__code__
        trace.check("is", trace.attribute(operand, "__code__"), code)
        if operand >= 0:
            trace.check("is", trace.attribute(operand, "__globals__"), function.__globals__)
        if id(function.__globals__) not in self._globals:
            self._globals[id(function.__globals__)] = Globals(self, function.__globals__)
        cells = tuple(types.CellType() for _ in code.co_freevars)
        copy = types.FunctionType(code, self._globals[id(function.__globals__)], function.__name__, None, cells)
        self._lifted[id(function)] = (operand, copy)
        for name in ("__defaults__", "__kwdefaults__", "__dict__"):
            if getattr(function, name):
                setattr(copy, name, self.lift(trace.attribute(operand, name)))
        closure = trace.attribute(operand, "__closure__") if cells else operand
        for at, (name, cell) in enumerate(zip(code.co_freevars, cells, strict=True)):
            if function.__closure__[at] != types.CellType():
                self._fill(cell, name, trace.attribute(trace.item(closure, at), "cell_contents"))
        return copy

    def _fill(self, cell: types.CellType, name: str, operand: Operand) -> None:
        cell.cell_contents = given = self.lift(operand)
        self._unchanged.append((f"the nonlocal `{name}`", lambda: cell.cell_contents is given))
