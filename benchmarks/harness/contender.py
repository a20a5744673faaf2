"""The driver's view of a row, and of whatever runs in it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

from .workload import Facts

BENCHMARKS = Path(__file__).resolve().parent.parent
#: Past this a request, a build or a run counts as hung.
LIMIT_SECONDS = 300

#: Variables to add to the driver's own.
Environment = Mapping[str, str]
Result = Sequence[NDArray[Any]]


class Failure(Exception):
    """A contender could not run a row."""


class Absent(Exception):
    """A contender is not installed."""


@dataclass(frozen=True)
class Turn:
    """The mean of one call, over a batch of them."""

    seconds: float
    processor_seconds: float
    #: Zero where it has not been measured.
    peak_bytes: int = 0


@dataclass(frozen=True)
class Trial:
    """What a contender's first call has shown."""

    result: Result
    turn: Turn
    #: Whether the turn is like later ones. A first call that may have compiled something is not.
    is_typical: bool


class Contender(Protocol):
    def start(self) -> Trial: ...

    def time(self, calls: int) -> Turn: ...

    def stop(self) -> None:
        """Frees whatever `start` has taken, even if that has failed."""


@dataclass(frozen=True)
class Row:
    door: str
    facts: Facts
    raido: Callable[[Environment], Contender]
    #: The first that runs gives the expected result.
    peers: Mapping[str, Callable[[], Contender]]
    #: Which of `facts.also` this row stands for.
    condition: str | None = None
    #: Gives a contender's name a form that starts a new process, with empty caches, for each call.
    cold: Callable[[str], Contender] | None = None
    #: Whether its calls leave garbage to a collector.
    has_collector: bool = False

    @property
    def title(self) -> str:
        name, cells = self.facts.name, self.facts.cells
        return name if cells is None else f"{name}, {cells:,} cell{'s' * (cells > 1)}"


def processors() -> int:
    return len(os.sched_getaffinity(0))
