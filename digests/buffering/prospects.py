"""What would become of a digest's entries if they were sent now. Operators' actions and the trace both ask here."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import cast

from django.db.models import Q

from audiences.routing.channels import PAUSED, DigestMode
from audiences.routing.cohorts import Cohort, cohorts_of
from audiences.routing.rules import Wait
from digests.buffering.duplicates import SUPERSEDING, duplicates_among
from digests.buffering.entries import Outcome, Verdict, WaitingEntry, entries_by_digest
from digests.buffering.upcoming import would_leave
from digests.models import Digest, Entry
from digests.profiles import Profile, profile_for
from digests.schemas import LeftOut
from publications.delivery.sinks import Share

CAN_BE_SENT_AGAIN = (*Entry.IN_PLAY, Outcome.QUARANTINED, Outcome.BOUNCED)
GOES, WAITS, EXPIRES_FIRST = Verdict(Outcome.INCLUDED), Verdict(PAUSED), Verdict("expires_first")
# Nothing lifts these.
FINAL = (Outcome.RETRACTED, Outcome.EXPIRED, Outcome.RESOLVED)
# For a query of entries: those whose publication has met none of them.
STANDING = Q(
    publication__delivery__withdrawn_at=None,
    publication__amended__resolution=None,
    publication__parent__amended__resolution=None,
    publication__pruned_at=None,
)
OBSTACLES: dict[str, str] = {
    Outcome.RETRACTED: "The event was retracted.",
    Outcome.EXPIRED: "The event has expired.",
    Outcome.RESOLVED: "The event was resolved.",
    Outcome.INELIGIBLE: "The person is deactivated.",
    Outcome.OFF: "The category is switched off for the person on this channel.",
    Outcome.NO_ADDRESS: "The person has no address on this channel.",
    Outcome.SUPPRESSED: "The address is suppressed. Correct it, or lift its suppression.",
    Outcome.MUTED: "The person has muted the subject.",
    PAUSED: "The person has paused their notifications.",
    EXPIRES_FIRST.outcome: "The event expires before the person's next digest can leave.",
}

Prospects = Mapping[WaitingEntry, Verdict]


def _leading(entries: Sequence[WaitingEntry], profile: Profile) -> list[WaitingEntry]:
    """A superseded entry shares the fate of the newest."""
    for *older, newest in duplicates_among(entries, profile):
        newest.folded = [entry for entry in older if entry.outcome in CAN_BE_SENT_AGAIN]
    folded = {duplicate for entry in entries for duplicate in entry.folded}
    return [entry for entry in entries if entry.outcome in CAN_BE_SENT_AGAIN and entry not in folded]


def _prospect(entry: WaitingEntry, cohort: Cohort, now: datetime) -> Verdict:
    return entry.ending(cohort, now) or (WAITS if entry.route_for(cohort).wait.pause_at(now) else GOES)


def prospects_in(digests: Collection[Digest], now: datetime) -> Prospects:
    """Of each entry that has not ended: `GOES`, `WAITS`, or what would end it. Its duplicates are in its `folded`."""
    by_digest = entries_by_digest([digest.pk for digest in digests], SUPERSEDING)
    cohorts = cohorts_of({digest.person_id for digest in digests})
    prospects: dict[WaitingEntry, Verdict] = {}
    for digest in digests:
        if cohort := cohorts.get(digest.person_id):  # They may just have been erased.
            leading = _leading(by_digest[digest.pk], profile_for(cohort.tenant.digests, digest.mode))
            prospects |= {entry: _prospect(entry, cohort, now) for entry in leading}
    return prospects


def if_moved(prospects: Prospects, *, sends_now: bool, now: datetime) -> Prospects:
    """The same, with `EXPIRES_FIRST` for those that would not last until the digest that they joined could leave."""
    expiring = {e: e.expires_at for e, verdict in prospects.items() if e.expires_at and verdict in (GOES, WAITS)}
    if not expiring:
        return prospects
    modes, cohorts = modes_of(expiring), cohorts_of({entry.person_id for entry in expiring})

    def leaves(entry: WaitingEntry, cohort: Cohort) -> datetime:
        wait = Wait(paused_until=entry.route_for(cohort).wait.paused_until)
        mode, people = modes[entry.digest_id], [entry.person_id]
        share = Share(entry.publication_id, entry.channel, mode, cohort, people, entry.is_urgent(cohort), wait)
        return would_leave(share, now, is_closed_at_once=sends_now)

    late = (entry for entry, expiry in expiring.items() if expiry <= leaves(entry, cohorts[entry.person_id]))
    return {**prospects, **dict.fromkeys(late, EXPIRES_FIRST)}


def modes_of(entries: Iterable[WaitingEntry]) -> dict[int, DigestMode]:
    """By the ids of their digests."""
    rows = Digest.objects.filter(pk__in={entry.digest_id for entry in entries}).values_list("pk", "mode")
    return {pk: cast(DigestMode, mode) for pk, mode in rows}


def digests_with(prospects: Prospects, *verdicts: Verdict) -> set[int]:
    return {entry.digest_id for entry, verdict in prospects.items() if verdict in verdicts}


def digests_held_back(prospects: Prospects) -> set[int]:
    """Those with an entry that cannot go now, and may later."""
    return {e.digest_id for e, verdict in prospects.items() if verdict != GOES and verdict.outcome not in FINAL}


class Omissions:
    """Counts the entries that an action leaves out, by cause."""

    def __init__(self) -> None:
        self._by_cause: dict[str, Counter[int]] = defaultdict(Counter)

    def add(self, prospects: Prospects, *going: Verdict) -> None:
        for entry, verdict in prospects.items():
            if verdict not in going:
                self._by_cause[verdict.outcome][entry.digest_id] += 1

    def listed(self) -> list[LeftOut]:
        return [
            LeftOut(
                cause=cause, explanation=OBSTACLES[cause], entries=held.total(), digests=list(map(str, sorted(held)))
            )
            for cause, held in sorted(self._by_cause.items())
        ]
