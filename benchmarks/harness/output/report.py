"""Puts results into words and Markdown tables."""

from collections.abc import Iterable, Sequence

from ..machine import Machine
from ..workload import RAIDO
from .results import Group, Record, Results, groups, whole_doors, worst_first


def _digits(number: float) -> str:
    return f"{number:.3g}" if number < 999.5 else f"{number:,.0f}"


def _scaled(number: float, units: Sequence[str]) -> str:
    """Each unit is a thousand of the one before."""
    steps = next((step for step in range(len(units)) if number < 999.5 * 1000**step), len(units) - 1)
    return f"{_digits(number / 1000**steps)} {units[steps]}"


def duration(seconds: float) -> str:
    return _scaled(seconds * 1e9, ["ns", "µs", "ms", "s"])


def size(count: float) -> str:
    return _scaled(count, ["B", "kB", "MB", "GB"])


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[cell.replace("|", r"\|") for cell in row] for row in [heads, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    # The last column may be long, and needs no padding.
    widths[-1] = len(heads[-1])
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _speed(record: Record) -> str:
    return "FAILED" if RAIDO in record["failed"] else _digits(record["speed"]) if record["speed"] else ""


def _limit(record: Record) -> str:
    limit = record["limit"]
    return f"{limit['share']:.0%} of {limit['name']}" if limit else ""


def _contenders(record: Record, names: Iterable[str]) -> str:
    """The fastest first."""
    timed = sorted((record["contenders"][name]["seconds"], name) for name in names)
    peaks = {name: size(figures["peak_bytes"]) for name, figures in record["contenders"].items()}
    return "; ".join(f"{name} {duration(seconds)}, {peaks[name]}" for seconds, name in timed)


def progress(record: Record) -> str:
    title = f"{record['door']}, {record['group']}: {record['row']}"
    lines = [f"{title:<64} {_speed(record):>6}  {_contenders(record, record['contenders'])}  {_limit(record)}".rstrip()]
    return "\n".join(lines + [f"  {name} fails: {why}" for name, why in record["failed"].items()])


def _rows(records: Iterable[Record]) -> str:
    def cells(record: Record) -> list[str]:
        own = record["contenders"].get(RAIDO)
        figures = [duration(own["seconds"]), size(own["peak_bytes"])] if own else ["", ""]
        peers = _contenders(record, record["contenders"].keys() - {RAIDO})
        return [record["door"], record["group"], record["row"], _speed(record), *figures, _limit(record), peers]

    return _table(["Door", "Group", "Row", "Speed", "Time", "Memory", "Limit", "Peers"], map(cells, records))


def _means(chosen: Iterable[Group]) -> str:
    def cells(group: Group) -> list[str]:
        each = ", ".join(f"{name} {_digits(mean)}" for name, mean in group.means_over_each_peer().items())
        return [group.door, group.name, str(len(group.speeds)), _digits(group.mean), _digits(min(group.speeds)), each]

    return _table(["Door", "Group", "Rows", "Mean speed", "Least", "Over each peer"], map(cells, chosen))


def describe_machine(machine: Machine) -> str:
    threads = f"{machine['threads']} thread{'s' * (machine['threads'] > 1)}"
    return f"{machine['processor']}, {threads}{', AVX2 alone' * machine['only_avx2']}"


def _machine(machine: Machine) -> str:
    levels, rates = machine["bandwidth"], {kind: _digits(rate / 1e9) for kind, rate in machine["arithmetic"].items()}
    bandwidth = _table(
        ["Working set", *(size(level["bytes"]) for level in levels)],
        [
            ["Reading, GB/s", *(_digits(level["read"] / 1e9) for level in levels)],
            ["`a = b + s * c`, GB/s", *(_digits(level["triad"] / 1e9) for level in levels)],
        ],
    )
    return (
        f"{describe_machine(machine)}. Its peak is {rates['f32']} GFLOP/s in `f32` and {rates['f64']} in `f64`, "
        f"and {rates['div32']} and {rates['div64']} billion divisions a second.\n\n{bandwidth}"
    )


def _notes(results: Results) -> str:
    records = results["rows"]
    notes = [f"The {door} door is absent: {why}." for door, why in results["absent_doors"].items()]
    absent = {(record["door"], name): why for record in records for name, why in record["absent"].items()}
    notes += [f"{name} is absent from the {door} door: {why}." for (door, name), why in absent.items()]
    for record in records:
        notes += [f"{name} fails {record['row']} ({record['door']}): {why}." for name, why in record["failed"].items()]
    right = sum(record["is_checked"] and RAIDO not in record["failed"] for record in records)
    notes.append(f"Raido's result has been checked, and is right, in {right} of {len(records)} rows.")
    return "\n".join(f"- {note}" for note in notes)


def markdown(results: Results, most_rows: int | None = None) -> str:
    records = results["rows"]
    sections = {
        "Machine": _machine(results["machine"]),
        "Rows, worst first": "Speed is the fastest peer's time over Raido's.\n\n"
        + _rows(worst_first(records)[:most_rows]),
        "Geometric means": _means([*groups(records), *whole_doors(records)]),
        "Notes": _notes(results),
    }
    return "\n".join(f"## {title}\n\n{text}\n" for title, text in sections.items())
