"""Checks every family of Raido's GPU kernels against the CPU, and times each beside CuPy, PyTorch and JAX.

Each piece of work is a process of its own, so that a fault costs only that piece. The output ends with what to fix.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from reporting.cases import SINGLE_PASS, SMALL_GROUPS, USUAL, Form, read_cases
from reporting.checks import check, inspect, test_programs
from reporting.peers import PEERS, serve_peer
from reporting.session import Session
from reporting.timing import judge, show_table, time_case, time_launch, time_peer


def work_through(session: Session, listing: dict[str, Any]) -> None:
    only = session.options.only
    cases = [case for case in read_cases(listing["cases"]) if not only or {case.name, case.family} & {*only, "copy"}]
    jobs = [(case, form) for case in cases for form in session.forms_of(case)]
    session.stage(f"{len(jobs)} checks against the CPU, on {listing['device']}", 1.0 if session.options.quick else 0.3)
    passed = [job for job, is_right in zip(jobs, session.each(partial(check, session), jobs), strict=True) if is_right]
    session.ask("WRONG", "errors and a full device", ["faults"], {})
    session.stage(f"{len(passed)} passed; their CUDA code", 1.0 if session.options.quick else 0.35)
    timed = [(case, form) for case, form in passed if form.is_timed]
    session.each(partial(inspect, session), [(case, form, listing["capability"] or 90) for case, form in timed])
    session.stage("timing Raido", 1.0 if session.options.quick else 0.55)
    time_launch(session)
    for case, form in timed[:2] if session.options.quick else timed:
        time_case(session, case, form)
    for at, name in enumerate(session.options.peers):
        session.stage(f"timing {name}", 0.83)
        time_peer(session, name, cases, session.seconds_left() / (len(session.options.peers) - at))
    if session.is_cuda:
        session.stage("tracing what misses a target", 0.88)
        for row in session.rows:
            judge(session, row)
    if not only and not session.options.quick:
        session.stage("the language's tests", 0.98)
        both = Form("small groups, single pass", SMALL_GROUPS.environment | SINGLE_PASS.environment)
        session.each(partial(test_programs, session), [(USUAL,), (both,)])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda, opencl, cuda:1 and so on")
    parser.add_argument(
        "--out", type=Path, default=Path("gpu-results"), help="the folder for the report and the kernels"
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="only these cases or families")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), help="by default all on CUDA, and none on OpenCL")
    parser.add_argument("--side", type=int, default=8192, help="timed inputs have the square of this in cells")
    parser.add_argument("--repeats", type=int, default=10, help="the calls in each timed batch")
    parser.add_argument("--seconds", type=float, default=470, help="the time that everything has to end within")
    parser.add_argument("--quick", action="store_true", help="check each case at one small size, and time only two")
    parser.add_argument("--serve-peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peers is None:
        options.peers = list(PEERS) if options.device.startswith("cuda") else []
    return options


def main() -> int:
    options = parse_options()
    if options.serve_peer:
        serve_peer(options.serve_peer, options.repeats)
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(options, Path(scratch))
        try:
            if (listing := session.ask("WRONG", "opening the device", ["list", options.side], {})) is not None:
                work_through(session, listing)
                show_table(session)
        finally:
            session.show_findings()
            counts = {
                kind: sum(each.kind == kind for each in session.findings)
                for kind in ["WRONG", "CODE", "SLOW", "UNTESTED"]
            }
            session.stage(
                ", ".join(f"{count} {kind}" for kind, count in counts.items()) + f"; saved in {options.out}", 1.0
            )
            session.save(options.out)
    return int(any(counts[kind] for kind in ["WRONG", "CODE", "UNTESTED"]))


if __name__ == "__main__":
    sys.exit(main())
