"""Draws the results as SVG: a line for each group, with a dot for each row and a bar to their geometric mean."""

import math
from collections.abc import Iterator
from xml.sax.saxutils import escape

from ..conditions import AGAINST_ITSELF
from .report import describe_machine
from .results import Group, Results, groups

TITLES = {
    "command": "Futhark programs",
    "rust": "Arrays in Rust",
    "carray": "CArray in Ruby",
    "numo": "Numo in Ruby",
    "kernels": "Ruby kernels",
    "python": "Python",
}
WIDTH, MARGIN, TOP, LINE, HEADING = 860, 20, 96, 17, 27
#: The axis, from its left edge to its right.
LEFT, RIGHT, SLOWEST, FASTEST = 170, 780, 1 / 4, 64
INK, FAINT, RULE, BAND = "#1f2328", "#59636e", "#e1e5ea", "#f1f3f6"
DOT, BAR, LOSS_DOT, LOSS_BAR = "#0b4f9e", "#a9cdf5", "#c8362b", "#f3b8b2"


def _x(speed: float) -> float:
    """A speed beyond the axis lies on its end."""
    share = math.log(speed / SLOWEST) / math.log(FASTEST / SLOWEST)
    return round(LEFT + min(max(share, 0), 1) * (RIGHT - LEFT), 1)


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(text)}</text>'


def _axis(bottom: float) -> Iterator[str]:
    for power in range(round(math.log2(SLOWEST)), round(math.log2(FASTEST)) + 1):
        speed = 2.0**power
        x, colour = _x(speed), FAINT if power == 0 else RULE
        label = f"{'≤ ' * (speed == SLOWEST)}{'≥ ' * (speed == FASTEST)}{speed:g}\N{MULTIPLICATION SIGN}"
        yield f'<path d="M{x} {TOP - 6}V{bottom}" stroke="{colour}"/>'
        yield from (_text(x, y, label, f'text-anchor="middle" fill="{FAINT}"') for y in (TOP - 12, bottom + 15))
    yield _text(WIDTH - MARGIN, TOP - 12, "mean", f'text-anchor="end" fill="{FAINT}"')


def _heading(door: str, own: list[Group], y: float) -> Iterator[str]:
    peers = sorted({name for group in own for name in group.means_over_each_peer()}, key=str.lower)
    yield f'<rect x="{MARGIN - 6}" y="{y - 14}" width="{WIDTH - 2 * MARGIN + 12}" height="20" fill="{BAND}"/>'
    yield _text(MARGIN, y, TITLES[door], 'font-weight="bold"')
    yield _text(LEFT, y, f"against {', '.join(peers)}", f'fill="{FAINT}"')


def _line(group: Group, y: float) -> Iterator[str]:
    yield _text(MARGIN + 8, y + 4, group.name)
    colour = BAR if group.mean >= 1 else LOSS_BAR
    yield f'<path d="M{_x(1)} {y}H{_x(group.mean)}" stroke="{colour}" stroke-width="11"/>'
    for speed in group.speeds:
        yield f'<circle cx="{_x(speed)}" cy="{y}" r="2.4" fill="{DOT if speed >= 1 else LOSS_DOT}" opacity=".7"/>'
    mean = f"{group.mean:.{(group.mean < 1) + (group.mean < 10)}f}\N{MULTIPLICATION SIGN}"
    yield _text(WIDTH - MARGIN, y + 4, mean, 'text-anchor="end" font-weight="bold"')


def svg(results: Results) -> str:
    shown = groups(record for record in results["rows"] if record["condition"] not in AGAINST_ITSELF)
    body: list[str] = []
    y = TOP - LINE
    for door in dict.fromkeys(group.door for group in shown):
        own = [group for group in shown if group.door == door]
        body += _heading(door, own, y := y + HEADING)
        for group in own:
            body += _line(group, y := y + LINE)
    bottom, height = y + 12, y + 40
    title = "Raido's speed over the fastest peer of each row"
    key = f"A dot is a row, and a bar ends at the geometric mean. {describe_machine(results['machine'])}."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"',
        f' font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}" role="img">',
        f"<title>{title}</title>",
        '<rect width="100%" height="100%" rx="6" fill="white"/>',
        _text(MARGIN, 32, title, 'font-size="18" font-weight="bold"'),
        _text(MARGIN, 53, key, f'fill="{FAINT}"'),
        *_axis(bottom),
        *body,
        "</svg>\n",
    ]
    return "\n".join(parts)
