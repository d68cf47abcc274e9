"""Removes old items. Runs as the maintenance role; the caller holds the people's locks."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Q, QuerySet

from audiences.routing.channels import INBOX
from inbox.items.changes import Column, change_items
from inbox.items.counting import measured_items
from inbox.items.sink import item_outcome
from inbox.models import Item, Summary, SummaryEntry
from messages_project.core.database.sql import execute, is_among
from publications.models import Delivery
from publications.pruning import count_measures, keep_totals

_RAISE_HORIZONS = """
    UPDATE inbox_counter counter SET horizon = greatest(horizon, pruned.changed)
    FROM (
        SELECT person_id, max(changed) AS changed FROM inbox_item WHERE id = ANY(%(ids)s::bigint[]) GROUP BY person_id
    ) pruned
    WHERE counter.person_id = pruned.person_id
"""


def old_items(people: Collection[int], cutoff: datetime) -> QuerySet[Item]:
    """A snoozed one is unfinished. A tombstone is kept as long again, so that a follower hears of the removal."""
    is_tombstone = Q(removed_at__isnull=False, publication=None, summary=None)
    is_old = Q(removed_at__lt=cutoff) | ~is_tombstone & Q(created_at__lt=cutoff) & ~Q(returned_at__gte=cutoff)
    return Item.objects.filter(is_old, is_among(Item, "person_id", people), snoozed_until=None)


def prune_items(items: QuerySet[Item], *, now: datetime, leave_tombstones: bool = True) -> int:
    """Returns how many rows it emptied or deleted."""
    rows = list(items.values_list("pk", "publication", "status"))
    ids = [pk for pk, _, _ in rows]
    execute(_RAISE_HORIZONS, ids=ids)
    measures = count_measures(measured_items("item.id = ANY(%(ids)s::bigint[])"), ids)

    standing = {pk for pk, _, status in rows if status != Item.Status.REMOVED}
    # One write of each row takes it out of the counts and empties it.
    emptied: list[Column] = [
        "publication_id",
        "subject",
        "actor_key",
        "seen_at",
        "read_at",
        "clicked_at",
        "returned_at",
        "archived_at",
        "snoozed_until",
    ]
    change_items(standing, now=now, stamp=["removed_at"], clear=emptied)
    if summaries := [pk for pk, publication, _ in rows if publication is None]:
        SummaryEntry.objects.filter(is_among(SummaryEntry, "item_id", summaries)).delete()
        Summary.objects.filter(is_among(Summary, "item_id", summaries)).delete()
    if gone := set(ids) - standing if leave_tombstones else ids:
        Item.objects.filter(is_among(Item, "id", gone)).delete()
    deliveries = Delivery.objects.only("state", "withdrawn_at").in_bulk({row[1] for row in rows} - {None})
    outcomes = ((each, INBOX.name, item_outcome(status, deliveries[each])) for _, each, status in rows if each)
    keep_totals(outcomes, measures)
    return len(ids)
