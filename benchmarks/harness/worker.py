"""The worker for rows in Python: `python -m harness.worker MODULE` serves that module's `ROWS`."""

import ctypes
import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from .workload import Call, Facts, Workload

SAMPLES = 61


def digest(result: object) -> list[list[float]]:
    """Of each array, its shape, its sum and evenly spread cells. A masked cell is -1, and a complex one two cells."""
    if isinstance(result, tuple | list):
        return [part for each in result for part in digest(each)]
    array = np.asarray(np.ma.filled(result, -1))  # type: ignore[call-overload]
    cells = array.ravel().view(array.real.dtype)
    samples = cells[np.arange(SAMPLES) * (cells.size - 1) // (SAMPLES - 1)] if cells.size else cells
    return [list(array.shape), [float(cells.sum(dtype=np.float64))], samples.astype(np.float64).tolist()]


class Requests:
    """Each method answers the request of its name."""

    def __init__(self, rows: Sequence[Workload]) -> None:
        self._rows = {(row.name, row.cells): row for row in rows}
        self._row: Workload | None = None
        self._maker: Callable[[], Sequence[Any]] | None = None
        self._inputs: Sequence[Any] = ()
        self._calls: dict[str, Call] = {}
        self._results: dict[str, object] = {}

    def rows(self) -> list[dict[str, object]]:
        names = [field.name for field in fields(Facts)]
        return [
            {"contenders": list(row.contenders), **{name: getattr(row, name) for name in names}}
            for row in self._rows.values()
        ]

    def prepare(self, contender: str, name: str, cells: int | None, recipe: object) -> None:
        row = self._rows[name, cells]
        if row is not self._row:
            self._row, self._calls = row, {}
        if row.inputs != self._maker:
            # The old ones go first, as both may not fit in memory.
            self._maker, self._inputs = None, ()
            self._maker, self._inputs = row.inputs, row.inputs()
        self._calls[contender] = row.contenders[contender](*self._inputs)
        # Memory that earlier calls have freed would hide what this one takes.
        ctypes.CDLL(None).malloc_trim(0)

    def first(self, contender: str) -> float:
        start = time.perf_counter()
        self._results[contender] = self._calls[contender]()
        return time.perf_counter() - start

    def digest(self, contender: str) -> list[list[float]]:
        return digest(self._results.pop(contender))

    def time(self, contender: str, calls: int) -> float:
        call = self._calls[contender]
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return time.perf_counter() - start


def main() -> None:
    # Whatever a library prints must not pass for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    requests = Requests(importlib.import_module(sys.argv[1]).ROWS)
    for line in sys.stdin:
        arguments = json.loads(line)
        try:
            reply = {"value": getattr(requests, arguments.pop("request"))(**arguments)}
        except ModuleNotFoundError as error:
            reply = {"absent": str(error)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
