"""Derives rows that time the same work on one thread, on busy cores, without a C compiler, or from a cold start."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from .contender import Failure, Row, processors
from .workload import RAIDO

GROUPS = {"threads": "threads", "busy": "busy cores", "interpreted": "no C compiler", "cold": "start"}
#: Under these Raido is its own peer.
AGAINST_ITSELF = ("threads", "busy")


def with_conditions(row: Row) -> Iterator[Row]:
    yield row
    for condition in row.facts.also:
        if processors() > 1 or condition not in AGAINST_ITSELF:
            yield _under(row, condition)


def _under(row: Row, condition: str) -> Row:
    if condition in AGAINST_ITSELF:
        derived = replace(row, peers={"one thread": partial(row.raido, {"RAIDO_THREADS": "1"})})
    elif condition == "interpreted" and row.cold:
        # The first peer has no compiler either.
        first = dict(islice(row.peers.items(), 1))
        derived = replace(row, raido=lambda _: row.raido({"RAIDO_TIER": "interpret"}), peers=first)
    elif condition == "cold" and (cold := row.cold):
        # The kernels' rival is built from a file that holds all of them, so its start says nothing.
        peers = {name: partial(cold, name) for name in row.peers if row.door != "kernels"}
        derived = replace(row, raido=lambda _: cold(RAIDO), peers=peers, has_collector=False)
    else:
        raise Failure(f"the {row.door} door has no condition `{condition}`, which {row.title} asks for")
    return replace(derived, facts=replace(row.facts, group=GROUPS[condition]), condition=condition)
