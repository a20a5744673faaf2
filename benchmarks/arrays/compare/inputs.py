"""The operands of every row. `src/inputs.rs` makes the same cells for Raido."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LAYOUTS = ("contiguous", "strided", "broadcast")
BINS = 1000
MASKED_FRACTION = 0.1


def _fill(cells: Array, seed: int) -> None:
    """Numbers from 0 to 1, by SplitMix64."""
    for at in numba.prange(cells.size):
        bits = (np.uint64(at) + (np.uint64(seed) << np.uint64(40))) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        cells[at] = (bits >> np.uint64(11)) / 2.0**53


_compiled_fill = numba.njit(parallel=True)(_fill)


def uniform(shape: tuple[int, int], seed: int) -> Array:
    """Aligned to 64 bytes, so that JAX can use it without a copy."""
    count = math.prod(shape)
    room = np.empty(count + 8)
    cells = room[-room.ctypes.data % 64 // 8 :][:count]
    _compiled_fill(cells, seed)
    return cells.reshape(shape)


@dataclass
class Inputs:
    """Three matrices. Strided ones are every other column, and broadcast ones a matrix, a row and a column."""

    cells: int
    layout: str

    @property
    def shape(self) -> tuple[int, int]:
        rows = max(rows for rows in range(1, math.isqrt(self.cells) + 1) if self.cells % rows == 0)
        return rows, self.cells // rows

    @property
    def step(self) -> int:
        return 2 if self.layout == "strided" else 1

    @cached_property
    def stored(self) -> list[Array]:
        rows, columns = self.shape
        whole = (rows, columns * self.step)
        shapes = [whole, (1, columns), (rows, 1)] if self.layout == "broadcast" else [whole] * 3
        return [uniform(shape, seed) for seed, shape in enumerate(shapes, 1)]

    @property
    def operands(self) -> list[Array]:
        return [matrix[:, :: self.step] for matrix in self.stored]

    @cached_property
    def masked(self) -> list[Array]:
        """The operands, with the least cells of each masked."""
        return [np.ma.masked_array(operand, operand < MASKED_FRACTION) for operand in self.operands]

    @cached_property
    def labels(self) -> Array:
        return (self.operands[0].ravel() * BINS).astype(np.int64)
