"""What a traced function sees of the standard library, NumPy and SciPy, whose code is not traced."""

import importlib
import inspect
import sys
import types
from typing import Any

import numpy as np

from raido._fuse.number import call_on_numbers, is_number
from raido._fuse.proxies import Refusal, make_proxy
from raido._fuse.special import SPECIAL
from raido._fuse.trace import REPLACEMENTS, has_masked_arrays
from raido._fuse.tracer import by_rule

#: Their functions are taken to depend on their arguments alone, apart from those of `IMPURE`.
LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "raido"}
IMPURE = (
    *("numpy.random", "random", "_random", "secrets", "uuid", "time", "datetime", "logging", "pprint", "pathlib"),
    *("os", "posix", "io", "_io", "shutil", "tempfile", "subprocess", "socket", "threading", "_thread", "queue"),
)
IMPURE_FUNCTIONS = frozenset(map(id, (np.load, np.loadtxt, np.genfromtxt, np.fromfile, np.save, np.savez, np.savetxt)))
HAS_EFFECTS = "it has effects or hidden state; use it outside, and pass its results as arguments"


def _home(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, types.FunctionType):
        # `functools.wraps` gives a wrapper the `__module__` of what it wraps.
        return str(value.__globals__.get("__name__"))
    is_named = isinstance(value, type | types.BuiltinFunctionType)
    return str((value if is_named else type(value)).__module__ or "builtins")


def is_library(value: Any) -> bool:
    if isinstance(value, types.FunctionType) and hasattr(value, "__wrapped__"):
        # A library's decorator may hold a function of the user's.
        return _home(value).partition(".")[0] in LIBRARIES and is_library(value.__wrapped__)
    return _home(value).partition(".")[0] in LIBRARIES


def is_impure(value: object) -> bool:
    owner = getattr(value, "__self__", None) if inspect.isroutine(value) else None
    home = _home(value if owner is None else owner)
    return id(value) in IMPURE_FUNCTIONS or any(home == name or home.startswith(name + ".") for name in IMPURE)


def display_name(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    is_named = isinstance(value, type) or inspect.isroutine(value)
    return str(value.__qualname__ if is_named else type(value).__qualname__)


def of_library(value: Any, name: str) -> Any:
    """What the function sees in place of something that belongs to a library."""
    if has_masked_arrays():
        importlib.import_module("raido._fuse.masked_functions")
    if id(value) in REPLACEMENTS:
        return REPLACEMENTS[id(value)]
    if is_impure(value):
        return Refusal(name, HAS_EFFECTS)
    if hasattr(type(value), "rvs"):
        return _distribution(value, name)
    if inspect.isfunction(value) and str(value.__module__).startswith("scipy.special") and value.__name__ in SPECIAL:
        return lambda *args, **kwargs: by_rule(value, SPECIAL[value.__name__], args, kwargs)
    if isinstance(value, types.ModuleType):
        return make_proxy(
            type(value), lambda attribute: of_library(getattr(value, attribute), f"{name}.{attribute}"), name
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

    return make_proxy(type(value), attribute, name, __call__=frozen)
