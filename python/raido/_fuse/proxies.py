"""Objects that a traced function sees in place of others: those that refuse to be used, and those that forward."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NoReturn

from raido._fuse.trace import refuse
from raido._fuse.tracer import ArrayLike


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


class ClassStandIn:
    """A class whose call does something else."""

    def __init__(self, real: type, call: Callable[..., Any]) -> None:
        self._real, self._call = real, call

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self._real)

    def __subclasscheck__(self, other: Any) -> bool:
        return issubclass(other._real if isinstance(other, ClassStandIn) else other, self._real)

    def __or__(self, other: object) -> tuple[object, ...]:
        return (self, other)

    __ror__ = __or__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def make_proxy(kind: type, attribute: Callable[[str], Any], name: str, **operators: Callable[..., Any]) -> Any:
    """An object that seems to be of a class, whose attributes a function gives and which cannot be changed."""
    attribute = functools.cache(attribute)

    def refuse_change(self: object, changed: str, *value: object) -> NoReturn:
        refuse(f"an assignment to {name}.{changed}", "it would not be repeated on later calls")

    members = {"__getattribute__": lambda self, wanted: kind if wanted == "__class__" else attribute(wanted)}
    members |= {"__setattr__": refuse_change, "__delattr__": refuse_change}
    return type(name, (), members | operators)()


def operators_of(kind: type) -> dict[str, Callable[..., Any]]:
    """The special methods that Python code has given a class, as a proxy has to have them."""

    def forwarding(method: str) -> Callable[..., Any]:
        return lambda self, *args, **kwargs: getattr(self, method)(*args, **kwargs)

    own = ("init", "new", "del", "getattr", "getattribute", "setattr", "delattr", "init_subclass", "class_getitem")
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    special = (name for name, member in members.items() if name.startswith("__") and inspect.isfunction(member))
    return {name: forwarding(name) for name in special if name[2:-2] not in own}
