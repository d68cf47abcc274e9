"""Turns counts into rates. Each is a share of only those messages of which it can be known."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from audiences.routing.channels import CHANNELS, INBOX
from messages_project.core.admin.display import EMPTY
from messages_project.explain.statistics.queries import Selection, Total, totals
from messages_project.explain.statistics.tracking import tracked

RATES = ("ignored", "unsubscribed", "read", "opened", "clicked", "failed", "bounced")
# A rate out of fewer messages ranks below all others.
FEWEST_RANKED = 20
_Z = 1.96


class Rate(NamedTuple):
    part: int = 0
    whole: int = 0

    @property
    def value(self) -> float | None:
        return self.part / self.whole if self.whole else None

    @property
    def fraction(self) -> str:
        return f"{self.part:,} of {self.whole:,}"

    @property
    def is_thin(self) -> bool:
        return self.whole < FEWEST_RANKED

    @property
    def at_least(self) -> float:
        """The lower end of Wilson's 95% interval, by which 30 of 1,000 is surer than 1 of 25."""
        if not self.part:
            return 0
        spread = _Z * math.sqrt(self.part * (self.whole - self.part) / self.whole + _Z**2 / 4)
        return (self.part + _Z**2 / 2 - spread) / (self.whole + _Z**2)

    def __str__(self) -> str:
        if self.value is None:
            return EMPTY
        # Rounding must not turn a few into none, or nearly all into all.
        if 0 < self.value < 0.001:
            return "<0.1%"
        return ">99.9%" if 0.999 < self.value < 1 else f"{self.value:.1%}".replace(".0%", "%")


@dataclass
class Figures:
    sent: int = 0
    skipped: int = 0
    rates: dict[str, Rate] = field(default_factory=lambda: dict.fromkeys(RATES, Rate()))

    def add(self, total: Total, rates: dict[str, Rate]) -> None:
        self.sent += total.sent
        self.skipped += total.skipped
        for name, (part, whole) in rates.items():
            self.rates[name] = Rate(self.rates[name].part + min(part, whole), self.rates[name].whole + whole)


class Report:
    """A selection's figures, which can be summed by day or by category, and either by channel too."""

    def __init__(self, selection: Selection) -> None:
        found, self._tracked = totals(selection, ("day", "channel"), ("category", "channel")), tracked(selection)
        # What can be known is judged by all categories, so that one has the same rates in the ranking and by itself.
        of_all = totals(replace(selection, category=""), ("category", "channel")) if selection.category else found
        self.category_names = sorted({total.category for total in of_all if total.category})
        # No setting says whether a provider reports opens, but its reports show it.
        self._reporting_opens = {total.channel for total in of_all if total.opened}
        # It nearly never does, and would only halve the rate of a mail server that is down.
        self._inbox_fails = any(total.failed for total in of_all if total.channel == INBOX.name)
        rated = [(total, self._rates(total)) for total in found]
        self._days = [each for each in rated if each[0].day]
        self._categories = [each for each in rated if each[0].category]

    def _rates(self, total: Total) -> dict[str, Rate]:
        sent, ended = total.sent, total.sent + total.failed
        rates = {"failed": Rate(total.failed, ended)} if total.channel != INBOX.name or self._inbox_fails else {}
        if total.channel == INBOX.name:
            rates |= {"read": Rate(total.read, sent), "clicked": Rate(total.clicked, sent)}
        else:
            followed, clicked = self._tracked.get((total.day, total.category, total.channel), (0, 0))
            rates |= {"bounced": Rate(total.bounced, ended), "clicked": Rate(clicked, followed)}
        if total.channel in self._reporting_opens:
            rates["opened"] = Rate(total.opened, sent)
        if rates.keys() & {"read", "opened"}:
            rates["ignored"] = Rate(sent - max(total.read, total.opened, total.clicked), sent)
        if CHANNELS[total.channel].obeys_unsubscribe:
            rates["unsubscribed"] = Rate(total.unsubscribed, sent)
        return rates

    def days_by(self, key: Callable[[Total], Any]) -> dict[Any, Figures]:
        return _summed(self._days, key)

    def categories_by(self, key: Callable[[Total], Any]) -> dict[Any, Figures]:
        return _summed(self._categories, key)


def _summed(rated: Iterable[tuple[Total, dict[str, Rate]]], key: Callable[[Total], Any]) -> dict[Any, Figures]:
    sums: dict[Any, Figures] = defaultdict(Figures)
    for total, rates in rated:
        sums[key(total)].add(total, rates)
    return dict(sums)


class Ranked(NamedTuple):
    category: str
    figures: Figures
    reason: str  # The rate that gave it its place, if one did.


def _by(categories: dict[str, Figures], column: str) -> list[Ranked]:
    rates = {name: figures.rates.get(column, Rate()) for name, figures in categories.items()}

    def rank(name: str) -> tuple[Any, ...]:
        return not rates[name].whole, rates[name].is_thin, -rates[name].at_least, -categories[name].sent, name

    return [
        Ranked(name, categories[name], column if rates[name].part and not rates[name].is_thin else "")
        for name in sorted(categories, key=rank)
    ]


def ranked(categories: dict[str, Figures], column: str) -> list[Ranked]:
    """Highest first, by `sent` or a rate. With neither, ignoring and leaving take turns, since their scales differ."""
    if column:
        return _by(categories, column)
    ignored, left = _by(categories, "ignored"), _by(categories, "unsubscribed")
    places: dict[str, Ranked] = {}
    for each in [*(each for pair in zip(ignored, left, strict=True) for each in pair if each.reason), *ignored]:
        places.setdefault(each.category, each)
    return list(places.values())
