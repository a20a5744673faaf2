"""The stand-in for an `ndarray`.

Terms never change, so an array is a *storage* that holds its latest term, and a view is a function of that term.
Writing through any view replaces the storage's term, which all the others then see, as they would in NumPy.
"""

import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from raido._fuse.number import FUNCTIONS, Number, StandIn, is_plain_number
from raido._fuse.trace import RULES, current, implements, is_masked_array, is_supported, refuse
from raido._native import Term

View = Callable[[Term], Term]

DEPENDS_ON_CELLS = "it needs the cells of an array argument, which are not known while the function is traced"


@dataclass(eq=False)
class Storage:
    term: Term
    #: Whether it is an array of the caller's, rather than one that the function has made.
    is_outside: bool = False
    is_written: bool = False


class ArrayLike(StandIn):
    """What the stand-ins for plain arrays, masked arrays and selections have in common."""

    __array_priority__ = 100
    __hash__ = None  # type: ignore[assignment]

    if TYPE_CHECKING:
        # `_define_operators` gives it all of Python's operators. These are the ones that the rules use.
        def __add__(self, other: object) -> Any: ...
        def __eq__(self, other: object) -> Any: ...
        def __invert__(self) -> Any: ...

        __sub__ = __mul__ = __rmul__ = __truediv__ = __and__ = __or__ = __xor__ = __add__

    def operate(self, ufunc: np.ufunc, *operands: Any) -> Any:
        """Applies an operator, one of whose operands this is."""
        return ufunc(*operands)

    def update(self, ufunc: np.ufunc, other: Any) -> Any:
        """Applies an augmented assignment."""
        return self.operate(ufunc, self, other)


class Tracer(ArrayLike):
    def __init__(self, term: Term, *, is_contiguous: bool | None = None, is_outside: bool = False) -> None:
        self.trace = current()
        self.storage = Storage(term, is_outside)
        self.view: View | None = None
        self.is_writable = True
        #: Whether NumPy's array would certainly be contiguous, so that reshaping it gives a view.
        self.is_contiguous = not self.trace.has_transposes if is_contiguous is None else is_contiguous
        self.ndim = term.ndim
        self.dtype: np.dtype[Any] = term.dtype
        self._seen = (term, term)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Lets `isinstance` see what NumPy would have made."""
        return self.dtype.type if self.is_scalar else np.ndarray

    @property
    def is_scalar(self) -> bool:
        return not self.ndim and not self.storage.is_outside and self.view is None

    @property
    def term(self) -> Term:
        current(self.trace)
        whole = self.storage.term
        if self._seen[0] is not whole:
            self._seen = (whole, self.view(whole) if self.view else whole)
        return self._seen[1]

    def viewed(self, view: View, *, is_contiguous: bool = False, is_writable: bool = True) -> "Tracer":
        earlier, result = self.view, Tracer(view(self.term), is_contiguous=is_contiguous)
        result._seen = (self.storage.term, result.term)
        result.view = view if earlier is None else lambda whole: view(earlier(whole))
        result.storage, result.is_writable = self.storage, is_writable and self.is_writable
        return result

    def write(self, values: Term) -> None:
        """Replaces all its cells by values of its type."""
        if not self.is_writable:
            raise ValueError("assignment destination is read-only")
        recorder, storage = current(self.trace).recorder, self.storage
        whole = storage.term.distinct()
        replaced = recorder.replaced(whole, self.view(whole) if self.view else whole, values)
        storage.term, storage.is_written = recorder.shortened(replaced), True

    def known(self, what: str) -> Any:
        """Its cells, if they do not depend on those of an argument."""
        return self.trace.evaluate(self.term) if self.trace.is_known(self.term) else refuse(what, DEPENDS_ON_CELLS)

    def update(self, ufunc: np.ufunc, other: Any) -> Any:
        if self.is_scalar:
            return NotImplemented
        return ufunc(self, other, out=self)

    @property
    def shape(self) -> tuple[int, ...]:
        """Reading it ties the trace to this shape, so a rule asks its term for less where it can."""
        return self._seen[1].shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def T(self) -> Any:
        return RULES[np.transpose](self)

    @property
    def mT(self) -> Any:
        return RULES[np.swapaxes](self, -1, -2)

    @property
    def real(self) -> Any:
        return RULES[np.real](self)

    @property
    def imag(self) -> Any:
        return RULES[np.imag](self)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self._seen[1].extent(0)

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self)))

    def __getitem__(self, key: object) -> Any:
        return RULES[operator.getitem](self, key)

    def __setitem__(self, key: object, values: object) -> None:
        RULES[operator.setitem](self, key, values)

    def __setattr__(self, name: str, value: object) -> None:
        if name == "shape" or (name == "dtype" and name in vars(self)):
            refuse(f"an assignment to ndarray.{name}")
        object.__setattr__(self, name, value)

    def __bool__(self) -> bool:
        return bool(self.known("`if`, `while`, `and`, `or` or `not` on an array (numpy.where can choose)"))

    def __index__(self) -> int:
        return operator.index(self.known("an array as a size, an axis or a count"))

    def __int__(self) -> int:
        return int(self.known("int() of an array"))

    def __float__(self) -> float:
        return float(self.known("float() of an array, or a function of the math module"))

    def __complex__(self) -> complex:
        return complex(self.known("complex() of an array"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        # The function's own frames have lifted globals. The call to name is the first that has left them.
        caller = sys._getframe(1)
        while caller.f_back and type(caller.f_globals) is type(caller.f_back.f_globals) is dict:
            if caller.f_back.f_globals.get("__package__") == __package__:
                break
            caller = caller.f_back
        name = f"{caller.f_globals.get('__name__')}.{caller.f_code.co_name}"
        cells = np.array(self.known(f"a conversion to an ndarray in {name}"), dtype)
        # A write to it would be lost.
        cells.flags.writeable = bool(copy)
        return cells

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape} and type {self.dtype}>"

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.known("round() of an array")) if digits is None else RULES[np.round](self, digits)

    def __copy__(self) -> "Tracer":
        return Tracer(self.term)

    def __deepcopy__(self, memo: object) -> "Tracer":
        return Tracer(self.term)

    def astype(
        self, dtype: Any, order: str = "K", casting: Any = "unsafe", subok: bool = True, copy: bool = True
    ) -> Any:
        dtype = np.dtype(dtype)
        if not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(
                f"Cannot cast array data from {self.dtype!r} to {dtype!r} according to the rule {casting!r}"
            )
        return self if dtype == self.dtype and not copy else Tracer(term_of(self, dtype))

    def copy(self, order: str = "C") -> "Tracer":
        return Tracer(self.term, is_contiguous=True if order == "C" else None if order in "KA" else False)

    def fill(self, value: object) -> None:
        self[...] = value

    def flatten(self, order: str = "C") -> Any:
        return RULES[np.ravel](self, order).copy()

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return RULES[np.reshape](self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Any:
        return RULES[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if name in METHODS:
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        if name in ("item", "tolist", "nonzero", "argsort", "searchsorted"):
            return getattr(self.known(f"ndarray.{name}"), name)
        refuse(f"ndarray.{name}")


#: The methods that are NumPy's functions of the same name.
METHODS = frozenset(
    {"all", "any", "argmax", "argmin", "clip", "conj", "conjugate", "cumprod", "cumsum", "diagonal", "dot", "max"}
    | {"mean", "min", "prod", "ravel", "repeat", "round", "squeeze", "std", "sum", "swapaxes", "take", "trace", "var"}
)


def _define_operators() -> None:
    def leader(operands: tuple[Any, ...]) -> Any:
        return max((each for each in operands if isinstance(each, ArrayLike)), key=lambda each: each.__array_priority__)

    def applying(ufunc: np.ufunc, order: int) -> Callable[..., Any]:
        return lambda *operands: leader(operands).operate(ufunc, *operands[::order])

    def updating(ufunc: np.ufunc) -> Callable[..., Any]:
        return lambda self, other: self.update(ufunc, other)

    ufunc: Any
    comparisons = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
    unary = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}
    for name, ufunc in (comparisons | {"eq": np.equal, "ne": np.not_equal} | unary).items():
        setattr(ArrayLike, f"__{name}__", applying(ufunc, 1))
    arithmetic = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "pow": np.power}
    division = {"floordiv": np.floor_divide, "mod": np.remainder, "divmod": np.divmod}
    bits = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    others = {"lshift": np.left_shift, "rshift": np.right_shift, "matmul": np.matmul}
    for name, ufunc in {**arithmetic, **division, **bits, **others}.items():
        setattr(ArrayLike, f"__{name}__", applying(ufunc, 1))
        setattr(ArrayLike, f"__r{name}__", applying(ufunc, -1))
        setattr(ArrayLike, f"__i{name}__", updating(ufunc))


_define_operators()


def is_traced(value: object) -> bool:
    """Whether it is a stand-in, or a list or a tuple with one inside."""
    return isinstance(value, StandIn) or (isinstance(value, list | tuple) and any(map(is_traced, value)))


def weak_type(value: object) -> Any:
    """The class of a Python number, which takes the width of the arrays beside it. Of anything else, the dtype."""
    kind = value.__class__ if type(value) is Number else type(value)
    return kind if kind in (int, float, complex) else traced(value).dtype if kind is not bool else np.dtype(bool)


def result_type(*values: object) -> np.dtype[Any]:
    kinds = map(weak_type, values)
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))


def term_of(value: Any, dtype: np.dtype[Any]) -> Term:
    """The cells of anything like an array, converted to a type."""
    if not is_supported(dtype) or not dtype.isnative:
        refuse(f"arrays of type {dtype}")
    if type(value) is Number or is_plain_number(value):
        number = value.trace[value.operand] if type(value) is Number else value
        own = np.asarray(number).dtype
        # Python's integers have to fit. Any other number is converted as an array's cell would be.
        is_direct = type(number) is int or (dtype.kind in "fc" and np.can_cast(own, dtype, "same_kind"))
        via = dtype if is_direct else own
        term = current(value.trace).number(value.operand, via) if type(value) is Number else Term.scalar(value, via)
    else:
        term = traced(value).term
    return term if term.dtype == dtype else term.cast(dtype)


def traced(value: Any) -> Tracer:
    """Anything like a plain array as a `Tracer`."""
    if type(value) is Tracer:
        return value
    if type(value) is Number:
        return Tracer(term_of(value, np.asarray(value.trace[value.operand]).dtype))
    if isinstance(value, ArrayLike) or is_masked_array(value):
        refuse_operand(value)
    if is_traced(value):
        return RULES[np.stack](value)  # type: ignore[no-any-return]
    cells = np.array(value, order="C")
    if not is_supported(cells.dtype):
        refuse(f"arrays of type {cells.dtype}")
    return Tracer(Term.array(cells) if cells.ndim else Term.scalar(cells[()], cells.dtype), is_contiguous=True)


def stretched(value: Any, like: Tracer) -> Tracer:
    """A new array of a value's cells, broadcast to the shape of another."""
    return Tracer(traced(value).term.broadcast_like(like.term))


def have_one_shape(first: Any, second: Any) -> bool:
    """Compares the shapes of two plain or masked stand-ins, without tying the trace to them."""
    ours, theirs = (each if type(each) is Tracer else each.data for each in (first, second))
    return bool(ours.ndim == theirs.ndim and ours.term.starts_like(theirs.term))


def refuse_operand(value: object) -> NoReturn:
    if is_masked_array(value):
        refuse("a masked array where NumPy would drop its mask", "use numpy.ma's function, or `filled`")
    refuse("this use of a selection by booleans", "its size depends on the cells of an argument")


def known(value: Any, what: str) -> Any:
    """A value in which each stand-in is replaced by what it stands for."""
    if type(value) is Number:
        return value.pinned()
    if type(value) is Tracer:
        cells = value.known(what)
        if isinstance(cells, np.ndarray):
            # A write to it would be lost.
            cells.flags.writeable = False
        return cells
    if isinstance(value, ArrayLike):
        refuse(what, DEPENDS_ON_CELLS)
    if type(value) is dict:
        return {key: known(item, what) for key, item in value.items()}
    return type(value)(known(item, what) for item in value) if type(value) in (list, tuple) else value


def name_of(function: Any) -> str:
    return f"{getattr(function, '__module__', None) or 'numpy'}.{function.__name__}"


def by_rule(function: Any, rule: Callable[..., Any] | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls the rule of one of NumPy's functions. Without a rule for these arguments they have to be known."""
    if rule is not None:
        try:
            return rule(*args, **kwargs)
        except TypeError as error:
            # Only an error without a frame of the rule's own is about its parameters.
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
    what = name_of(function) + (f" with the arguments {', '.join(kwargs) or 'given'}" if rule else "")
    return function(*known(args, what), **known(kwargs, what))


def stored(result: Any, out: Any, casting: Any = "same_kind") -> Any:
    """Writes a result to the `out` argument, if there is one."""
    if out is None:
        return result
    if type(out) is not Tracer:
        refuse("`out=`, or an augmented assignment, on this array", "make it with numpy.array, zeros or empty")
    if not np.can_cast(traced(result).dtype, out.dtype, casting):
        raise TypeError(f"Cannot cast output from {result.dtype!r} to {out.dtype!r} with casting rule {casting!r}")
    out.write(term_of(result, out.dtype))
    return out


@implements(FUNCTIONS)
def _call_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    special = next((each for each in args if isinstance(each, ArrayLike) and type(each) is not Tracer), None)
    if special is not None:
        return special.call_function(function, args, kwargs)  # type: ignore[attr-defined]
    options = {name: value for name, value in kwargs.items() if name != "out"}
    return stored(by_rule(function, RULES.get(function), args, options), kwargs.get("out"))
