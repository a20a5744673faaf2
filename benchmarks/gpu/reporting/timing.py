"""Times Raido and its peers, and holds the times to the targets of docs/gpu.md."""

import json
import sys
from dataclasses import asdict

from .cases import OWN_TILES, Case, Form, title_of
from .session import Row, Session

BANDWIDTH_SHARE = 0.85
OVER_CUPY = 2.0
LAUNCH_RATIO = 1.5
# A difference below this is noise.
SLACK = 1.05


def time_case(session: Session, case: Case, form: Form) -> None:
    words = ["time", case.name, session.options.side, session.options.repeats]
    if (answer := session.ask("WRONG", f"timing {title_of(case, form)}", words, form.environment)) is not None:
        session.rows.append(Row(case, form, **answer))


def time_launch(session: Session) -> None:
    if (answer := session.ask("WRONG", "timing a launch", ["launch"], {})) is None:
        return
    text = f"{answer['engine'] * 1e6:.2f} us for a + b, and {answer['bare'] * 1e6:.2f} us for a bare launch"
    session.say(f"        the host takes {text}")
    if session.is_cuda and answer["engine"] > LAUNCH_RATIO * answer["bare"]:
        session.find("SLOW", "launch", f"{text}; the target is {LAUNCH_RATIO}x. Profile `./bench-gpu launch`.")


def time_peer(session: Session, name: str, cases: list[Case], limit: float) -> None:
    words = [sys.executable, "gpu_report.py", "--serve-peer", name, "--repeats", session.options.repeats]
    outcome = session.run(words, {}, limit, json.dumps([asdict(case) for case in cases]))
    if outcome.status != 0:
        cause = "the time ran out" if outcome.status is None else "\n".join(outcome.errors.splitlines()[-1:])
        session.find("UNTESTED", f"the peer {name}", cause)
    for answer in (json.loads(line) for line in outcome.output.splitlines() if line.startswith('{"case"')):
        if "error" in answer:
            session.find("UNTESTED", f"{answer['case']} in {name}", answer["error"])
        for row in (row for row in session.rows if row.case.name == answer["case"] and "seconds" in answer):
            row.peers[name] = answer["seconds"]


def _bandwidth_share(session: Session, row: Row) -> float | None:
    copy = next((row for row in session.rows if row.case.name == "copy"), None)
    if copy is None or not row.case.bytes:
        return None
    return row.case.bytes / row.seconds / (copy.case.bytes / copy.seconds)


def _missed_targets(session: Session, row: Row) -> list[str]:
    missed = []
    if (share := _bandwidth_share(session, row)) is not None and share < BANDWIDTH_SHARE:
        missed.append(f"{share:.0%} of the copy's bandwidth")
    for name, seconds in row.peers.items():
        if row.case.family == "fused":
            wanted = {"cupy": OVER_CUPY, "torch": 0.0}.get(name, 1 / SLACK)
        else:
            wanted = 0.0 if row.case.bytes or row.form is OWN_TILES else 0.5
        if seconds / row.seconds < wanted:
            missed.append(f"{seconds / row.seconds:.2f}x as fast as {name}")
    return missed


def judge(session: Session, row: Row) -> None:
    if missed := _missed_targets(session, row):
        launches = session.trace(["time", row.case.name, session.options.side, 0], row.form)
        longest = sorted(launches, key=lambda line: -float(line.split()[0]) if " us  " in line else 0)[:3]
        session.find("SLOW", title_of(row.case, row.form), "\n".join([", ".join(missed), *longest]))


def show_table(session: Session) -> None:
    names = "".join(f"{name:>14}" for name in session.options.peers)
    session.say(f"\n{'microseconds':30}{'raido':>9}{'GB/s':>6}{'copy':>5}{'launches':>9}{'waits':>6}{names}")
    for row in session.rows:
        share = _bandwidth_share(session, row)
        speed = f"{row.case.bytes / row.seconds / 1e9:6.0f}{share:5.0%}" if share else " " * 11
        peers = "".join(
            f"{row.peers[name] * 1e6:14.0f}" if name in row.peers else " " * 14 for name in session.options.peers
        )
        line = f"{title_of(row.case, row.form):30}{row.seconds * 1e6:9.0f}{speed}{row.launches:9}{row.waits:6}{peers}"
        session.say(line.rstrip())
