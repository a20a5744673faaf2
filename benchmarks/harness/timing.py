"""Runs one row: its contenders are checked, and then take turns."""

import math
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from .check import wrong_results
from .contender import Absent, Contender, Failure, Row, Trial, Turn, processors
from .workload import RAIDO


@dataclass(frozen=True)
class Care:
    """How much time a row is given."""

    rounds: int
    #: A turn is a batch of calls that lasts about this long, or one call.
    turn_seconds: float
    #: A contender whose turns have taken this long gets no more.
    budget_seconds: float
    #: Nor does a peer that takes this many times as long as the fastest, once that cannot be chance.
    hopeless: float


BRIEF = Care(rounds=1, turn_seconds=0.001, budget_seconds=0.1, hopeless=1)
USUAL = Care(rounds=3, turn_seconds=0.025, budget_seconds=0.8, hopeless=2)
CAREFUL = Care(rounds=7, turn_seconds=0.1, budget_seconds=5, hopeless=4)
#: On busy cores a turn has to span many of the scheduler's slices.
BUSY_TURN_SECONDS = 0.15


@dataclass
class Timing:
    peak_bytes: int = 0
    #: Seconds a call, in each turn.
    turns: list[float] = field(default_factory=list)
    calls: int = 1
    spent: float = 0.0

    @property
    def seconds(self) -> float:
        return statistics.median_low(self.turns)


@dataclass
class Outcome:
    row: Row
    timings: dict[str, Timing] = field(default_factory=dict)
    #: Why each of the other contenders has no time.
    failed: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    #: Whether Raido's result has been compared with another.
    is_checked: bool = False


def measure(row: Row, care: Care, clock: Callable[[Turn], float]) -> Outcome:
    outcome = Outcome(row)
    contenders = {RAIDO: row.raido({}), **{name: make() for name, make in row.peers.items()}}
    with ExitStack() as cleanup:
        trials: dict[str, Trial] = {}
        for name, contender in contenders.items():
            cleanup.callback(contender.stop)
            with _noting_trouble(outcome, name):
                trials[name] = contender.start()
        if row.facts.tolerance is not None:
            outcome.is_checked = RAIDO in trials and len(trials) > 1
            outcome.failed |= wrong_results({name: t.result for name, t in trials.items()}, row.facts.tolerance)

        is_busy = row.condition == "busy"
        length = max(care.turn_seconds, BUSY_TURN_SECONDS) if is_busy else care.turn_seconds
        for name, trial in trials.items():
            if name not in outcome.failed:
                timing = outcome.timings[name] = Timing(trial.turn.peak_bytes)
                if trial.is_typical:
                    _record(timing, trial.turn, math.inf if is_busy else length / 2, length, clock)
        if is_busy:
            cleanup.enter_context(_holding_cores())
        _take_turns(outcome, contenders, care, length, clock)
    return outcome


def _take_turns(
    outcome: Outcome, contenders: Mapping[str, Contender], care: Care, length: float, clock: Callable[[Turn], float]
) -> None:
    for round_number in range(1, care.rounds + 1):
        peers = [timing.seconds for name, timing in outcome.timings.items() if name != RAIDO and timing.turns]
        hopeless = care.hopeless * min(peers, default=math.inf)
        for name, timing in list(outcome.timings.items()):
            is_certain = len(timing.turns) > 1 or timing.spent > care.budget_seconds / 4
            if timing.spent > care.budget_seconds or (name != RAIDO and is_certain and timing.seconds > hopeless):
                continue
            with _noting_trouble(outcome, name):
                while len(timing.turns) < round_number:
                    _record(timing, contenders[name].time(timing.calls), length / 2, length, clock)


def _record(timing: Timing, turn: Turn, shortest: float, length: float, clock: Callable[[Turn], float]) -> None:
    """A batch that has been too short only shows how many calls the next one needs."""
    timing.peak_bytes = max(timing.peak_bytes, turn.peak_bytes)
    elapsed = turn.seconds * timing.calls
    if elapsed >= shortest:
        timing.turns.append(clock(turn))
        timing.spent += elapsed
    timing.calls = min(math.ceil(length / max(turn.seconds, 1e-9)), 1000 * timing.calls)


@contextmanager
def _noting_trouble(outcome: Outcome, name: str) -> Iterator[None]:
    try:
        yield
    except (Absent, Failure) as trouble:
        outcome.timings.pop(name, None)
        (outcome.absent if isinstance(trouble, Absent) else outcome.failed)[name] = str(trouble)


@contextmanager
def _holding_cores() -> Iterator[None]:
    """One process spins for each processor. Each ends by itself if the driver dies."""
    spin = "import os\nparent = os.getppid()\nprint(flush=True)\nwhile os.getppid() == parent: pass"
    with ExitStack() as cleanup:
        for _ in range(processors()):
            process = cleanup.enter_context(subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE))
            cleanup.callback(process.kill)
            assert process.stdout
            process.stdout.readline()
        yield
