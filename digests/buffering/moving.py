"""Gives entries successors in other digests. The caller holds the people's locks."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from audiences.routing.channels import PAUSED, DigestMode
from audiences.routing.cohorts import Cohort
from audiences.routing.rules import NO_WAIT, Wait
from digests.buffering.buffers import append, append_gathered
from digests.buffering.counting import change_entries
from digests.buffering.duplicates import SUPERSEDING, duplicates_among
from digests.buffering.entries import Outcome, Verdict, WaitingEntry, entries_by_digest, last_entries, settle
from digests.models import Digest, Entry
from digests.profiles import profile_for
from inbox.items.changes import add_items
from inbox.models import Item
from publications.delivery.sinks import Share, as_pairs
from publications.models import PendingCount


def _remaining_wait(entry: WaitingEntry, mode: DigestMode, cohort: Cohort, now: datetime) -> Wait:
    wait = entry.route_for(cohort).wait
    if wait.delay and mode == "instant":
        items = Item.objects.filter(publication=entry.publication_id, person=entry.person_id)
        for arrived in items.values_list("created_at", flat=True):
            return wait._replace(delay=max(arrived + wait.delay, now) - now)
    return wait._replace(delay=NO_WAIT.delay)


def _superseded(
    destinations: Sequence[tuple[WaitingEntry, DigestMode]], cohorts: Mapping[int, Cohort]
) -> dict[int, bool]:
    """By the id of each superseded entry: whether it and all that supersede it are going to one buffer."""
    modes = {entry.pk: mode for entry, mode in destinations}
    sources = Digest.objects.filter(pk__in={entry.digest_id for entry, _ in destinations}).exclude(mode="instant")
    profiles = {
        pk: profile_for(cohorts[person].tenant.digests, mode)
        for pk, person, mode in sources.values_list("pk", "person", "mode")
    }
    superseded: dict[int, bool] = {}
    for digest_id, entries in entries_by_digest(profiles, SUPERSEDING).items():
        for *older, newest in duplicates_among(entries, profiles[digest_id]):
            goes_along = (mode := modes.get(newest.pk, "instant")) != "instant"
            for entry in reversed(older):
                superseded[entry.pk] = goes_along = goes_along and modes.get(entry.pk) == mode
    return superseded


def move(
    destinations: Sequence[tuple[WaitingEntry, DigestMode]],
    reason: Outcome,
    cohorts: Mapping[int, Cohort],
    *,
    now: datetime,
) -> set[int]:
    """Settles each entry and inserts its successor. Returns the digests that took them.

    A superseded entry goes along as a duplicate, so that a retraction can still bring it back. Where it would arrive
    without what supersedes it, and so be sent, it stays behind.
    """
    if not destinations:
        return set()

    def share_of(entry: WaitingEntry, mode: DigestMode, cohort: Cohort) -> Share:
        is_placed = mode == PAUSED or reason == Outcome.SPILLED
        wait = NO_WAIT if is_placed else _remaining_wait(entry, mode, cohort, now)
        return Share(
            entry.publication_id, entry.channel, mode, cohort, [entry.person_id], entry.is_urgent(cohort), wait
        )

    def shares(moving: Iterable[tuple[WaitingEntry, DigestMode]]) -> list[Share]:
        return [share_of(entry, mode, cohorts[entry.person_id]) for entry, mode in moving]

    superseded = _superseded(destinations, cohorts)
    folded = [pair for pair in destinations if superseded.get(pair[0].pk)]
    leading = [pair for pair in destinations if pair[0].pk not in superseded]
    verdicts = {entry: Verdict(Outcome.DEDUPLICATED) for entry, _ in destinations}
    verdicts |= {entry: Verdict(Outcome.MOVED) for entry, _ in folded}
    settle(verdicts | {entry: Verdict(reason) for entry, _ in leading})

    pinned, successors = reason != Outcome.MOVED, shares(leading)
    items, duplicates = [share for share in successors if share.is_inbox_item], shares(folded)
    add_items(**as_pairs(items), now=now)
    append(duplicates, now=now, pinned=pinned, outcome=Outcome.DEDUPLICATED)
    PendingCount.objects.bulk_create(
        PendingCount(publication_id=share.publication_id, channel=share.channel, measure=measure, count=1)
        for measure, added in (("sent", items), ("skipped", duplicates))
        for share in added
    )
    messages = [share for share in successors if not share.is_inbox_item]
    taking = append(messages, now=now, pinned=True) if pinned else append_gathered(messages, now=now)
    _pass_on_responses([entry.pk for entry, _ in (*leading, *folded) if entry.has_response])
    return taking


def _pass_on_responses(entry_ids: list[int]) -> None:
    """A message that failed may have arrived all the same, and only the last entry counts."""
    for old in Entry.objects.filter(pk__in=entry_ids) if entry_ids else ():
        times = {name: getattr(old, name) for name in ("opened_at", "clicked_at", "unsubscribed_at")}
        change_entries(last_entries(old, [old.publication_id]).values_list("pk", flat=True), **times)
