"""The geometry of the statistics' charts, which a template draws as SVG. Every place is a percentage."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from django.utils.dateformat import format as format_date

from messages_project.console.statistics.rates import Rate

MOST_DAYS, MOST_DAYS_IN_WEEKS = 92, 731
# So that one mail beside ten thousand items can still be seen.
LEAST_HEIGHT = 0.8


class Periods:
    """A range of days, in few enough days, weeks or months to be told apart on a phone."""

    def __init__(self, first: date, last: date) -> None:
        days = [first + timedelta(days=number) for number in range((last - first).days + 1)]
        if len(days) <= MOST_DAYS:
            self.unit, self.starts = "day", days
        elif len(days) <= MOST_DAYS_IN_WEEKS:
            self.unit, self.starts = "week", [day for day in days if day == first or day.weekday() == 0]
        else:
            self.unit, self.starts = "month", [day for day in days if day == first or day.day == 1]
        ends = [start - timedelta(days=1) for start in self.starts[1:]] + [last]
        self.names = [span(start, end) for start, end in zip(self.starts, ends, strict=True)]
        self.width = 100 / len(self.starts)
        middle = days[len(days) // 2 : -1][:1]
        self.axis = [
            format_date(day, "j M" if self.unit == "day" else "j M Y") for day in sorted({first, *middle, last})
        ]

    def number(self, day: date) -> int:
        return bisect_right(self.starts, day) - 1


def span(first: date, last: date) -> str:
    if first == last:
        return format_date(first, "D j M Y")
    return f"{format_date(first, 'j M' if first.year == last.year else 'j M Y')} – {format_date(last, 'j M Y')}"


@dataclass(frozen=True)
class Series:
    name: str  # Its class in the style sheet.
    label: str
    total: int | Rate
    values: Sequence[int] | Sequence[Rate]  # One for each period.

    @property
    def heights(self) -> list[float | None]:
        return [each.value if isinstance(each, Rate) else each for each in self.values]


class Shape(NamedTuple):
    name: str
    kind: str
    path: str


def _round_up(peak: float) -> float:
    """To a number that reads well on a scale, as its half does."""
    size = 10.0 ** math.floor(math.log10(peak))
    return next(step * size for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if step * size >= peak * (1 - 1e-9))


def _said(value: int | Rate) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value} ({value.fraction})" if value.whole else str(value)


@dataclass(frozen=True)
class Plot:
    title: str
    periods: Periods
    series: Sequence[Series]
    about: str  # What it counts, or why it is empty.

    @property
    def slots(self) -> list[tuple[str, str, str]]:
        """Each period's left edge, width and tooltip."""
        width = self.periods.width
        return [
            (
                f"{number * width:.2f}",
                f"{width:.2f}",
                "\n".join([name, *(f"{each.label}: {_said(each.values[number])}" for each in self.series)]),
            )
            for number, name in enumerate(self.periods.names)
        ]


class Bars(Plot):
    """Counts, stacked."""

    @property
    def top(self) -> int:
        stacks = zip(*(each.heights for each in self.series), strict=True)
        return 2 * math.ceil(round(_round_up(max(sum(filter(None, stack)) for stack in stacks))) / 2)

    @property
    def scale(self) -> list[str]:
        unit, suffix = next(each for each in ((10**6, "M"), (1000, "k"), (1, "")) if self.top >= 2 * each[0])
        return [f"{self.top / unit:g}{suffix}", f"{self.top / unit / 2:g}{suffix}", "0"]

    @property
    def shapes(self) -> Iterator[Shape]:
        top, slot, floors = self.top, self.periods.width, [100.0] * len(self.periods.starts)
        width = min(slot * 0.72, 8)
        for each in self.series:
            path = ""
            for number, value in enumerate(each.heights):
                if value:
                    height, left = max(100 * value / top, LEAST_HEIGHT), (number + 0.5) * slot - width / 2
                    path += f"M{left:.2f} {floors[number]:.2f}v-{height:.2f}h{width:.2f}v{height:.2f}z"
                    floors[number] -= height
            yield Shape(each.name, "bars", path)


class Lines(Plot):
    """Rates. If a line passes over a period that has none, dots show which have one."""

    @property
    def top(self) -> float:
        return _round_up(max(0.01, *(value or 0 for each in self.series for value in each.heights)))

    @property
    def scale(self) -> list[str]:
        return [f"{100 * self.top:g}%", f"{50 * self.top:g}%", "0"]

    @property
    def shapes(self) -> Iterator[Shape]:
        top, slot = self.top, self.periods.width
        for each in self.series:
            points = [
                f"{(number + 0.5) * slot:.2f} {100 - 100 * value / top:.2f}"
                for number, value in enumerate(each.heights)
                if value is not None
            ]
            yield Shape(each.name, "line", "M" + "L".join(points) if points else "")
            if len(points) < max(len(each.values), 2):
                # A line of no length is a dot that stays round when the chart is stretched.
                yield Shape(each.name, "dots", "".join(f"M{point}h0" for point in points))
