"""Numba's loops for the operations that are no formula. Each has the name of its operation."""

import numpy as np
from numba import njit, prange

from .inputs import Array


@njit(cache=True)
def counts(labels: Array, bins: int) -> Array:
    result = np.zeros(bins, np.int64)
    for label in labels:
        result[label] += 1
    return result


@njit(cache=True)
def histogram(cells: Array, bins: int) -> Array:
    result = np.zeros(bins, np.int64)
    for cell in cells:
        if 0 <= cell <= 1:
            result[min(int(cell * bins), bins - 1)] += 1
    return result


@njit(cache=True)
def running_sums(cells: Array) -> Array:
    result, total = np.empty_like(cells), 0.0
    for at in range(cells.size):
        total += cells[at]
        result[at] = total
    return result


@njit(cache=True, parallel=True)
def running_row_sums(matrix: Array) -> Array:
    result = np.empty_like(matrix)
    for i in prange(matrix.shape[0]):
        total = 0.0
        for j in range(matrix.shape[1]):
            total += matrix[i, j]
            result[i, j] = total
    return result


@njit(cache=True)
def running_column_sums(matrix: Array) -> Array:
    result = np.empty_like(matrix)
    result[0] = matrix[0]
    for i in range(1, matrix.shape[0]):
        for j in range(matrix.shape[1]):
            result[i, j] = result[i - 1, j] + matrix[i, j]
    return result


@njit(cache=True, parallel=True)
def middle_sums(cube: Array) -> Array:
    result = np.zeros((cube.shape[0], cube.shape[2]))
    for i in prange(cube.shape[0]):
        for j in range(cube.shape[1]):
            for k in range(cube.shape[2]):
                result[i, k] += cube[i, j, k]
    return result


@njit(cache=True, parallel=True, fastmath={"reassoc", "nsz"})
def variance(cells: Array) -> float:
    total = squares = 0.0
    for at in prange(cells.size):
        total += cells[at]
    mean = total / cells.size
    for at in prange(cells.size):
        squares += (cells[at] - mean) ** 2
    return squares / cells.size


@njit(cache=True)
def keep_below(cells: Array, limit: float) -> Array:
    """Without a branch, which would be mispredicted."""
    result, kept = np.empty_like(cells), 0
    for cell in cells:
        result[kept] = cell
        kept += cell < limit
    return result[:kept]


@njit(cache=True, parallel=True)
def gather(table: Array, places: Array) -> Array:
    result = np.empty(places.size, table.dtype)
    for at in prange(places.size):
        result[at] = table[places[at]]
    return result


@njit(cache=True, parallel=True)
def search(edges: Array, cells: Array) -> Array:
    result = np.empty(cells.size, np.int64)
    for at in prange(cells.size):
        result[at] = np.searchsorted(edges, cells[at])
    return result


@njit(cache=True)
def heat(rod: Array, steps: int) -> Array:
    now, after = rod.copy(), rod.copy()
    for _ in range(steps):
        for at in range(rod.size - 2):
            after[at + 1] = now[at + 1] + 0.1 * (now[at] - 2.0 * now[at + 1] + now[at + 2])
        now, after = after, now
    return now


@njit("void(f8[::1], f8[::1])", cache=True)
def _diffuse(now: Array, after: Array) -> None:
    for at in range(now.size - 2):
        after[at + 1] = now[at + 1] + 0.1 * (now[at] - 2.0 * now[at + 1] + now[at + 2])


def heat_by_steps(rod: Array, steps: int) -> Array:
    """The loop over the steps stays in Python, as where there is something to do between them."""
    now, after = rod.copy(), rod.copy()
    for _ in range(steps):
        _diffuse(now, after)
        now, after = after, now
    return now
