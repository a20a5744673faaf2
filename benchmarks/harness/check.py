"""Decides whose results are right."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .contender import Result
from .workload import RAIDO

#: Rounding moves some cells of a chaotic result, but never more than this share.
MOST_DIFFERING = 0.05


def share_differing(expected: Result, found: Result, tolerance: float) -> float:
    """The greatest share of wrong cells in any one array."""
    if [(part.dtype, part.shape) for part in expected] != [(part.dtype, part.shape) for part in found]:
        return 1.0
    pairs = zip(expected, found, strict=True)
    return max((1 - float(_agree(a, b, tolerance).mean()) for a, b in pairs if a.size), default=0.0)


def _agree(expected: NDArray[Any], found: NDArray[Any], tolerance: float) -> NDArray[np.bool_]:
    if expected.dtype.kind != "f":
        return np.asarray(expected == found)
    # A cell in which larger terms have cancelled is held to the error of a typical cell.
    sizes = np.abs(expected[np.isfinite(expected)])
    typical = float(sizes.mean(dtype=np.float64)) if sizes.size else 0.0
    return np.asarray(np.isclose(found, expected, rtol=tolerance, atol=tolerance * typical, equal_nan=True))


def wrong_results(results: Mapping[str, Result], tolerance: float) -> dict[str, str]:
    """A complaint about each contender that disagrees with the first peer.

    Raido may differ in twice as many cells as any right peer does, which is usually none.
    """
    judge = next((name for name in results if name != RAIDO), None)
    if judge is None:
        return {}
    shares = {name: share_differing(results[judge], result, tolerance) for name, result in results.items()}
    noise = max(share for name, share in shares.items() if name != RAIDO and share <= MOST_DIFFERING)
    allowed = min(2 * noise, MOST_DIFFERING)
    return {name: f"{share:.2%} of its cells are not {judge}'s" for name, share in shares.items() if share > allowed}
