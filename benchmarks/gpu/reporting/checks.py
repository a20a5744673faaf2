"""Checks a device's results against the CPU's, and the code of its kernels."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from .cases import CUDNN, SMALL_GROUPS, USUAL, Case, Form, title_of
from .session import Session, first_lines


def check(session: Session, case: Case, form: Form) -> bool:
    sides = [37, 131] if form is SMALL_GROUPS else [256] if session.options.quick else [37, 1024, 1531]
    words = ["check", case.name, *sides]
    dump = {"RAIDO_GPU_DUMP": str(session.kernels_of(case, form))}
    outcome = session.run(session.words(*words), form.environment | dump)
    if outcome.status == 0:
        if (
            session.is_cuda
            and (form is CUDNN or (form is USUAL and case.family == "product"))
            and not json.loads(outcome.output)["library_calls"]
        ):
            session.find("UNTESTED", title_of(case, form), "NVIDIA's library was not found, or did not take it")
        return True
    lines = [outcome.complaint()]
    if outcome.status is not None:
        lines += [f"launched: {line}" for line in session.trace(words, form)[-4:]]
        lines += _sanitise(session, words, form)
    lines += [f"kernels: {session.kernels_of(case, form).name}/ in kernels.tar.gz", f"repeat: {outcome.command}"]
    session.find("WRONG", title_of(case, form), "\n".join(lines))
    return False


def _sanitise(session: Session, words: Sequence[object], form: Form) -> list[str]:
    """What NVIDIA's checkers say of the first few failures."""
    if not session.is_cuda or len(session.findings) > 2 or shutil.which("compute-sanitizer") is None:
        return []
    for tool in ["memcheck", "racecheck"]:
        checker = ["compute-sanitizer", "--tool", tool, "--print-limit", "1", "--error-exitcode", "99"]
        outcome = session.run([*checker, *session.words(*words)], form.environment, 20)
        lines = [line.strip("= ") for line in outcome.output.splitlines() if line.startswith("=====")]
        if lines and " 0 errors" not in lines[-1] and "(0 errors" not in lines[-1]:
            return [f"{tool}: {line}" for line in lines[1:5]]
    return ["memcheck and racecheck find nothing"]


def inspect(session: Session, case: Case, form: Form, capability: int) -> None:
    folder, title = session.kernels_of(case, form), title_of(case, form)
    # The driver's copy and cuBLAS have no kernels of ours.
    if (
        not folder.exists()
        or (kernels := session.ask("CODE", title, ["inspect", folder, *sorted({75, capability})], {})) is None
    ):
        return
    for kernel in (kernel for kernel in kernels if kernel["spilled_bytes"]):
        where = f"{folder.name}/{Path(kernel['file']).name} ({kernel['strategy']}) on sm_{kernel['capability']}"
        session.find(
            "CODE", title, f"{where} spills {kernel['spilled_bytes']} bytes at {kernel['registers']} registers"
        )
    if case.is_wide and not any(kernel["has_wide_loads"] for kernel in kernels):
        session.find("CODE", title, f"no kernel in {folder.name}/ loads 16 bytes at a time")


def test_programs(session: Session, form: Form) -> None:
    backend = session.options.device.partition(":")
    words = ["./raido", "test", "tests", f"--backend={backend[0]}", "--concurrency=4", "--timeout=60"]
    outcome = session.run(
        [*words, f"--pass-option=--device=#{backend[2] or 0}"], form.environment, session.options.seconds
    )
    title = f"the language's tests ({form.name or 'as usual'})"
    for failure in outcome.output.split("FAILED ")[1:]:
        session.find("WRONG", title, f"{first_lines(failure, 5)}\nrepeat: {outcome.command}")
    if outcome.status is None:
        session.find("UNTESTED", title, "the time ran out before their end")
    elif outcome.status != 0 and "FAILED " not in outcome.output:
        session.find("WRONG", title, outcome.complaint())
