"""NumPy's side of the differential test in ../array/numpy.rs.

`cases.py answers FILE` writes an archive of inputs, and of results that are named `RELATION OPERATION INPUT...`.
The relation is `=` for a result that is exact, and `~` for one whose rounding may differ.

`cases.py copy FROM TO` reads an archive and writes it again, column-major and big-endian.
"""

import sys
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Case = tuple[str, Callable[..., Any], list[str]]

TYPES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
MIXED = [("i1", "u1"), ("u8", "i8"), ("i4", "f4"), ("f2", "u1"), ("b1", "i2"), ("f4", "f8"), ("f8", "c8")]
REAL = TYPES[:-2]

EXACT_UNARY = "negative invert floor ceil trunc conjugate isnan isinf isfinite signbit logical_not"
CLOSE_UNARY = """absolute sign square sqrt cbrt exp exp2 expm1 log log2 log10 log1p
    sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh"""
EXACT_BINARY = "subtract equal less_equal minimum fmax bitwise_and bitwise_xor logical_or copysign nextafter"
CLOSE_BINARY = "multiply hypot arctan2 logaddexp"


def edges(dtype: np.dtype[Any]) -> Array:
    """The values at which a type's arithmetic goes wrong."""
    values: list[Any]
    if dtype.kind == "b":
        values = [False, True]
    elif dtype.kind == "c":
        values = [0.5 + 0.25j, -1.5 + 2j, 3 - 0.75j, -0.125 - 4j, 0.75]
    elif dtype.kind == "f":
        limits = np.finfo(dtype)
        values = [0.0, -0.0, 0.3, 0.5, 1, -1, 1.5, -2.5, 7, 100, limits.smallest_subnormal, limits.max]
        values += [np.inf, -np.inf, np.nan]
    else:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [0, 1, 2, 7, 100, most - 1, most] + ([-1, -7, least] if least else [])
    return np.array(values, dtype=dtype)


def inputs() -> Iterator[tuple[str, Array]]:
    random = np.random.default_rng(4)
    for code in TYPES:
        dtype = np.dtype(code)
        row = edges(dtype)
        yield f"row:{code}", row
        yield f"column:{code}", row[:, None]
        yield f"divisor:{code}", row if dtype.kind == "f" else row[row != 0]
        yield f"small:{code}", np.array([0, 1, 2, 3, 7]).astype(dtype)
        # Sums of these are exact in any order.
        whole = random.integers(-3, 4, size=(2, 3, 4, 5))
        grid = whole[0] + 1j * whole[1] if dtype.kind == "c" else abs(whole[0]) if dtype.kind == "u" else whole[0]
        yield f"grid:{code}", grid.astype(dtype)
        yield f"gaps:{code}", np.ma.array(grid.astype(dtype), mask=random.random(grid.shape) < 0.5)


def elementwise() -> Iterator[Case]:
    alike = [(code, code) for code in TYPES]
    for relation, names in (("=", EXACT_UNARY), ("~", CLOSE_UNARY)):
        for name, code in product(names.split(), TYPES):
            yield f"{relation} {name}", getattr(np, name), [f"row:{code}"]
    for relation, names, right, pairs in (
        ("=", "add less", "row", list(product(TYPES, TYPES))),
        ("=", EXACT_BINARY, "row", alike + MIXED),
        ("~", CLOSE_BINARY, "row", alike + MIXED),
        ("~", "divide floor_divide remainder fmod", "divisor", alike + MIXED),
        # A complex power goes through the logarithm, whose error grows with the result.
        ("~", "power left_shift right_shift", "small", alike + MIXED[:-1]),
    ):
        for name, (first, second) in product(names.split(), pairs):
            yield f"{relation} {name}", getattr(np, name), [f"column:{first}", f"{right}:{second}"]
    for code in TYPES:
        if code != "b1":
            yield "= round", np.round, [f"row:{code}"]
        yield "= power_5", lambda cells: cells**5, [f"grid:{code}"]
        yield "= add_int", lambda cells: cells + 3, [f"row:{code}"]
        yield "= add_float", lambda cells: cells + 0.1, [f"row:{code}"]


def along_axes() -> Iterator[Case]:
    def method(name: str) -> Callable[[Array], Any]:
        return lambda cells: getattr(cells, name)(axis=1)

    for code in TYPES:
        grid, gaps = [f"grid:{code}"], [f"gaps:{code}"]
        for name in ["sum", "prod", "cumsum", "cumprod", "any", "all"] + ["min", "max"] * (code in REAL):
            yield f"= {name}", method(name), grid
            yield f"= {name}", method(name), gaps
        for name in ("mean", "var", "std"):
            yield f"~ {name}", method(name), grid
        yield "= count", method("count"), gaps
        yield "= matmul", lambda cells: cells @ cells.mT, grid
    for code in REAL:
        grid, row = [f"grid:{code}"], [f"row:{code}"]
        yield "= argmin", method("argmin"), grid
        yield "= argmax", method("argmax"), grid
        yield "= median", lambda cells: np.median(cells, axis=1), grid
        yield "= sort", np.sort, row
        yield "= argsort", lambda cells: np.argsort(cells, stable=True), row
        yield "= unique", np.unique, row


def answers() -> dict[str, Any]:
    arrays: dict[str, Any] = dict(inputs())
    for title, function, operands in (*elementwise(), *along_axes()):
        try:
            with np.errstate(all="ignore"):
                arrays[" ".join([title, *operands])] = function(*(arrays[operand] for operand in operands))
        except TypeError:
            continue  # NumPy has no such operation for these types.
    masks = {f"{name}.mask": array.mask for name, array in arrays.items() if np.ma.is_masked(array)}
    return {name: np.ma.getdata(array) for name, array in arrays.items()} | masks


def main() -> None:
    match sys.argv[1:]:
        case ["answers", path]:
            np.savez(path, **answers())
        case ["copy", source, target]:
            with np.load(source) as archive:
                turned = {name: cells.astype(cells.dtype.newbyteorder(">"), "F") for name, cells in archive.items()}
            np.savez_compressed(target, **turned)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
