"""The operands of every row. `src/inputs.rs` makes the same cells for Raido."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

#: Integers lie from 0 to this, which every type holds.
INTEGER_RANGE = 100
MASKED_FRACTION = 0.1
#: So many cells, and their temporaries, stay in the cache.
PIECE = 1 << 14


def uniform(first: int, count: int) -> Array:
    """Numbers from 0 to 1, by SplitMix64."""
    bits = np.arange(first, first + count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((bits >> np.uint64(11)).view(np.int64) / 2.0**53)


def numpy_type(name: str) -> np.dtype[Any]:
    if name == "bf16":
        import ml_dtypes

        half: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return half
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}" if name[1:].isdigit() else name)


def filled(shape: tuple[int, ...], seed: int, dtype: np.dtype[Any]) -> Array:
    """Aligned to 64 bytes, so that JAX can use it without a copy."""
    length = math.prod(shape) * dtype.itemsize
    room = np.empty(length + 64, np.uint8)
    cells = room[-room.ctypes.data % 64 :][:length].view(dtype)
    scale = {"i": INTEGER_RANGE, "u": INTEGER_RANGE, "b": 2}.get(dtype.kind)
    for at in range(0, cells.size, PIECE):
        numbers = uniform((seed << 40) + at, min(PIECE, cells.size - at))
        cells[at : at + PIECE] = np.floor(numbers * scale) if scale else numbers
    return cells.reshape(shape)


def squarest(cells: int) -> tuple[int, int]:
    rows = max(rows for rows in range(1, math.isqrt(cells) + 1) if cells % rows == 0)
    return rows, cells // rows


@dataclass(frozen=True)
class Inputs:
    """Makes three stored arrays, and `views` the operands of them.

    "strided" operands are every other column, and "reversed" ones have their columns backwards. "broadcast" ones are
    a matrix, a row and a column. Under "transposed" the second is stored by columns.
    """

    shape: tuple[int, ...]
    layout: str = "contiguous"
    dtype: str = "f64"

    def __call__(self) -> list[Array]:
        return [filled(shape, seed, numpy_type(self.dtype)) for seed, shape in enumerate(self.stored_shapes, 1)]

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def cell_bytes(self) -> int:
        return 2 if self.dtype == "bf16" else numpy_type(self.dtype).itemsize

    @property
    def stored_shapes(self) -> list[tuple[int, ...]]:
        *others, columns = whole = self.shape
        match self.layout:
            case "strided":
                return [(*others, 2 * columns)] * 3
            case "broadcast":
                return [whole, (1, columns), (*others, 1)]
            case "transposed":
                return [whole, whole[::-1], whole]
            case _:
                return [whole] * 3

    def views(self, a: Array, b: Array, c: Array) -> list[Array]:
        if step := {"strided": 2, "reversed": -1}.get(self.layout):
            return [each[..., ::step] for each in (a, b, c)]
        return [a, b.T if self.layout == "transposed" else b, c]

    def masked(self, *stored: Array) -> list[Array]:
        """The operands, with the least cells of each masked."""
        return [np.ma.masked_array(operand, operand < MASKED_FRACTION) for operand in self.views(*stored)]
