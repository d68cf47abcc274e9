"""Draws the chart of docs/reference/performance.md from that page's tables: `python -m benchmarks.chart`."""

import math
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
PAGE, PICTURE = DOCS / "reference/performance.md", DOCS / "images/performance.svg"

TITLE = "Each rate as a multiple of what it is compared with. Right is faster."
WIDTH, TOP, ROW_HEIGHT = 900, 52, 34
LEVEL_X, PIXELS_A_DOUBLING = 610, 42
GRID = (0.25, 0.5, 1, 2, 4, 8, 16, 32)
INK, BAR = "#1a1f2b", "#3b6fc4"
# Only rates, so that more is faster in every bar.
_COMPARED_RATE = re.compile(r"(?m)^\| ([^|]+) \| ([^|]+/s) \| ([^|]+) \| ([\d.,]+)")


def x_of(ratio: float) -> float:
    return LEVEL_X + PIXELS_A_DOUBLING * math.log2(ratio)


def bar(top: int, work: str, rate: str, against: str, ratio: str) -> Iterator[str]:
    left, right = sorted((LEVEL_X, x_of(float(ratio.replace(",", "")))))
    note = f"{rate}, compared with {against}"
    yield f'<text x="12" y="{top + 13}">{escape(work)}</text>'
    yield f'<text x="12" y="{top + 26}" font-size="10" fill="#5b6474">{escape(note)}</text>'
    yield f'<rect x="{left:.0f}" y="{top + 8}" width="{max(right - left, 2):.0f}" height="14" fill="{BAR}"/>'
    yield f'<text x="{right + 6:.0f}" y="{top + 19}">{ratio}×</text>'


def draw(page: str) -> str:
    rows = _COMPARED_RATE.findall(page)
    height = TOP + ROW_HEIGHT * len(rows) + 10
    shapes = [
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="12" y="22" font-size="15" font-weight="bold">{TITLE}</text>',
    ]
    for ratio in GRID:
        x, colour = x_of(ratio), INK if ratio == 1 else "#e3e6ec"
        shapes.append(f'<path d="M{x:.0f} {TOP}V{height}" stroke="{colour}"/>')
        shapes.append(f'<text x="{x:.0f}" y="{TOP - 6}" text-anchor="middle">{ratio}×</text>')
    for number, row in enumerate(rows):
        shapes += bar(TOP + ROW_HEIGHT * number, *row)
    style = f'font-family="system-ui,sans-serif" font-size="12" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" {style}>'
    return "\n".join([opening, *shapes, "</svg>\n"])


if __name__ == "__main__":
    PICTURE.write_text(draw(PAGE.read_text()))
