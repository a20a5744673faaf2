"""The command line of `cargo xtask bench`, and which rows it chooses."""

import argparse
import math
import re
from pathlib import Path

from .contender import Row, processors
from .timing import BRIEF, CAREFUL, USUAL

DOORS = ("command", "rust", "carray", "numo", "kernels", "python")


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"`{text}` is no regular expression: {error}") from None


def _magnitude(cells: float) -> int:
    return round(math.log10(cells))


def _size(text: str) -> int:
    try:
        return _magnitude(float(text))
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"`{text}` is no number of cells") from None


def _path(text: str) -> Path:
    if not (path := Path(text).resolve()).exists():
        raise argparse.ArgumentTypeError(f"there is no {text}")
    return path


def _paths(text: str) -> list[Path]:
    return [_path(folder) for folder in text.split(":")]


def parse() -> argparse.Namespace:
    about = "Times Raido through each door, beside the peers that are installed. See docs/benchmarking.md."
    parser = argparse.ArgumentParser("cargo xtask bench", description=about, allow_abbrev=False)

    add = parser.add_argument_group("which rows").add_argument
    add("--doors", nargs="+", choices=DOORS, default=DOORS, metavar="DOOR", help=", ".join(DOORS))
    add("--groups", nargs="+", metavar="GROUP")
    add("--rows", nargs="+", type=_pattern, metavar="PATTERN", help="regular expressions, found in a row's title")
    add("--sizes", nargs="+", type=_size, metavar="CELLS", help="to the nearest power of ten, as in 10 1e6")
    add("--table", type=_path, help="a table of Futhark programs, to time in place of the project's own")
    add("--root", type=_path, metavar="FOLDER", help="where its programs lie (the table's folder)")
    add("--list", action="store_true", help="list the chosen rows, and time nothing")

    add = parser.add_argument_group("how").add_argument
    add("--careful", dest="care", action="store_const", const=CAREFUL, default=USUAL, help="more turns, and slow rows")
    add("--brief", dest="care", action="store_const", const=BRIEF, help="one short turn, to check results")
    add("--threads", type=int, choices=range(1, processors() + 1), metavar="N", help="use only so many processors")
    add("--avx2", action="store_true", help="keep Raido and its peers from AVX-512")
    add("--cpu-time", action="store_true", help="count processor time, for rough ratios on a machine that is in use")

    add = parser.add_argument_group("where").add_argument
    add("--built", type=_paths, metavar="FOLDER:...", help="use the builds in these folders, and build nothing")
    add("--ruby-rivals", type=_paths, default=[], metavar="FOLDER:...", help="the load path of Numo and CArray")
    add("--out", type=Path, metavar="FOLDER", help="for results.json, results.md and chart.svg (target/bench)")
    add("--redraw", nargs="+", type=_path, metavar="JSON", help="merge earlier results, and time nothing")
    add("--target", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def is_chosen(row: Row, options: argparse.Namespace) -> bool:
    facts = row.facts
    return (
        (not facts.slow or options.care is CAREFUL or bool(options.sizes))
        and (not options.groups or facts.group in options.groups)
        and (not options.rows or any(pattern.search(row.title) for pattern in options.rows))
        and (not options.sizes or (facts.cells is not None and _magnitude(facts.cells) in options.sizes))
    )
