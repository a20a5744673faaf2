"""Times a call, and sums up its result. `src/measure.rs` does both in the same way for Raido."""

import time
from dataclasses import dataclass

import numpy as np

from .rows import Call

SAMPLES = 61
#: A batch of calls lasts at least this long, so that the clock's own cost does not show.
BATCH_SECONDS = 0.001
BUDGET_SECONDS = 0.06
#: A call that takes longer than this is made once.
SLOW_SECONDS = 0.6


@dataclass(frozen=True)
class Digest:
    """Enough of a result to tell a wrong one. Masked cells count as -1."""

    shape: list[int]
    total: float
    samples: list[float]

    @staticmethod
    def of(result: object) -> "Digest":
        array = np.asarray(np.ma.filled(result, -1))  # type: ignore[call-overload]
        cells = array.ravel()
        samples = cells[np.arange(SAMPLES) * (cells.size - 1) // (SAMPLES - 1)]
        return Digest(list(array.shape), float(cells.sum(dtype=np.float64)), samples.tolist())

    def matches(self, expected: "Digest", tolerance: float) -> bool:
        found, wanted = [self.total, *self.samples], [expected.total, *expected.samples]
        return self.shape == expected.shape and bool(np.allclose(found, wanted, rtol=tolerance, atol=0))


def measure(call: Call) -> tuple[float, Digest]:
    """The seconds of a call in the best batch, and the first call's result."""
    start = time.perf_counter()
    result = call()
    best = time.perf_counter() - start
    digest = Digest.of(result)
    del result
    deadline = time.perf_counter() + BUDGET_SECONDS
    while best < SLOW_SECONDS and time.perf_counter() < deadline:
        calls = int(BATCH_SECONDS / best) + 1
        start = time.perf_counter()
        for _ in range(calls):
            call()
        best = min(best, (time.perf_counter() - start) / calls)
    return best, digest
