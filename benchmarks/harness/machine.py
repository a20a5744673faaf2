"""Measures the machine's limits, and tells which of them a row is nearest."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from .commands import run
from .contender import processors
from .setting import Setting

LIMIT_NAMES = {"f32": "arithmetic", "f64": "arithmetic", "div32": "divider", "div64": "divider"}
#: Further from a limit than this, something else holds a row back.
LEAST_SHARE = 0.02


class Bandwidth(TypedDict):
    """In bytes a second, for a working set of `bytes`."""

    bytes: int
    read: float
    #: Of `a = b + s * c`, counting each array once.
    triad: float


class Machine(TypedDict):
    processor: str
    threads: int
    only_avx2: bool
    bandwidth: list[Bandwidth]
    #: Operations a second, by the kinds of a row's work.
    arithmetic: dict[str, float]


class Limit(TypedDict):
    name: str
    share: float


def measure(setting: Setting) -> Machine:
    source, program = Path(__file__).with_suffix(".c"), setting.scratch / "machine"
    target = "x86-64-v3" if setting.only_avx2 else "native"
    run(["cc", "-O2", f"-march={target}", "-funroll-loops", "-ffp-contract=fast", "-pthread", source, "-o", program])
    rates = json.loads(run([program, str(processors())]).output)
    name = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return Machine(
        processor=name[1] if name else "an unknown processor",
        threads=processors(),
        only_avx2=setting.only_avx2,
        bandwidth=rates["bandwidth"],
        arithmetic=rates["arithmetic"],
    )


def nearest_limit(machine: Machine, work: Mapping[str, float], seconds: float) -> Limit | None:
    floors = [(work[kind] / machine["arithmetic"][kind], name) for kind, name in LIMIT_NAMES.items() if kind in work]
    written = work.get("written", 0)
    moved = work.get("read", 0) + written
    # The next smaller working set is at least as fast, so the share is never overstated.
    if smaller := [level for level in machine["bandwidth"] if level["bytes"] <= moved]:
        floors.append((moved / (smaller[-1]["triad"] if written > moved / 10 else smaller[-1]["read"]), "bandwidth"))
    floor, name = max(floors, default=(0, ""))
    return Limit(name=name, share=floor / seconds) if floor >= LEAST_SHARE * seconds else None
