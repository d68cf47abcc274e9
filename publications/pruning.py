"""Forgetting content, and keeping the totals of what was pruned. Runs as the maintenance role."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.db import transaction

from messages_project.core.database.sql import execute
from publications.content import BLANK_CONTENT
from publications.content.files import storage
from publications.delivery.ownership import lock
from publications.events import canonical_form
from publications.models import Delivery, Publication, Translation, Wording

_ADD_TOTALS = """
    INSERT INTO publications_prunedtotal AS total (delivery_id, channel, outcome, people)
    SELECT * FROM unnest(%(deliveries)s::bigint[], %(channels)s::text[], %(outcomes)s::text[], %(people)s::int[])
    ON CONFLICT (delivery_id, channel, outcome) DO UPDATE SET people = total.people + excluded.people
"""


def keep_totals(outcomes: Iterable[tuple[int, str, str]]) -> None:
    """Joins the transaction that removes the rows. Takes each one's (publication, channel, outcome).

    Call it last: others who prune the same publications wait for these totals until the commit.
    """
    if totals := sorted((*key, people) for key, people in Counter(outcomes).items()):
        columns = map(list, zip(*totals, strict=True))
        execute(_ADD_TOTALS, **dict(zip(("deliveries", "channels", "outcomes", "people"), columns, strict=True)))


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
