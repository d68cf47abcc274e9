"""Forgetting content, and keeping the totals of what was pruned. Runs as the maintenance role."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.db import transaction

from messages_project.core.database.sql import fetch
from publications.content import BLANK_CONTENT
from publications.content.files import storage
from publications.delivery.ownership import lock
from publications.events import canonical_form
from publications.models import Delivery, Publication, Translation, Wording

_ADD = """
    INSERT INTO {table} AS kept (delivery_id, channel, {key}, {number})
    SELECT * FROM unnest(%s::bigint[], %s::text[], %s::text[], %s::int[])
    ON CONFLICT (delivery_id, channel, {key}) DO UPDATE SET {number} = kept.{number} + excluded.{number} RETURNING 1
"""
_ADD_TOTALS = _ADD.format(table="publications_prunedtotal", key="outcome", number="people")
_ADD_COUNTS = _ADD.format(table="publications_prunedcount", key="measure", number="count")

Sums = Sequence[tuple[Any, ...]]


def count_measures(measured: str, ids: Collection[int]) -> Sums:
    """Before the rows go. Takes SQL for what those with these `ids` count as in the statistics."""
    return fetch(f"SELECT *, count(*) FROM ({measured}) measured GROUP BY 1, 2, 3", ids=list(ids))


def keep_totals(outcomes: Iterable[tuple[int, str, str]], measures: Sums) -> None:
    """Joins the transaction that removes the rows. Takes each one's (publication, channel, outcome).

    Call it last: others who prune the same publications wait for these totals until the commit.
    """
    totals = [(*key, people) for key, people in Counter(outcomes).items()]
    for statement, sums in ((_ADD_TOTALS, totals), (_ADD_COUNTS, measures)):
        if sums:
            fetch(statement, *map(list, zip(*sorted(sums), strict=True)))


@transaction.atomic(savepoint=False)
def forget_content(publication_ids: Collection[int], *, now: datetime) -> int:
    """Joins the caller's transaction, or owns one. Nothing may still show them, and no step may be left."""
    Delivery.objects.filter(pk__in=publication_ids, unknown__isnull=False).update(unknown=None)
    Translation.objects.filter(publication__in=publication_ids).delete()
    storage.release(publication_ids, now=now)
    Wording.objects.filter(publication__in=publication_ids).delete()
    return Publication.objects.filter(pk__in=publication_ids, pruned_at=None).update(**BLANK_CONTENT, pruned_at=now)


@contextmanager
def rewriting(publication_ids: Collection[int], column: str) -> Iterator[list[tuple[Publication, dict[str, Any]]]]:
    """Joins the caller's transaction. Gives each that has content with its event's `data`, and stores both changes."""
    lock(Delivery.objects.filter(pk__in=publication_ids))
    # This lock keeps it from writing back what pruning has just removed.
    kept = Publication.objects.filter(pk__in=publication_ids, pruned_at=None).select_for_update(no_key=True)
    events = {
        each: json.loads(each.canonical, parse_int=float) for each in kept.only("canonical", column).order_by("pk")
    }
    yield [(publication, event["data"]) for publication, event in events.items()]
    for publication, event in events.items():
        publication.canonical = canonical_form(event).decode()
    Publication.objects.bulk_update(events, ["canonical", column])
