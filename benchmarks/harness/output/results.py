"""The results of a run, in the form of its JSON file, and their means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import TypedDict

from ..machine import Limit, Machine, nearest_limit
from ..timing import Outcome
from ..workload import RAIDO


class Figures(TypedDict):
    seconds: float
    turns: list[float]
    peak_bytes: int


class Record(TypedDict):
    door: str
    group: str
    row: str
    condition: str | None
    contenders: dict[str, Figures]
    failed: dict[str, str]
    absent: dict[str, str]
    is_checked: bool
    best_peer: str | None
    #: The best peer's time over Raido's.
    speed: float | None
    limit: Limit | None


class Results(TypedDict):
    machine: Machine
    #: Why each door that was asked for has not been timed.
    absent_doors: dict[str, str]
    rows: list[Record]


def record(outcome: Outcome, machine: Machine) -> Record:
    row, own = outcome.row, outcome.timings.get(RAIDO)
    peers = {name: timing.seconds for name, timing in outcome.timings.items() if name != RAIDO}
    best = min(peers, key=peers.__getitem__, default=None)
    return Record(
        door=row.door,
        group=row.facts.group,
        row=row.title,
        condition=row.condition,
        contenders={
            name: Figures(seconds=timing.seconds, turns=timing.turns, peak_bytes=timing.peak_bytes)
            for name, timing in outcome.timings.items()
        },
        failed=outcome.failed,
        absent=outcome.absent,
        is_checked=outcome.is_checked,
        best_peer=best,
        speed=peers[best] / own.seconds if own and best else None,
        limit=nearest_limit(machine, row.facts.work, own.seconds) if own and row.condition != "cold" else None,
    )


def worst_first(records: Iterable[Record]) -> list[Record]:
    """Raido's failures come first, and rows without a peer last."""
    return sorted(records, key=lambda r: (RAIDO not in r["failed"], r["speed"] is None, r["speed"] or 0))


@dataclass(frozen=True)
class Group:
    """Rows that Raido and a peer have both run."""

    door: str
    name: str
    records: Sequence[Record]

    @property
    def speeds(self) -> list[float]:
        return [speed for record in self.records if (speed := record["speed"])]

    @property
    def mean(self) -> float:
        return geometric_mean(self.speeds)

    def means_over_each_peer(self) -> dict[str, float]:
        """In the rows that the peer has run."""
        ratios: dict[str, list[float]] = {}
        for contenders in (record["contenders"] for record in self.records):
            for name in contenders.keys() - {RAIDO}:
                ratios.setdefault(name, []).append(contenders[name]["seconds"] / contenders[RAIDO]["seconds"])
        return {name: geometric_mean(ratios[name]) for name in sorted(ratios)}


def groups(records: Iterable[Record]) -> list[Group]:
    """By door, in the order of the run. A door's further conditions come last."""
    doors: dict[str, dict[str, list[Record]]] = {}
    for record in sorted(records, key=lambda r: r["condition"] is not None):
        if record["speed"]:
            doors.setdefault(record["door"], {}).setdefault(record["group"], []).append(record)
    return [Group(door, name, rows) for door, named in doors.items() for name, rows in named.items()]


def whole_doors(records: Iterable[Record]) -> list[Group]:
    """The rows of each door that are under no further condition."""
    doors: dict[str, list[Record]] = {}
    for record in records:
        if record["speed"] and record["condition"] is None:
            doors.setdefault(record["door"], []).append(record)
    return [Group(door, "all", rows) for door, rows in doors.items()]
