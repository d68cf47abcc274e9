"""What has yet to reach a person, and when it will."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, QuerySet

from audiences.routing.channels import PAUSED, DigestMode
from audiences.routing.cohorts import Cohort
from digests.buffering.buffers import next_periods
from digests.cutoffs import first_open_moment
from digests.models import Digest, Entry
from digests.profiles import profile_for
from digests.states import State
from messages_project.core.database.sql import Prepared, fetch
from publications.delivery.sinks import Share

_SPILLED = Prepared("SELECT digest_id FROM digests_spill WHERE digest_id = ANY(%(digests)s::bigint[])")


class Overflow(NamedTuple):
    """What a full daily digest has left to the weekly one."""

    total: int
    send_at: datetime


def _due(digest: Digest) -> datetime:
    return max(digest.due_at or digest.cutoff, digest.cutoff)


def leaves_at(digest: Digest, cohort: Cohort) -> datetime:
    """When it left, or is next due to. Quiet hours are counted in."""
    if digest.finished_at:
        return digest.finished_at
    respects_quiet = profile_for(cohort.tenant.digests, digest.mode).quiet_hours_respect
    quiet = cohort.preferences.quiet_hours if respects_quiet else None
    return first_open_moment(_due(digest), quiet, cohort.zone)


def first_chance(digest: Digest, cohort: Cohort, *, is_urgent: bool) -> datetime:
    """When an entry can next leave in this digest. What is urgent passes quiet hours."""
    return _due(digest) if is_urgent else leaves_at(digest, cohort)


def digest_for(share: Share, mode: DigestMode, at: datetime) -> Digest:
    """The one that one person's share would join then. It is not stored, unless it is open already."""
    if mode == "instant":
        return Digest(channel=share.channel, mode=mode, cutoff=at + share.wait.delay)
    [person] = share.people
    buffers = Digest.objects.filter(person=person, channel=share.channel, mode=mode, state=State.BUFFERING)
    if buffer := buffers.filter(cutoff__gt=at).first():
        return buffer
    period = next_periods({person: share.cohort}, share.channel, mode, at)[person]
    return Digest(channel=share.channel, mode=mode, cutoff=period.cutoff)


def would_leave(share: Share, at: datetime, *, is_closed_at_once: bool = False) -> datetime:
    """When one person's share would leave, if it were added then. A catch-up is never closed early."""
    mode = share.mode_at(at)
    digest = Digest(mode=mode, cutoff=at) if is_closed_at_once and mode != PAUSED else digest_for(share, mode, at)
    return first_chance(digest, share.cohort, is_urgent=share.is_urgent)


def standing_entries() -> QuerySet[Entry]:
    return Entry.objects.filter(outcome=Entry.Outcome.INCLUDED, publication__delivery__withdrawn_at=None)


def waiting_for(person_id: int) -> QuerySet[Digest]:
    """Their unfinished digests that hold something. An instant message is not one that a reader would call a digest."""
    holds_something = Exists(standing_entries().filter(digest=OuterRef("pk")))
    return Digest.objects.filter(holds_something, person=person_id, finished_at=None).exclude(mode="instant")


def _successors(digest: Digest) -> QuerySet[Entry]:
    """The second filter lets the search use one_last_entry."""
    return (
        standing_entries().filter(person=digest.person_id, channel=digest.channel).exclude(outcome__in=Entry.SUCCEEDED)
    )


def spilled_from(digest: Digest) -> QuerySet[Entry]:
    """Its spilled entries, less those that have ended since, and so will not come."""
    goes_on = Exists(_successors(digest).filter(publication=OuterRef("publication")))
    return digest.entries.filter(goes_on, outcome=Entry.Outcome.SPILLED)


def note_spills(digests: Iterable[Digest]) -> None:
    """One statement, after which `overflow_of` takes none for those of them that have not spilled."""
    if daily := {digest.pk: digest for digest in digests if digest.mode == "daily"}:
        spilled = {pk for (pk,) in fetch(_SPILLED, digests=list(daily))}
        for pk, digest in daily.items():
            vars(digest)["has_spilled"] = pk in spilled


def _has_spilled(digest: Digest) -> bool:
    noted: bool | None = vars(digest).get("has_spilled")
    return bool(digest.spills.all()) if noted is None else noted


def where_spilled(digest: Digest) -> dict[Digest, int]:
    """How many of those each digest has now, since a pause or a carry-over takes them out of the weekly one."""
    if digest.mode != "daily" or not _has_spilled(digest):
        return {}
    spilled = digest.entries.filter(outcome=Entry.Outcome.SPILLED).values("publication")
    totals = dict(_successors(digest).filter(publication__in=spilled).values_list("digest").annotate(total=Count("*")))
    return {place: totals[place.pk] for place in Digest.objects.filter(pk__in=totals).order_by("pk")}


def overflow_of(digest: Digest, cohort: Cohort) -> Overflow | None:
    for place, total in where_spilled(digest).items():
        if place.mode == "weekly":
            return Overflow(total, leaves_at(place, cohort))
    return None
