"""Reading entries for the rules, and settling them. The caller holds the people's locks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import QuerySet

from audiences.routing.channels import CHANNELS
from audiences.routing.cohorts import Cohort
from audiences.routing.rules import PublicationFacts, Route, route
from digests.buffering.counting import change_entries
from digests.models import Digest, Entry
from messages_project.core.database.sql import Prepared, fetch
from publications.content import actor_of

Outcome = Entry.Outcome

# Relies on entries_of_digest, a_person_gets_a_publication_once and summary_entry_by_publication.
_ENTRIES = Prepared(f"""
    SELECT entry.id, digest_id, entry.person_id, channel, outcome, pinned, entry.publication_id,
           type, subject, coalesce((SELECT source FROM publications_publication WHERE id = p.parent_id), source),
           dedup_key, priority, sensitive_on::json, pruned_at IS NOT NULL,
           CASE WHEN withdrawn_at IS NOT NULL THEN state END, expires_at,
           correction_id, resolution_id IS NOT NULL,
           item.read_at IS NOT NULL,
           EXISTS (
               SELECT FROM inbox_summaryentry listed
               WHERE listed.publication_id = entry.publication_id AND listed.person_id = entry.person_id AND shown
                 AND (SELECT read_at IS NOT NULL FROM inbox_item WHERE id = listed.item_id)
               OFFSET 0
           ),
           subject IS NOT NULL AND (
               SELECT true FROM publications_mute mute
               WHERE mute.subject = p.subject COLLATE "C" AND mute.person_id = entry.person_id
           ) IS NOT NULL,
           {actor_of("p")} ->> 'id', {actor_of("p")} ->> 'name', item.id,
           coalesce(opened_at, entry.clicked_at, unsubscribed_at) IS NOT NULL
    FROM digests_entry entry
         LEFT JOIN LATERAL (
             SELECT id, read_at FROM inbox_item
             WHERE publication_id = entry.publication_id AND person_id = entry.person_id OFFSET 0
         ) item ON true,
         LATERAL (SELECT * FROM publications_publication WHERE id = entry.publication_id OFFSET 0) p
         LEFT JOIN publications_amended amended ON amended.publication_id = coalesce(p.parent_id, p.id),
         LATERAL (SELECT * FROM publications_delivery WHERE publication_id = entry.publication_id OFFSET 0) d
    WHERE digest_id = ANY(%(digests)s::bigint[]) AND outcome = ANY(%(outcomes)s::text[])
    ORDER BY effective_at, entry.publication_id, entry.id
""")


@lru_cache(maxsize=512)
def _route(cohort: Cohort, channel: str, is_muted: bool, facts: tuple[Any, ...]) -> Route:
    """A cohort never changes: a change of settings or preferences makes another."""
    return route(PublicationFacts(*facts), cohort, CHANNELS[channel], is_muted=is_muted)


class Verdict(NamedTuple):
    outcome: str
    rule: str = ""  # The routing rule, where one decided.


@dataclass(eq=False, slots=True)
class WaitingEntry:
    """An entry, with what the rules need to know of its publication."""

    pk: int
    digest_id: int
    person_id: int
    channel: str
    outcome: str
    pinned: bool
    publication_id: int
    type: str
    subject: str | None
    source: str
    dedup_key: str | None
    priority: str
    sensitive_on: list[str] | None
    is_pruned: bool
    withdrawn_as: str | None
    expires_at: datetime | None
    correction_id: int | None
    is_resolved: bool
    is_read: bool  # As an item of the inbox.
    is_read_in_summary: bool
    is_muted: bool
    actor_id: str | None
    actor_name: str | None
    item_id: int | None = None
    has_response: bool = False  # A message that carried it was opened, clicked or unsubscribed by.
    # The older duplicates that it stands for, as of its last review.
    folded: Sequence["WaitingEntry"] = ()

    @property
    def actor(self) -> dict[str, str] | None:
        return None if self.actor_id is None else {"id": self.actor_id, "name": self.actor_name or ""}

    def route_for(self, cohort: Cohort) -> Route:
        """How it would be routed if it were delivered now."""
        only_on = None if self.sensitive_on is None else tuple(self.sensitive_on)
        return _route(cohort, self.channel, self.is_muted, (self.type, self.priority, self.is_resolved, only_on))

    def ending(self, cohort: Cohort, now: datetime) -> Verdict | None:
        """What ends it, if it is no longer to be sent."""
        if self.withdrawn_as:
            return Verdict(self.withdrawn_as)
        if self.is_pruned or (self.expires_at and self.expires_at <= now):
            return Verdict(Outcome.EXPIRED)
        routed = self.route_for(cohort)
        if routed.skip:
            return Verdict(routed.skip, routed.rule)
        return Verdict(Outcome.RESOLVED) if self.is_resolved else None  # It has come to be routed as an item.

    @property
    def is_sensitive(self) -> bool:
        return self.sensitive_on is not None

    def is_urgent(self, cohort: Cohort) -> bool:
        return self.is_sensitive or cohort.tenant.choices.is_urgent(self.type, self.priority)

    def is_locked(self, cohort: Cohort) -> bool:
        return cohort.tenant.choices.category(self.type).locks(CHANNELS[self.channel])


def entries_in(digest_ids: Collection[int], outcomes: Iterable[str] = Entry.IN_PLAY) -> list[WaitingEntry]:
    """Oldest first."""
    return [WaitingEntry(*row) for row in fetch(_ENTRIES, digests=list(digest_ids), outcomes=list(map(str, outcomes)))]


def entries_by_digest(digest_ids: Collection[int], outcomes: Iterable[str]) -> dict[int, list[WaitingEntry]]:
    found: dict[int, list[WaitingEntry]] = {pk: [] for pk in digest_ids}
    for entry in entries_in(digest_ids, outcomes):
        found[entry.digest_id].append(entry)
    return found


def last_entries(of: Digest | Entry, publication_ids: Collection[int]) -> QuerySet[Entry]:
    """For the same person and channel, wherever they are now. Relies on one_last_entry."""
    entries = Entry.objects.filter(publication__in=publication_ids, person=of.person_id, channel=of.channel)
    return entries.exclude(outcome__in=Entry.SUCCEEDED)


def settle(verdicts: Mapping[WaitingEntry, Verdict]) -> None:
    """One statement for each distinct verdict."""
    alike = defaultdict(list)
    for entry, verdict in verdicts.items():
        if entry.outcome != verdict.outcome:
            entry.outcome = verdict.outcome
            alike[verdict].append(entry.pk)
    for verdict, ids in alike.items():
        change_entries(ids, outcome=str(verdict.outcome), rule=str(verdict.rule))
