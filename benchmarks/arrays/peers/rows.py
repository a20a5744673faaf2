"""Which operations are timed, on which sizes, layouts and types."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from harness.workload import Workload

from .formulas import Formula
from .inputs import Inputs, squarest
from .operations import OPERATIONS

FORMULAS = {
    "axpy": Formula("a + b * c"),
    "ratio": Formula("maximum(sqrt(a * c), b - c) / (a + 1.0)"),
    "wave": Formula("exp(-a) * sin(b) + c"),
    "total": Formula("a + b * c", "sum"),
    "column-sums": Formula("(a - b) ** 2 * c", "sum", 0),
    "row-maxima": Formula("abs(a - b) * c", "max", 1),
    "row-sums": Formula("a + b * c", "sum", 1),
}
#: A running sum of 10^8 cells in `f64` is good to about 1e-8.
TOLERANCES = {"f16": 4e-3, "bf16": 3e-2, "f32": 1e-4, "complex64": 1e-5, "f64": 1e-8, "complex128": 1e-8}
INTEGERS = [f"{sign}{bits}" for bits in (8, 16, 32, 64) for sign in "iu"]
#: About a million cells, with no factor of two.
MATRIX = (1001, 999)
LARGEST = 10**8


def row(
    group: str,
    operation: str,
    inputs: Inputs,
    detail: str = "",
    *,
    parameter: float = 0,
    work: dict[str, float] | None = None,
    also: Sequence[str] = (),
    slow: bool = False,
) -> Workload:
    is_masked = group == "masked"
    if formula := FORMULAS.get(operation):
        contenders = formula.masked_contenders(inputs) if is_masked else formula.contenders(inputs)
        read = sum(map(math.prod, inputs.stored_shapes)) * inputs.cell_bytes
        work = {"read": read, "written": 0 if formula.reduction else inputs.cells * inputs.cell_bytes}
    else:
        contenders = OPERATIONS[operation].contenders(operation, parameter)
    details = [inputs.layout * (inputs.layout != "contiguous"), inputs.dtype * (inputs.dtype != "f64"), detail]
    return Workload(
        name=", ".join(["masked " * is_masked + operation, *filter(None, details)]),
        group=group,
        cells=inputs.cells,
        tolerance=TOLERANCES.get(inputs.dtype, 0),
        work=work or {},
        also=also,
        slow=slow,
        recipe={"operation": operation, "parameter": parameter, "is_masked": is_masked, "inputs": asdict(inputs)},
        inputs=inputs,
        contenders=contenders,
    )


def formulas_of(cells: int) -> Iterator[Workload]:
    """Of the largest size, a default run has only what shows the memory's bandwidth."""
    for layout in ("contiguous", "strided", "broadcast"):
        inputs, is_plain = Inputs(squarest(cells), layout), layout == "contiguous"
        for name in ("axpy", "ratio", "wave", "total", "column-sums", "row-maxima"):
            also = ["interpreted"] * (is_plain and cells < LARGEST)
            also += ["threads", "busy"] * (is_plain and name in ("wave", "total") and 10 < cells < LARGEST)
            slow = cells == LARGEST and not (is_plain and name in ("axpy", "total", "column-sums"))
            yield row("reductions" if FORMULAS[name].reduction else "fused", name, inputs, also=also, slow=slow)
        for name in ("axpy", "column-sums"):
            yield row("masked", name, inputs, slow=cells == LARGEST)


def libraries_of(cells: int) -> Iterator[Workload]:
    rows, columns = shape = squarest(cells)
    slow = cells == LARGEST
    yield row("counts", "counts", Inputs(shape), "1000 bins", parameter=1000, work={"read": 8 * cells}, slow=slow)
    for dtype in ("f64", "f32"):
        yield row("sorting", "sort", Inputs(shape, dtype=dtype), slow=slow)
        # A product of the largest size takes a minute.
        if not slow:
            yield row("products", "matmul", Inputs(shape, dtype=dtype), work={dtype: 2 * rows * rows * columns})


def odd_shapes() -> Iterator[Workload]:
    yield row("odd sizes", "add", Inputs(squarest(10)))
    for shape in [(1, 1), (7, 15), (17, 59), (301, 333), (3001, 3337)]:
        also = ["threads", "busy"] * (shape == (301, 333))
        yield from (row("odd sizes", name, Inputs(shape), also=also) for name in ("axpy", "total"))
    for columns in (3, 4, 7):
        shape, detail = (10**6 // columns, columns), f"rows of {columns}"
        yield row("short axes", "axpy", Inputs(shape, "broadcast"), detail)
        yield from (row("short axes", name, Inputs(shape), detail) for name in ("row-sums", "column-sums"))
    for layout in ("reversed", "transposed"):
        yield from (row("layouts", name, Inputs(MATRIX, layout)) for name in ("axpy", "total"))
    for dtype in ["bool", *INTEGERS, "f16", "bf16", "f32", "complex64", "complex128"]:
        yield row("types", "axpy", Inputs(MATRIX, dtype=dtype))
    yield from (row("types", "total", Inputs(MATRIX, dtype=dtype)) for dtype in ("i16", "i32", "i64", "f32"))
    yield row("types", "wave", Inputs(MATRIX, dtype="f32"))


def other_operations() -> Iterator[Workload]:
    matrix = Inputs(MATRIX)
    once: dict[str, float] = {"read": 8 * matrix.cells}
    through = once | {"written": 8 * matrix.cells}
    yield row("reductions", "row-sums", matrix)
    yield from (row("reductions", name, matrix, work=once) for name in ("argmax", "variance"))
    for name in ("running-sums", "running-row-sums", "running-column-sums"):
        yield row("scans", name, matrix, work=through)
    for bins in (10, 10**6):
        yield row("counts", "counts", matrix, f"{bins} bins", parameter=bins, work=once)
    yield row("counts", "histogram", matrix, "64 bins", parameter=64, work=once)
    for limit in (0.5, 0.01):
        yield row("selections", "keep-below", matrix, f"{limit:.0%} kept", parameter=limit, work=once)
    for length in (1000, matrix.cells):
        yield row("selections", "gather", matrix, f"table of {length}", parameter=length, work=through)
    yield row("selections", "search", matrix, "10007 edges", parameter=10007)
    yield from (row("sorting", name, matrix) for name in ("argsort", "median"))
    yield from (row("sorting", "sort", Inputs(MATRIX, dtype=dtype)) for dtype in ("u8", "i32"))
    yield row("sorting", "sort-rows", Inputs((100003, 7)), "rows of 7")
    yield row("reductions", "middle-sums", Inputs((101, 99, 100)), work=once)
    for cells in (100, 10007):
        rod = Inputs((1, cells))
        yield row("stepping", "heat", rod, "100 steps in one call", parameter=100, also=["threads", "busy"])
        yield row("stepping", "heat-by-steps", rod, "100 calls", parameter=100)
    yield row("gradients", "logistic-gradient", Inputs((33331, 30)), work=once)
    yield row("gradients", "valley-gradient", Inputs((17, 59)))
    yield row("gradients", "valley-gradient", matrix, work=through)


ROWS = [
    *(each for cells in (10, 10**4, 10**6, LARGEST) for make in (libraries_of, formulas_of) for each in make(cells)),
    *odd_shapes(),
    *other_operations(),
]
