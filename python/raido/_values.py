"""The Python values that stand for Futhark's sums and abstract types, and the donation of arguments."""

import reprlib
import sys
from dataclasses import dataclass
from typing import Any, final

import numpy as np


@final
@dataclass(frozen=True, init=False, repr=False)
class Variant:
    """A value of a sum type: `Variant("some", 3)` is Futhark's `#some 3`."""

    name: str
    payload: tuple[Any, ...]

    def __init__(self, name: str, *payload: object) -> None:
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "payload", payload)

    def __repr__(self) -> str:
        return f"Variant({', '.join(map(repr, (self.name, *self.payload)))})"


@final
class Opaque:
    """A value that only its program can look into: one of an abstract type, or an array of those or of sums.

    It pickles, and is taken by any program with the same source.
    """

    __slots__ = ("_key", "_leaves", "_type")

    def __init__(self, type_name: str, key: str, leaves: tuple[Any, ...]) -> None:
        self._type, self._key, self._leaves = type_name, key, leaves

    def __repr__(self) -> str:
        return f"<opaque {self._type}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Opaque, (self._type, self._key, self._leaves)

    def __sizeof__(self) -> int:
        """Count the cells, so that Dask knows when to spill the value."""
        return object.__sizeof__(self) + sum(getattr(leaf, "nbytes", sys.getsizeof(leaf)) for leaf in self._leaves)


@final
@dataclass(frozen=True, slots=True)
class Donated:
    """An argument that its caller has given up. `donate` makes one."""

    value: object


def donate(value: object) -> Donated:
    """Let an entry point that consumes this argument update its arrays in place, instead of copies of them.

    The call leaves anything in those arrays, also when it fails, and its results may be views of them.
    """
    return value if isinstance(value, Donated) else Donated(value)


def describe(value: object) -> str:
    """Say what an argument is, for the message that refuses it."""
    match value:
        case np.generic():
            return f"a numpy.{type(value).__name__}"
        case _ if hasattr(value, "dtype") and hasattr(value, "shape"):
            return f"an array of {value.dtype} with shape {tuple(value.shape)}"
        case dict():
            return f"a dict with the keys {', '.join(map(repr, value))}" if value else "an empty dict"
        case tuple():
            return f"a tuple of length {len(value)}"
        case list():
            return f"the list {reprlib.repr(value)}"
        case Variant(name, payload):
            return f"the variant {name!r} with a payload of length {len(payload)}"
        case Opaque():
            return f"an opaque {value._type} of another type or program"
        case _:
            return f"a value of type {type(value).__name__}"
