"""The people behind one count: those who were skipped, then those with an item, then those with an entry.

Items and entries are chosen by the functions that name their outcomes for the count, so the two cannot disagree.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, product
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet, Sum, Value

from audiences.routing.channels import INBOX
from digests.buffering.outcomes import entry_outcome
from digests.models import Entry
from digests.states import State
from inbox.items.sink import item_outcome
from inbox.models import Item
from messages_project.core.database.sql import fetch, is_among
from publications.models import Delivery, PrunedTotal

_LAST = [each for each in Entry.Outcome.values if each not in Entry.SUCCEEDED]
OUTCOMES = {
    *Item.Status.values,
    *(entry_outcome(*pair, Delivery(), is_resolved=False) for pair in product(_LAST, State)),
}

# Relies on skips_of_batch.
_SKIPS = """
    SELECT id, rule, people FROM publications_skipped
    WHERE delivery_id = ANY(%(ids)s::bigint[]) AND channel = %(channel)s AND reason = %(outcome)s
"""
# An erased person's number stays in these arrays.
_SKIPPED_PEOPLE = f"""
    SELECT skip.id, person_id, rule FROM ({_SKIPS} AND id >= %(row)s ORDER BY id) skip, unnest(people) person_id
    WHERE (skip.id, person_id) > (%(row)s, %(person)s)
      AND (%(among)s::bigint[] IS NULL OR person_id = ANY(%(among)s::bigint[]))
      AND EXISTS (SELECT FROM audiences_person WHERE id = person_id)
    ORDER BY skip.id, person_id LIMIT %(limit)s
"""
# Looking up each array at once takes half as long as a join.
_SKIPPED_AND_REMAINING = f"""
    SELECT coalesce(sum(cardinality(people)), 0),
           coalesce(sum((SELECT count(*)::int FROM audiences_person WHERE id = ANY(people))), 0)
    FROM ({_SKIPS}) skip
"""


class Place(NamedTuple):
    """Where someone is in a list. It does not move when the outcomes of others change."""

    part: int = 0
    row: int = 0  # The row of skips, or else the publication.
    person: int = 0


class Listed(NamedTuple):
    place: Place
    rule: str  # The routing rule that left them out, if one did and it was recorded.


class Totals(NamedTuple):
    people: int
    gone: int  # Those of them who cannot be listed, since they were pruned or erased.


@dataclass(frozen=True)
class Listing:
    """Joins the caller's transaction. The deliveries are one publication's own, or one broadcast's children."""

    deliveries: Sequence[Delivery]
    channel: str
    outcome: str
    is_resolved: bool

    def totals(self) -> Totals:
        [(skipped, remaining)] = fetch(_SKIPPED_AND_REMAINING, **self._skips)
        kept = PrunedTotal.objects.filter(channel=self.channel, outcome=self.outcome)
        pruned = kept.filter(is_among(PrunedTotal, "delivery_id", self._ids)).aggregate(sum=Sum("people"))["sum"] or 0
        return Totals(skipped + pruned + sum(rows.count() for rows in self._rows), skipped - remaining + pruned)

    def page(self, after: Place, limit: int, among: list[int] | None = None) -> list[Listed]:
        """With `among`, only those people."""
        parts = [partial(_skipped, self._skips), *(partial(_holders, rows) for rows in self._rows)]
        listed = (
            Listed(Place(number, row, person), rule)
            for number, part in enumerate(parts)
            if number >= after.part
            for row, person, rule in part(max(after, Place(number)), limit, among)
        )
        return list(islice(listed, limit))

    @cached_property
    def _ids(self) -> list[int]:
        return [delivery.pk for delivery in self.deliveries]

    @property
    def _skips(self) -> dict[str, Any]:
        return {"ids": self._ids, "channel": self.channel, "outcome": self.outcome}

    @cached_property
    def _rows(self) -> list[QuerySet[Any]]:
        items = Item.objects.all() if self.channel == INBOX.name else Item.objects.none()
        # The condition of one_last_entry.
        entries = Entry.objects.filter(channel=self.channel).exclude(outcome__in=Entry.SUCCEEDED)
        return [
            self._having_it(items, self._item_conditions).annotate(decided_by=Value("")),
            self._having_it(entries, self._entry_conditions).annotate(decided_by=F("rule")),
        ]

    def _having_it(self, rows: QuerySet[Any], conditions: Callable[[Delivery], Iterator[Q]]) -> QuerySet[Any]:
        # One child of a broadcast can be withdrawn while the others stand.
        alike: dict[str | None, list[Delivery]] = defaultdict(list)
        for delivery in self.deliveries:
            alike[delivery.state if delivery.withdrawn_at else None].append(delivery)
        ways = [
            Q(publication__in=[delivery.pk for delivery in group]) & Q(*stored, _connector=Q.OR)
            for group in alike.values()
            if (stored := list(conditions(group[0])))
        ]
        return rows.filter(Q(*ways, _connector=Q.OR)) if ways else rows.none()

    def _item_conditions(self, delivery: Delivery) -> Iterator[Q]:
        return (Q(status=status) for status in Item.Status.values if item_outcome(status, delivery) == self.outcome)

    def _entry_conditions(self, delivery: Delivery) -> Iterator[Q]:
        for stored in _LAST:
            outcome_in = partial(entry_outcome, stored, delivery=delivery, is_resolved=self.is_resolved)
            states = [state for state in State if outcome_in(state) == self.outcome]
            if len(states) == len(State):
                yield Q(outcome=stored)
            elif states:
                yield Q(outcome=stored, digest__state__in=states)


def _skipped(skips: dict[str, Any], after: Place, limit: int, among: list[int] | None) -> Iterable[tuple[Any, ...]]:
    return fetch(_SKIPPED_PEOPLE, **skips, row=after.row, person=after.person, among=among, limit=limit)


def _holders(rows: QuerySet[Any], after: Place, limit: int, among: list[int] | None) -> Iterable[tuple[Any, ...]]:
    """Relies on a_person_gets_a_publication_once, or on one_last_entry."""
    if among is not None:
        rows = rows.filter(is_among(rows.model, "person_id", among))
    rows = rows.order_by("publication_id", "person_id").values_list("publication_id", "person_id", "decided_by")
    same, later = rows.filter(publication=after.row, person__gt=after.person), rows.filter(publication__gt=after.row)
    return chain(same[:limit] if after.row else (), later[:limit])
