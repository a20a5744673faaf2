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
from typing import Any, NoReturn

import numpy as np

from raido._fuse.masked import Masked
from raido._fuse.masked_functions import ClassStandIn
from raido._fuse.number import StandIn, call_on_numbers, is_number, is_plain_number, lift_number
from raido._fuse.special import SPECIAL
from raido._fuse.trace import REPLACEMENTS, Operand, Trace, is_supported, refuse
from raido._fuse.tracer import ArrayLike, Tracer, by_rule
from raido._native import DeviceArray, from_dlpack

#: Their functions are taken to depend on their arguments alone, apart from those of `IMPURE`.
LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "raido"}
IMPURE = (
    *("numpy.random", "random", "_random", "secrets", "uuid", "time", "datetime", "logging", "pprint", "pathlib"),
    *("os", "posix", "io", "_io", "shutil", "tempfile", "subprocess", "socket", "threading", "_thread", "queue"),
)
IMPURE_BUILTINS = ("print", "open", "input", "breakpoint")
IMPURE_FUNCTIONS = frozenset(map(id, (np.load, np.loadtxt, np.genfromtxt, np.fromfile, np.save, np.savez, np.savetxt)))
HAS_EFFECTS = "it has effects or hidden state; use it outside, and pass its results as arguments"
#: These are compared by value.
CONSTANTS = (type(None), type(...), bool, np.bool, str, bytes, slice, range, frozenset, np.dtype, enum.Enum)
#: A longer list or tuple of numbers is compared as a whole, and its items are constants.
MOST_ITEMS = 64
_CLASS_OPERATORS = ("__call__", "__instancecheck__", "__subclasscheck__")


class Liftable:
    """A callable of this package that holds a function of the user's."""

    def lifted(self, lift: Callable[[object], Any]) -> Callable[..., Any]:
        raise NotImplementedError


class Refusal(ArrayLike):
    """Something that cannot be traced, which is an error only if it is used."""

    __array_priority__ = 400

    def __init__(self, name: str, why: str) -> None:
        self._name, self._why = name, why

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        refuse(self._name, self._why)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Refusal(f"{self._name}.{name}", self._why)

    __call__ = __bool__ = __iter__ = __next__ = __len__ = __getitem__ = __setitem__ = __enter__ = __exit__ = _refuse
    __array__ = __float__ = __index__ = operate = call_ufunc = call_function = _refuse


def _home(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, types.FunctionType):
        # `functools.wraps` gives a wrapper the `__module__` of what it wraps.
        return str(value.__globals__.get("__name__"))
    is_named = isinstance(value, type | types.BuiltinFunctionType)
    return str((value if is_named else type(value)).__module__ or "builtins")


def _is_library(value: Any) -> bool:
    if isinstance(value, types.FunctionType) and hasattr(value, "__wrapped__"):
        # A library's decorator may hold a function of the user's.
        return _home(value).partition(".")[0] in LIBRARIES and _is_library(value.__wrapped__)
    return _home(value).partition(".")[0] in LIBRARIES


def _is_impure(value: object) -> bool:
    owner = getattr(value, "__self__", None) if inspect.isroutine(value) else None
    home = _home(value if owner is None else owner)
    return id(value) in IMPURE_FUNCTIONS or any(home == name or home.startswith(name + ".") for name in IMPURE)


def _name(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    is_named = isinstance(value, type) or inspect.isroutine(value)
    return str(value.__qualname__ if is_named else type(value).__qualname__)


def _of_library(value: Any, name: str) -> Any:
    """What the function sees in place of something that belongs to a library."""
    if id(value) in REPLACEMENTS:
        return REPLACEMENTS[id(value)]
    if _is_impure(value):
        return Refusal(name, HAS_EFFECTS)
    if hasattr(type(value), "rvs"):
        return _distribution(value, name)
    if inspect.isfunction(value) and str(value.__module__).startswith("scipy.special") and value.__name__ in SPECIAL:
        return lambda *args, **kwargs: by_rule(value, SPECIAL[value.__name__], args, kwargs)
    if isinstance(value, types.ModuleType):
        return _proxy(
            type(value), lambda attribute: _of_library(getattr(value, attribute), f"{name}.{attribute}"), name
        )
    if isinstance(value, types.BuiltinFunctionType) and value.__module__ in ("math", "cmath"):
        return lambda *args, **kwargs: (
            call_on_numbers(value, *args) if all(map(is_number, args)) and not kwargs else value(*args, **kwargs)
        )
    return value


def _distribution(value: Any, name: str) -> Any:
    """One of `scipy.stats`, which cannot be drawn from. Calling it gives another."""

    def attribute(wanted: str) -> Any:
        return Refusal(f"{name}.rvs", HAS_EFFECTS) if wanted == "rvs" else getattr(value, wanted)

    def frozen(_: object, *args: Any, **kwargs: Any) -> Any:
        return _distribution(value(*args, **kwargs), name)

    return _proxy(type(value), attribute, name, __call__=frozen)


def _proxy(kind: type, attribute: Callable[[str], Any], name: str, **operators: Callable[..., Any]) -> Any:
    """An object that seems to be of a class, whose attributes a function gives and which cannot be changed."""
    attribute = functools.cache(attribute)

    def refuse_change(self: object, changed: str, *value: object) -> NoReturn:
        refuse(f"an assignment to {name}.{changed}", "it would not be repeated on later calls")

    members = {"__getattribute__": lambda self, wanted: kind if wanted == "__class__" else attribute(wanted)}
    members |= {"__setattr__": refuse_change, "__delattr__": refuse_change}
    return type(name, (), members | operators)()


def _operators(kind: type) -> dict[str, Callable[..., Any]]:
    """The special methods that Python code has given a class, as a proxy has to have them."""

    def forwarding(method: str) -> Callable[..., Any]:
        return lambda self, *args, **kwargs: getattr(self, method)(*args, **kwargs)

    own = ("init", "new", "del", "getattr", "getattribute", "setattr", "delattr", "init_subclass", "class_getitem")
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    special = (name for name, member in members.items() if name.startswith("__") and inspect.isfunction(member))
    return {name: forwarding(name) for name in special if name[2:-2] not in own}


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

        return _proxy(super, attribute, "super")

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
        if kind is types.FunctionType and not _is_library(value):
            return self._function(operand, value)
        if kind is types.ModuleType or isinstance(value, type | Liftable) or value is np.ma.masked:
            trace.check("is", operand, value)
            return self._fixed(value)
        trace.check("class", operand, kind)

        def part(name: str) -> Any:
            return self.lift(trace.attribute(operand, name), is_argument)

        if kind is np.ma.MaskedArray:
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
        if kind is types.MethodType and not _is_impure(value):
            return types.MethodType(part("__func__"), part("__self__"))
        if kind is types.BuiltinMethodType and not isinstance(value.__self__, types.ModuleType | None):
            return getattr(part("__self__"), part("__name__"))
        if kind is functools.partial:
            return functools.partial(part("func"), *part("args"), **part("keywords"))
        if hasattr(kind, "cache_info"):
            return part("__wrapped__")
        is_compiled = inspect.isbuiltin(value) or hasattr(kind, "__code__")
        if not (is_compiled or _is_library(value)) or kind.__name__ in ("SimpleNamespace", "Namespace"):
            return self._object(operand, value)
        trace.check("is", operand, value)
        if isinstance(value, Iterator | MutableSequence | MutableMapping | MutableSet):
            return Refusal(f"a {kind.__name__}", "changes to it could not be seen")
        return _of_library(value, _name(value))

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
        if _is_library(value) or (isinstance(value, type) and issubclass(value, BaseException | enum.Enum)):
            return _of_library(value, _name(value))
        operand, operators = self.trace.constant(value), _CLASS_OPERATORS if isinstance(value, type) else ()

        subclass = functools.cache(lambda: self._subclass(operand, value))

        def forwarding(method: str) -> Callable[..., Any]:
            kind = subclass if method == "__call__" else lambda: value
            return lambda _, *args, **kwargs: getattr(type(value), method)(kind(), *args, **kwargs)

        def attribute(name: str) -> Any:
            return self.lift(self.trace.attribute(operand, name))

        return _proxy(type(value), attribute, _name(value), **{method: forwarding(method) for method in operators})

    def _subclass(self, operand: Operand, kind: type) -> type:
        """What the function constructs in place of a class of the user's: one whose members are lifted."""
        bases = [base for base in reversed(kind.__mro__) if not _is_library(base)]
        own = {name: member for base in bases for name, member in vars(base).items()}
        if "__init_subclass__" in own or not _is_library(type(kind)):
            refuse(f"the construction of a {kind.__name__}", "its class has a metaclass or `__init_subclass__`")
        members: dict[str, Any] = {}
        for name, member in own.items():
            is_special, is_function = name.startswith("__"), inspect.isfunction(member) and not _is_library(member)
            # The methods that `dataclasses` generates read nothing from outside.
            if is_special and (not is_function or "__create_fn__" in inspect.unwrap(member).__code__.co_qualname):
                continue
            if isinstance(member, property):
                members[name] = property(*map(self.lift_constant, (member.fget, member.fset, member.fdel)))
            elif isinstance(member, staticmethod | classmethod) and not _is_library(member.__func__):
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

        proxy = _proxy(kind, attribute, kind.__name__, **_operators(kind))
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
