"""`fuse`, `grad` and `value_and_grad`, and the functions that they give."""

import functools
import sys
import types
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from raido._fuse.capture import Capture, Liftable
from raido._fuse.gradient import Gradient
from raido._fuse.results import Results
from raido._fuse.trace import ACTIVE, Trace, refuse
from raido._native import DeviceArray, Dispatcher, Function, Replay

P = ParamSpec("P")
R = TypeVar("R")

#: A function keeps this many traces.
MOST_TRACES = 64


class RetraceWarning(RuntimeWarning):
    """A fused function has been traced so often that tracing may cost more than fusion saves."""

    __module__ = "raido"


class Fused(Dispatcher, Liftable, Generic[P, R]):
    """A function that runs as fused kernels. `raido.fuse` makes one."""

    __module__ = "raido"

    def __init__(self, function: Callable[P, R], device: str | None = None) -> None:
        if not callable(function):
            raise TypeError(f"raido.fuse takes a function, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._device, self._traces = function, device, 0

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    @property
    def traces(self) -> int:
        """How many times it has been traced."""
        return self._traces

    def explain(self, *args: P.args, **kwargs: P.kwargs) -> str:
        """The optimised IR of the kernels for these arguments, and how each loop is threaded and vectorised."""
        return self._record(args, kwargs)[1].explain()

    def lifted(self, lift: Callable[[object], Any]) -> Any:
        # Lifting waits for the call, since a function may reach itself.
        return lambda *args, **kwargs: lift(self._function)(*args, **kwargs)

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Replay, Function]:
        trace = Trace([*args, *kwargs.values()])
        capture, outer = Capture(trace), ACTIVE.set(trace)
        try:
            lifted = [capture.lift(at, is_argument=True) for at in range(len(args) + len(kwargs))]
            keywords = dict(zip(kwargs, lifted[len(args) :], strict=True))
            returned = capture.lift_constant(self._function)(*lifted[: len(args)], **keywords)
            capture.check_unchanged()
            devices = (value.device for value in trace.registers if type(value) is DeviceArray)
            device = self._device or next(devices, "cpu")
            results = Results(capture, returned, is_on_host=device == "cpu")
        finally:
            ACTIVE.reset(outer)
        function = trace.recorder.finish(results.terms, device)
        signature = (len(args), list(kwargs))
        replay = Replay(signature, trace.constants, trace.instructions, function, results.instructions, results.operand)
        # The stand-ins form cycles, which would keep the arguments' memory until a collection.
        trace.registers.clear()
        return replay, function

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Serves a call that no earlier trace holds for."""
        if (outer := ACTIVE.get()) is not None:
            return outer.lift(self._function)(*args, **kwargs)
        replay, _ = self._record(args, kwargs)
        self._traces += 1
        if self._traces == MOST_TRACES:
            causes = "shapes that it reads, numbers that it uses as sizes or converts, or captured arrays that it reads"
            warnings.warn(
                f"{self!r} has been traced {MOST_TRACES} times, for new {causes}", RetraceWarning, stacklevel=2
            )
        self._replays[:] = [replay, *self._replays[: MOST_TRACES - 1]]
        outcome = replay.run(args, kwargs)
        return outcome[0] if outcome else refuse(repr(self), "something that it reads changes while it runs")

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<fused function {getattr(self, '__qualname__', self._function)}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """It pickles by name if it can be imported, and otherwise as its function does. Traces stay behind."""
        found: object = sys.modules.get(self.__module__)
        name: str = getattr(self, "__qualname__", "")
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is not self:
            return Fused, (self._function, self._device)
        return name if self.__module__ != "__main__" else (Fused, (self._findable, self._device))

    @functools.cached_property
    def _findable(self) -> Any:
        """A script's function under a name that leads to it, for `pickle`. `cloudpickle` copies it all the same."""
        plain: Any = self._function
        if not isinstance(plain, types.FunctionType):
            return plain
        copy = types.FunctionType(plain.__code__, plain.__globals__, None, plain.__defaults__, plain.__closure__)
        copy.__kwdefaults__, copy.__qualname__ = plain.__kwdefaults__, f"{plain.__qualname__}._findable"
        copy.__dict__, copy.__module__ = plain.__dict__, plain.__module__
        return copy

    def __dask_tokenize__(self) -> object:
        from dask.tokenize import normalize_token

        return "raido.Fused", normalize_token(self._function), self._device


@overload
def fuse(function: Callable[P, R], /, *, device: str | None = None) -> Fused[P, R]: ...
@overload
def fuse(*, device: str | None = None) -> Callable[[Callable[P, R]], Fused[P, R]]: ...
def fuse(function: Callable[..., Any] | None = None, /, *, device: str | None = None) -> Any:
    """Makes a function that is written for NumPy run as fused kernels.

    It is traced once for each kind of arguments. With `device`, such as `"cuda"` or `"opencl"`, it runs there and gives
    a `DeviceArray` for each array. Otherwise it runs where its arguments are.
    """
    return functools.partial(Fused, device=device) if function is None else Fused(function, device)


def _differentiated(gradient: Gradient, device: str | None) -> Fused[..., Any]:
    if not callable(gradient.function):
        raise TypeError(f"raido.grad takes a function, not {type(gradient.function).__name__}")
    fused: Any = Fused(gradient, device or getattr(gradient.function, "_device", None))
    name = getattr(gradient.function, "__name__", "function")
    fused.__name__ = fused.__qualname__ = f"{'value_and_grad' if gradient.gives_value else 'grad'}({name})"
    return fused  # type: ignore[no-any-return]


def _numbers(argnums: int | Sequence[int]) -> int | tuple[int, ...]:
    return argnums if isinstance(argnums, int) else tuple(argnums)


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False, device: str | None = None
) -> Fused[..., Any]:
    """The fused function that gives the gradient of one that returns a float.

    `argnums` picks the positional argument, or with several a tuple of gradients. An argument may be an array, a float,
    or tuples, lists and dicts of them. With `has_aux` the function returns `(float, aux)`, and this `(gradient, aux)`.
    """
    return _differentiated(Gradient(function, _numbers(argnums), has_aux, gives_value=False), device)


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False, device: str | None = None
) -> Fused[..., Any]:
    """The same as `grad`, but it gives what the function returns and then the gradient, which share their work."""
    return _differentiated(Gradient(function, _numbers(argnums), has_aux, gives_value=True), device)
