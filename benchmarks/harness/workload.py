"""What a worker says of each of its rows, and how a Python module declares one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

RAIDO = "Raido"

Call = Callable[[], Any]


@dataclass(frozen=True, kw_only=True)
class Facts:
    """All that the driver knows of a row, whichever language runs it."""

    #: No two rows of a door have the same name and cells.
    name: str
    #: The rows of a group share a geometric mean.
    group: str
    #: The size of the problem, for rows that come in several.
    cells: int | None = None
    #: The relative error allowed in a float. None leaves the results unchecked.
    tolerance: float | None = 1e-9
    #: What one call cannot avoid: bytes "read" and "written", "f32" and "f64" operations, "div32" and "div64".
    work: Mapping[str, float] = field(default_factory=dict)
    #: Further conditions to time it under: "threads", "busy", "interpreted" and "cold".
    also: Sequence[str] = ()
    #: Whether a default run leaves it out.
    slow: bool = False
    #: For a worker in another language, which cannot make the row from its name alone.
    recipe: Any = None


@dataclass(frozen=True, kw_only=True)
class Workload(Facts):
    """A row in Python. A module lists them in `ROWS`."""

    #: Makes the operands, the same in every process. Consecutive rows share them where this compares equal.
    inputs: Callable[[], Sequence[Any]]
    #: Each takes the operands and gives the call to time, which returns a finished array, a number or a tuple of them.
    #: It imports its own library, and is absent if that fails. The first peer gives the expected result.
    contenders: Mapping[str, Callable[..., Call]]
