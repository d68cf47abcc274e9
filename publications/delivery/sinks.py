"""How fanout reaches the apps above it. `settings.SINKS` lists them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import NamedTuple, Protocol

from django.conf import settings
from django.utils.module_loading import import_string

from audiences.routing.channels import CHANNELS, PAUSED, DigestMode
from audiences.routing.cohorts import Cohort
from audiences.routing.rules import NO_WAIT, Wait
from publications.models import Delivery


class Share(NamedTuple):
    """People of one cohort who take one publication on one channel."""

    publication_id: int
    channel: str
    mode: DigestMode
    cohort: Cohort
    people: Sequence[int]
    is_urgent: bool = False
    wait: Wait = NO_WAIT

    @property
    def is_inbox_item(self) -> bool:
        return self.mode == "instant" and CHANNELS[self.channel].instant_is_item

    def pause_at(self, now: datetime) -> datetime | None:
        """The end of the pause that would hold it, if it were added now."""
        return self.wait.pause_at(now, due=now + self.wait.delay)

    def mode_at(self, now: datetime) -> DigestMode:
        return PAUSED if self.pause_at(now) else self.mode


@dataclass(frozen=True)
class Withdrawal:
    publication_id: int
    outcome: str  # retracted or expired
    people: Sequence[int]


@dataclass(frozen=True)
class Holders:
    """People to whom a publication has been delivered."""

    publication_id: int
    people: Sequence[int]


class Counted(NamedTuple):
    publication_id: int
    channel: str
    outcome: str
    people: int


def as_pairs(parts: Iterable[Share | Withdrawal | Holders]) -> dict[str, list[int]]:
    """Two parallel arrays, for `unnest`."""
    pairs: dict[str, list[int]] = {"publications": [], "people": []}
    for part in parts:
        pairs["publications"] += [part.publication_id] * len(part.people)
        pairs["people"] += part.people
    return pairs


class Sink(Protocol):
    """All but `outcomes` are called once per transaction, which holds the people's locks."""

    def deliver(self, shares: Sequence[Share], *, now: datetime) -> None: ...

    def withdraw(self, withdrawals: Sequence[Withdrawal], *, now: datetime) -> None: ...

    def correct(self, holders: Sequence[Holders], correction_id: int, *, now: datetime) -> Mapping[str, int]:
        """Returns, by channel, how many of them were sent an earlier text."""

    def resolve(self, holders: Sequence[Holders], *, now: datetime) -> None:
        """Also called when a resolution's title is corrected or retracted."""

    def outcomes(self, deliveries: Mapping[int, Delivery]) -> Iterable[Counted]:
        """Takes them by id, and counts in one statement."""


@cache
def sinks() -> list[Sink]:
    return [import_string(path)() for path in settings.SINKS]
