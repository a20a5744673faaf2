"""Futhark programs as Python objects: their entry points, their help, and their pickles."""

import functools
import inspect
import keyword
import os
import textwrap
import threading
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, final

from raido._native import Caller, Compiled


class _Recipe(NamedTuple):
    """All that another process needs to compile a program."""

    files: tuple[tuple[str, str], ...]
    digest: str
    device: str


class _Declaration(NamedTuple):
    name: str
    parameters: list[tuple[str, str]]
    result: str
    comment: str | None

    def __str__(self) -> str:
        parameters = (f"({name}: {ty})" for name, ty in self.parameters)
        return " ".join(["entry", self.name, *parameters, ":", self.result])

    def documentation(self) -> str:
        return f"{self}\n{textwrap.indent(self.comment or '', '    ')}".rstrip()


_compiling = threading.Lock()


def _renew_lock() -> None:
    """Replace the lock in the child of a fork, where the thread that holds it is gone."""
    global _compiling
    _compiling = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


@functools.lru_cache(maxsize=32)
def _compiled(recipe: _Recipe) -> Compiled:
    """Compile an unpickled program once, however many tasks carry it."""
    return Compiled(recipe.files, recipe.device)


@final
class Entry(Caller):
    """An entry point of a program. Call it with an argument for each parameter, by position or by name."""

    def __init__(self, recipe: _Recipe, declaration: _Declaration) -> None:
        self._recipe, self._declaration = recipe, declaration
        self.__name__ = declaration.name
        self.__doc__ = declaration.documentation()

    def _compile(self) -> None:
        """Bind an unpickled entry point. Its first call does this, so that a scheduler compiles nothing."""
        with _compiling:
            self._bind(_compiled(self._recipe), self.__name__)

    @property
    def __signature__(self) -> inspect.Signature:
        names = [name for name, _ in self._declaration.parameters]
        kind: inspect._ParameterKind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        if len({name for name in names if name.isidentifier() and not keyword.iskeyword(name)}) < len(names):
            names, kind = [f"arg{position}" for position in range(len(names))], inspect.Parameter.POSITIONAL_ONLY
        types = (ty for _, ty in self._declaration.parameters)
        parameters = [inspect.Parameter(name, kind, annotation=ty) for name, ty in zip(names, types, strict=True)]
        return inspect.Signature(parameters, return_annotation=self._declaration.result)

    def __repr__(self) -> str:
        return f"<{self._declaration}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Entry, (self._recipe, self._declaration)

    def __dask_tokenize__(self) -> tuple[str, ...]:
        return "raido.Entry", self._recipe.digest, self._recipe.device, self.__name__


@final
class Program:
    """A compiled Futhark program, from `compile` or `load`.

    Each entry point is an attribute, and `program["name"]` also reaches those whose names are taken.
    """

    def __init__(self, recipe: _Recipe, declarations: list[_Declaration], warnings: tuple[str, ...]) -> None:
        self._recipe, self._warnings = recipe, warnings
        self._entries = {declaration.name: Entry(recipe, declaration) for declaration in declarations}
        self.__doc__ = "\n\n".join(declaration.documentation() for declaration in declarations)
        vars(self).update({name: entry for name, entry in self._entries.items() if not hasattr(self, name)})

    @property
    def entries(self) -> Mapping[str, Entry]:
        """The entry points by name, in the order of the source."""
        return MappingProxyType(self._entries)

    @property
    def device(self) -> str:
        """Where it runs."""
        return self._recipe.device

    @property
    def warnings(self) -> tuple[str, ...]:
        """The text of each of the compiler's warnings."""
        return self._warnings

    def __getitem__(self, name: str) -> Entry:
        if name not in self._entries:
            raise KeyError(self._lacking(name))
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __getattr__(self, name: str) -> Entry:
        raise AttributeError(self._lacking(name), name=name, obj=self)

    def _lacking(self, name: str) -> str:
        return f"there is no entry point `{name}`: the program has {', '.join(self._entries) or 'none'}"

    def __repr__(self) -> str:
        return f"<program {self._recipe.files[0][0]} on {self.device}: {', '.join(self._entries)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._recipe, [entry._declaration for entry in self._entries.values()], self._warnings)

    def __dask_tokenize__(self) -> tuple[str, ...]:
        return "raido.Program", self._recipe.digest, self._recipe.device


def _build(path: str, text: str, device: str) -> Program:
    compiled = Compiled([(path, text)], device)
    recipe = _Recipe(tuple(compiled.files), compiled.digest, device)
    program = Program(recipe, [_Declaration(*parts) for parts in compiled.declarations], tuple(compiled.warnings))
    for name, entry in program.entries.items():
        entry._bind(compiled, name)
    return program


def compile(source: str, *, device: str = "cpu") -> Program:
    """Compile the text of a Futhark program, whose imports are relative to the working directory.

    `device` is "cpu", "cuda" or "opencl", or one of several such as "cuda:1".
    """
    if not isinstance(source, str):
        raise TypeError(f"compile() takes a program's text, not {type(source).__name__}; load() takes a path")
    return _build("<text>.fut", source, device)


def load(path: str | os.PathLike[str], *, device: str = "cpu") -> Program:
    """Compile a Futhark file and those that it imports. `device` is as for `compile`."""
    with open(path, encoding="utf-8") as file:
        source = file.read()
    return _build(os.fspath(path), source, device)
