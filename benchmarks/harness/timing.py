"""Runs one row: its contenders are checked, and then take turns."""

import math
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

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
    #: A heap with a collector takes dozens of calls to reach its size, and until then each maps new pages.
    settling_seconds: float


BRIEF = Care(rounds=1, turn_seconds=0.001, budget_seconds=0.1, hopeless=1, settling_seconds=0)
USUAL = Care(rounds=3, turn_seconds=0.025, budget_seconds=0.8, hopeless=2, settling_seconds=0.25)
CAREFUL = Care(rounds=7, turn_seconds=0.1, budget_seconds=5, hopeless=4, settling_seconds=1)
#: On busy cores a turn has to span many of the scheduler's slices.
BUSY_TURN_SECONDS = 0.15


@dataclass
class Timing:
    """One contender's turns."""

    turn_seconds: float
    clock: Callable[[Turn], float]
    peak_bytes: int = 0
    #: Seconds a call, in each turn.
    turns: list[float] = field(default_factory=list)
    calls: int = 1
    spent: float = 0.0

    @property
    def seconds(self) -> float:
        return statistics.median_low(self.turns)

    def add(self, batch: Turn) -> None:
        """One that has been too short only shows how many calls the next needs."""
        self.peak_bytes = max(self.peak_bytes, batch.peak_bytes)
        elapsed = batch.seconds * self.calls
        if elapsed >= self.turn_seconds / 2:
            self.turns.append(self.clock(batch))
            self.spent += elapsed
        self.calls = min(math.ceil(self.turn_seconds / max(batch.seconds, 1e-9)), 1000 * self.calls)

    def take_turn(self, contender: Contender) -> None:
        taken = len(self.turns)
        while len(self.turns) == taken:
            self.add(contender.time(self.calls))

    def forget_turns(self) -> None:
        self.turns, self.spent = [], 0.0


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
    is_busy = row.condition == "busy"
    if is_busy:
        care = replace(care, turn_seconds=max(care.turn_seconds, BUSY_TURN_SECONDS))
    with ExitStack() as cleanup:
        trials: dict[str, Trial] = {}
        for name, contender in contenders.items():
            cleanup.callback(contender.stop)
            with _noting_trouble(outcome, name):
                trials[name] = contender.start()
        if row.facts.tolerance is not None:
            outcome.is_checked = RAIDO in trials and len(trials) > 1
            outcome.failed |= wrong_results({name: t.result for name, t in trials.items()}, row.facts.tolerance)

        for name in [name for name in trials if name not in outcome.failed]:
            timing = outcome.timings[name] = Timing(care.turn_seconds, clock, trials[name].turn.peak_bytes)
            if trials[name].is_typical:
                timing.add(trials[name].turn)
            with _noting_trouble(outcome, name):
                while row.has_collector and timing.spent < care.settling_seconds:
                    timing.take_turn(contenders[name])
            if row.has_collector or is_busy:
                timing.forget_turns()
        if is_busy:
            cleanup.enter_context(_holding_cores())
        _take_turns(outcome, contenders, care)
    return outcome


def _take_turns(outcome: Outcome, contenders: Mapping[str, Contender], care: Care) -> None:
    for round_number in range(1, care.rounds + 1):
        peers = [timing.seconds for name, timing in outcome.timings.items() if name != RAIDO and timing.turns]
        hopeless = care.hopeless * min(peers, default=math.inf)
        for name, timing in list(outcome.timings.items()):
            is_certain = len(timing.turns) > 1 or timing.spent > care.budget_seconds / 4
            is_hopeless = name != RAIDO and is_certain and timing.seconds > hopeless
            if len(timing.turns) < round_number and timing.spent <= care.budget_seconds and not is_hopeless:
                with _noting_trouble(outcome, name):
                    timing.take_turn(contenders[name])


@contextmanager
def _noting_trouble(outcome: Outcome, name: str) -> Iterator[None]:
    try:
        yield
    except (Absent, Failure) as trouble:
        outcome.timings.pop(name, None)
        # Raido's builds have been found, so whatever else it lacks is a fault.
        (outcome.absent if isinstance(trouble, Absent) and name != RAIDO else outcome.failed)[name] = str(trouble)


@contextmanager
def _holding_cores() -> Iterator[None]:
    """One process spins for each processor. Each ends by itself if the driver dies."""
    spin = "import os\nparent = os.getppid()\nprint(flush=True)\nwhile os.getppid() == parent: pass"
    with ExitStack() as cleanup:
        for _ in range(processors()):
            process = subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE, process_group=0)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            assert process.stdout
            process.stdout.readline()
        yield
