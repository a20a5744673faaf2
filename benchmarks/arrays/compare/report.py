"""Prints the timings, as Markdown tables."""

from dataclasses import dataclass
from statistics import geometric_mean

from .rows import Row

PEERS = ("NumPy", "numpy.ma", "numexpr", "Numba", "JAX")


@dataclass(frozen=True)
class Timing:
    """One row at one size and layout. Times are in seconds."""

    row: Row
    cells: int
    layout: str
    raido: float
    interpreted: float
    peers: dict[str, float]
    #: What reading the operands and writing the result would take at the memory's bandwidth, where that is the limit.
    floor: float | None

    @property
    def speedup(self) -> float:
        return min(self.peers.values()) / self.raido


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = next(pair for pair in [(1e9, "ns"), (1e6, "us"), (1e3, "ms"), (1, "s")] if seconds * pair[0] < 999.5)
    return f"{seconds * scale:.3g} {unit}"


def print_line(first: str, others: list[str]) -> None:
    print(f"| {first:<32} |", *(f"{cell:>9} |" for cell in others), flush=True)


def print_heading(first: str, others: list[str]) -> None:
    print()
    print_line(first, others)
    print_line("-" * 32, ["-" * 8 + ":"] * len(others))


def print_timings_heading() -> None:
    print_heading("row, cells, layout", ["Raido", "no cc", *PEERS, "speed-up", "bandwidth"])


def print_timing(timing: Timing) -> None:
    times = [timing.raido, timing.interpreted, *map(timing.peers.get, PEERS)]
    bandwidth = f"{timing.floor / timing.raido:.0%}" if timing.floor else ""
    cells = [*map(duration, times), f"{timing.speedup:.2f}", bandwidth]
    print_line(f"{timing.row.name} {timing.cells:.0e} {timing.layout}", cells)


def print_means(timings: list[Timing]) -> None:
    sizes = sorted({timing.cells for timing in timings})
    print_heading("geometric mean of speed-ups", [*(f"{cells:.0e}" for cells in sizes), "all"])
    for group in dict.fromkeys(timing.row.group for timing in timings):
        own = [timing for timing in timings if timing.row.group == group]
        columns = [[timing for timing in own if timing.cells == cells] for cells in sizes] + [own]
        speedups = [[timing.speedup for timing in column] for column in columns]
        print_line(group, [f"{geometric_mean(column):.2f}" if column else "" for column in speedups])
