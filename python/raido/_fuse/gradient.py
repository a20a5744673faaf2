"""The function that gives another's gradient, when it is called within a trace."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from raido._fuse.capture import Liftable
from raido._fuse.masked import Masked
from raido._fuse.trace import current
from raido._fuse.tracer import Tracer, traced
from raido._native import Term


def _mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same tuples, lists and dicts, with a function applied to all else."""
    if isinstance(tree, dict):
        return type(tree)((key, _mapped(function, item)) for key, item in tree.items())
    if isinstance(tree, tuple | list):
        return getattr(type(tree), "_make", type(tree))(_mapped(function, item) for item in tree)
    return function(tree)


@dataclass(frozen=True)
class Gradient(Liftable):
    function: Callable[..., Any]
    argnums: int | tuple[int, ...]
    has_aux: bool
    gives_value: bool

    def lifted(self, lift: Callable[[object], Any]) -> "Gradient":
        return replace(self, function=lift(self.function))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        variables: list[Term] = []

        def variable(value: Any) -> Any:
            if type(value) is Masked:
                return value.derived(variable(value.data), value.own_mask)
            cells = traced(value)
            if cells.dtype.kind != "f":
                raise TypeError(f"raido.grad differentiates for real floats, not {cells.dtype}")
            variables.append(cells.term.distinct())
            return Tracer(variables[-1], is_contiguous=cells.is_contiguous)

        numbers = (self.argnums,) if isinstance(self.argnums, int) else self.argnums
        if not all(-len(args) <= number < len(args) for number in numbers):
            raise TypeError(f"argnums is {self.argnums}, but the call has {len(args)} positional arguments")
        arguments = list(args)
        points = {number % len(args): args[number] for number in numbers}
        for number, point in points.items():
            arguments[number] = _mapped(variable, point)
        returned = self.function(*arguments, **kwargs)
        value, aux = returned if self.has_aux else (returned, None)
        total = traced(value.filled(0) if type(value) is Masked else value) if not isinstance(value, tuple) else None
        if total is None or total.ndim or total.dtype.kind != "f":
            raise TypeError(f"raido.grad needs a function that returns one real float, not {value!r}")

        terms: Iterator[Term] = iter(current().recorder.gradients(variables, total.term))
        found = {number: _mapped(lambda _: Tracer(next(terms)), point) for number, point in points.items()}
        gradients = tuple(found[number % len(args)] for number in numbers)
        gradient = gradients[0] if isinstance(self.argnums, int) else gradients
        if self.gives_value:
            return returned, gradient
        return (gradient, aux) if self.has_aux else gradient
