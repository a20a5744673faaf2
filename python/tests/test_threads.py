"""The GIL, signals, threads, `fork` and memory."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import raido

SOURCE = """
def churn (x: u64) (steps: i64) = loop x for _i < steps do (x ^ (x >> 7)) * 6364136223846793005 + 1
entry spin (steps: i64) = churn 1 steps
entry spin_all (n: i64) (steps: i64) = u64.sum (tabulate n (\\i -> churn (u64.i64 i) steps))
entry add_then_spin (xs: *[]u64) (steps: i64) = let xs[0] = xs[0] + 1 in xs with [1] = churn xs[0] steps
entry total (xs: []f64) = f64.sum (map f64.sqrt xs)
entry ramp (n: i64) = map f64.i64 (iota n)
"""
ENDLESS = 1 << 60
# About a tenth of a second.
LONG = 60_000_000


@pytest.fixture
def program():
    """Nothing is known yet of how long its calls take."""
    return raido.compile(SOURCE)


@pytest.fixture
def press_ctrl_c_soon():
    """A shell's background job starts with the signal ignored. The timer's thread needs the GIL too."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, previous)


def warm_up(entry, *arguments):
    for _ in range(100):
        entry(*arguments)


@pytest.mark.parametrize("was_quick", [False, True])
@pytest.mark.parametrize(("name", "others"), [("spin", ()), ("spin_all", (1000,))])
def test_ctrl_c_stops_a_call(program, press_ctrl_c_soon, name, others, was_quick):
    if was_quick:
        warm_up(program[name], *others, 1)
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        program[name](*others, ENDLESS)
    assert program.spin(0) == 1


def test_ctrl_c_stops_a_wait_for_the_compiler(press_ctrl_c_soon, monkeypatch, tmp_path):
    slow = tmp_path / "slow-cc"
    slow.write_text("#!/bin/sh\nsleep 5\nexit 1\n")
    slow.chmod(0o755)
    monkeypatch.setenv("CC", str(slow))
    press_ctrl_c_soon()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        raido.compile("def main = 1")
    assert time.monotonic() - start < 4


def test_a_handler_that_returns_lets_the_call_finish(program):
    expected, seen = program.spin(LONG), []
    previous = signal.signal(signal.SIGALRM, lambda *_: seen.append(True))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        assert program.spin(LONG) == expected
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert len(seen) > 1


def test_a_call_that_turns_out_long_updates_its_donation_once(program):
    expected = program.add_then_spin([5, 0], LONG)
    warm_up(program.add_then_spin, [0, 0], 1)
    assert program.add_then_spin(raido.donate(np.array([5, 0], np.uint64)), LONG).tolist() == expected.tolist()


@pytest.mark.parametrize("was_quick", [False, True])
def test_a_long_call_lets_other_threads_run_and_call(program, was_quick):
    if was_quick:
        warm_up(program.spin, 1)
    with ThreadPoolExecutor(1) as pool:
        long, calls = pool.submit(program.spin, 4 * LONG), 0
        while not long.running():
            time.sleep(0)
        while not long.done():
            calls += int(program.spin(0))
            time.sleep(0.001)
    assert calls > 10


def test_threads_call_at_once(program):
    arrays = [np.arange(float(size)) for size in (3, 1000, 300_000)] * 100
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(program.total, arrays)) == [program.total(xs) for xs in arrays[:3]] * 100


def test_the_count_of_threads_changes_no_bit(program):
    xs, before = np.arange(1e6), raido.get_num_threads()
    totals = set()
    for count in (1, 3, before):
        raido.set_num_threads(count)
        assert raido.get_num_threads() == count
        totals.add(program.total(xs))
    assert len(totals) == 1
    with pytest.raises(ValueError, match="from 1 to"):
        raido.set_num_threads(0)


def test_the_environment_sets_the_count_of_threads(run_python):
    script = "import raido; print(raido.get_num_threads())"
    others = {name: value for name, value in os.environ.items() if name != "RAIDO_THREADS"}
    assert run_python(script, {**others, "OMP_NUM_THREADS": "1"}) == "1"
    assert run_python(script, {**others, "OMP_NUM_THREADS": "1", "RAIDO_THREADS": "3"}) == "3"


def test_children_of_a_busy_process_work_and_can_be_interrupted(run_python):
    script = f"""
        import multiprocessing, signal, threading
        import numpy as np, raido

        program = raido.compile({SOURCE!r})
        xs = np.arange(1e6)

        def interrupted(_):
            for _ in range(100):
                program.spin(1)
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            try:
                program.spin({ENDLESS})
            except KeyboardInterrupt:
                return program.total(xs)

        def keep_busy():
            while True:
                program.spin(1), program.total(xs)

        if __name__ == "__main__":
            expected = program.total(xs)
            threading.Thread(target=keep_busy, daemon=True).start()
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(2) as pool:
                    print(pool.map(interrupted, range(2)) + pool.map(program.total, [xs]) == [expected] * 3)
    """
    assert run_python(script).split() == ["True", "True"]


def megabytes():
    return psutil.Process().memory_info().rss >> 20


def test_dropped_results_go_back_to_the_system_at_once(program):
    results = [program.ramp(1 << 20) for _ in range(40)]
    before = megabytes()
    del results
    assert before - megabytes() > 200


def test_memory_is_neither_copied_nor_kept(program):
    before = megabytes()
    for _ in range(3):
        xs = None
        xs = program.ramp(100 << 17)
        program.total(xs)
    assert 80 < megabytes() - before < 150
    del xs
    deadline = time.monotonic() + 30
    while megabytes() - before > 20:
        assert time.monotonic() < deadline
        time.sleep(0.1)
