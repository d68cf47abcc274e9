"""The versions of a category's template, and the days on which each gave the words."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta, tzinfo
from itertools import groupby

from django.db.models import Q

from audiences.models import Tenant
from messages_project.console.statistics.plots import Periods, span
from publications.models import TemplateVersion

# As percentages of a chart's width. Labels that are closer would overlap on a phone.
_LABEL_ROOM, _RIGHT_MARGIN = 12, 88
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Reign:
    """A version's whole days, or the day of a change to it, whose figures cannot be split between the versions."""

    version: TemplateVersion
    saved_on: date
    first: date
    last: date
    is_change: bool = False

    @property
    def days(self) -> str:
        return span(self.first, self.last)


@dataclass(frozen=True)
class Mark:
    x: str
    label: str
    is_near_the_end: bool


def _in_force(tenant: Tenant | None, category: str) -> list[TemplateVersion]:
    versions = TemplateVersion.objects.filter(Q(template__tenant=None) | Q(template__tenant=tenant))
    found = versions.filter(template__type=category).select_related("template").defer("definition")
    saves = list(found.order_by("saved_at", "number"))
    if not (own := [each for each in saves if each.template.tenant_id]):
        return saves
    # A tenant's own template hides the installation's. When it was removed is not stored.
    since, until = own[0].saved_at, saves[-1].saved_at if own[0].template.live else own[-1].saved_at
    return [each for each in saves if each.template.tenant_id or not since <= each.saved_at <= until]


def reigns(tenant: Tenant | None, category: str, first: date, last: date, zone: tzinfo) -> list[Reign]:
    """Within these days, oldest first. With no tenant, those of the installation's template."""
    saves = _in_force(tenant, category)
    by_day = {each.saved_at.astimezone(zone).date(): each for each in saves}
    ends = [day - _DAY for day in list(by_day)[1:]] + [last]
    found = []
    for (day, version), end in zip(by_day.items(), ends, strict=False):
        is_change = version is not saves[0]
        if is_change and first <= day <= last:
            found.append(Reign(version, day, day, day, is_change=True))
        if (since := max(day + _DAY if is_change else day, first)) <= (until := min(end, last)):
            found.append(Reign(version, day, since, until))
    return found


def marks(within: list[Reign], periods: Periods) -> Iterator[Mark]:
    """Newest first, since the newer of two close versions keeps its label."""
    saved_here = [each for each in reversed(within) if each.saved_on == each.first]
    taken = float("inf")
    for number, reigning in groupby(saved_here, lambda each: periods.number(each.first)):
        x, label = number * periods.width, f"v{next(reigning).version.number}"
        has_room = taken - x >= _LABEL_ROOM
        yield Mark(f"{x:.2f}", label if has_room else "", x > _RIGHT_MARGIN)
        if has_room:
            taken = x - _LABEL_ROOM if x > _RIGHT_MARGIN else x
