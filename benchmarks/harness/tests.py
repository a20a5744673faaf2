"""Tests of the harness. None depends on a time. `cargo xtask test` runs them, once it has built each door."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from .check import wrong_results
from .contender import BENCHMARKS, Absent, Failure, Row, Trial, Turn
from .machine import Bandwidth, Limit, Machine, nearest_limit
from .output.results import Results, record
from .timing import USUAL, Outcome, measure
from .workload import RAIDO, Facts

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", BENCHMARKS.parent / "target"))
BUILT = os.environ.get("RAIDO_TEST_BUILT", f"{TARGET}/debug")
MACHINE = Machine(
    processor="",
    threads=1,
    only_avx2=False,
    bandwidth=[Bandwidth(bytes=100, read=1000, triad=500), Bandwidth(bytes=1000, read=100, triad=50)],
    arithmetic={"f64": 10},
)


class Checking(unittest.TestCase):
    def wrong(self, **results: list[float]) -> set[str]:
        return set(wrong_results({name: [np.array(cells)] for name, cells in results.items()}, 1e-6))

    def test_rounding_and_nans_agree(self) -> None:
        self.assertEqual(self.wrong(Raido=[1 + 1e-7, 1e-9, np.nan], first=[1.0, 0.0, np.nan]), set())

    def test_one_cell_or_the_shape_is_enough_to_be_wrong(self) -> None:
        ones = [1.0] * 999
        self.assertEqual(self.wrong(Raido=[*ones, 1.001], first=[*ones, 1], second=ones), {RAIDO, "second"})

    def test_raido_may_differ_twice_as_often_as_the_peers(self) -> None:
        def with_changes(count: int) -> list[float]:
            return [2.0] * count + [1.0] * (100 - count)

        peers = {"first": with_changes(0), "noisy": with_changes(1), "broken": with_changes(50)}
        self.assertEqual(self.wrong(Raido=with_changes(2), **peers), {"broken"})
        self.assertEqual(self.wrong(Raido=with_changes(3), **peers), {RAIDO, "broken"})


@dataclass
class Scripted:
    seconds: float
    answer: float = 1.0
    trouble: Exception | None = None

    def start(self) -> Trial:
        if self.trouble:
            raise self.trouble
        # The first call is slow, as if it compiled.
        return Trial([np.array(self.answer)], Turn(9, 9), is_typical=False)

    def time(self, calls: int) -> Turn:
        return Turn(self.seconds, self.seconds)

    def stop(self) -> None:
        pass


def outcome(own: Scripted, peers: Mapping[str, Scripted]) -> Outcome:
    makers = {name: partial(peers.__getitem__, name) for name in peers}
    return measure(Row("rust", Facts(name="row", group="group"), lambda _: own, makers), USUAL, attrgetter("seconds"))


class Measuring(unittest.TestCase):
    def test_the_speed_is_over_the_fastest_peer_that_is_right(self) -> None:
        peers = {
            "slow": Scripted(1e-2),
            "fast": Scripted(3e-6),
            "wrong": Scripted(1e-9, answer=2.0),
            "missing": Scripted(0, trouble=Absent("no")),
            "broken": Scripted(0, trouble=Failure("no")),
        }
        found = record(outcome(Scripted(1e-6), peers), MACHINE)
        self.assertEqual(found["best_peer"], "fast")
        self.assertAlmostEqual(found["speed"] or 0, 3)
        self.assertEqual((set(found["failed"]), set(found["absent"])), ({"wrong", "broken"}, {"missing"}))
        turns = {name: len(figures["turns"]) for name, figures in found["contenders"].items()}
        self.assertEqual(turns, {RAIDO: USUAL.rounds, "fast": USUAL.rounds, "slow": 2})

    def test_a_wrong_result_has_no_speed(self) -> None:
        found = record(outcome(Scripted(1e-6, answer=2.0), {"peer": Scripted(1e-3)}), MACHINE)
        self.assertEqual((found["speed"], set(found["failed"])), (None, {RAIDO}))

    def test_the_nearest_limit_applies(self) -> None:
        self.assertEqual(nearest_limit(MACHINE, {"read": 500}, 1), Limit(name="bandwidth", share=0.5))
        self.assertEqual(nearest_limit(MACHINE, {"read": 500, "written": 500}, 40), Limit(name="bandwidth", share=0.5))
        self.assertEqual(nearest_limit(MACHINE, {"read": 500, "f64": 8}, 1), Limit(name="arithmetic", share=0.8))
        self.assertIsNone(nearest_limit(MACHINE, {"read": 99}, 1))


class WholeRuns(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def bench(self, *options: str | Path) -> "subprocess.CompletedProcess[str]":
        driver = [
            sys.executable,
            "-B",
            "-X",
            "utf8",
            "-m",
            "harness",
            "--target",
            str(TARGET),
            "--built",
            BUILT,
            "--brief",
        ]
        return subprocess.run([*driver, "--out", self.folder, *options], capture_output=True, text=True, check=False)

    def test_a_row_runs_through_each_door(self) -> None:
        (self.folder / "sums.tsv").write_text("sum\tsquares.fut\tmain\trandom [1000]i32\n")
        table = ["--table", str(self.folder / "sums.tsv"), "--root", str(BENCHMARKS / "futhark")]
        patterns = ["^sum$", "^masked axpy, strided, 10 ", r"^a \* 2.5, 10 ", "^jit_each", "^black scholes, 16 "]
        done = self.bench(*table, "--rows", *patterns)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        results: Results = json.loads((self.folder / "results.json").read_text())
        timed = {row["door"]: row for row in results["rows"] if RAIDO in row["contenders"]}
        self.assertEqual(list(timed), ["command", "rust", "carray", "numo", "kernels", "python"], done.stdout)
        self.assertTrue(timed["rust"]["is_checked"] and timed["python"]["is_checked"])
        self.assertIn("| masked axpy, strided, 10 cells", (self.folder / "results.md").read_text())
        self.assertIn("masked", ElementTree.parse(self.folder / "chart.svg").getroot().itertext())

    def test_a_fault_in_a_table_is_named(self) -> None:
        (self.folder / "bad.tsv").write_text("# heading\nname\tnowhere.fut\tmain\t1\n")
        done = self.bench("--table", self.folder / "bad.tsv", "--list")
        self.assertEqual(done.returncode, 1)
        self.assertIn("bad.tsv:2: there is no", done.stderr)
