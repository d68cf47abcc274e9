"""What a person does to their items, and the end of a snooze."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet

from audiences.locks import lock_people
from inbox.items.changes import Column, change_items
from inbox.items.counting import record_click
from inbox.items.queries import feed_position, matching, visible_among, visible_items
from inbox.items.schemas import EntryName, ItemPatch, Mark, OneItemPatch
from inbox.models import Item, SummaryEntry
from messages_project.core.problems import Invalid
from messages_project.core.web.callers import PersonCaller


@dataclass
class Update:
    """What a patch does to an item's columns."""

    stamp: set[Column] = field(default_factory=set)
    clear: set[Column] = field(default_factory=set)
    snooze_until: datetime | None = None

    @classmethod
    def of(cls, patch: ItemPatch, now: datetime) -> "Update":
        """Reading implies seen, and an item is never both archived and snoozed."""
        update = cls()
        flags: dict[Column, bool | None] = {
            "read_at": False if patch.seen is False else patch.read,
            "seen_at": True if patch.read else patch.seen,
            "archived_at": patch.archived,
        }
        if patch.snoozed_until and patch.snoozed_until > now:
            update.snooze_until, flags["archived_at"] = patch.snoozed_until, False
        elif patch.archived or "snoozed_until" in patch.model_fields_set:
            flags["snoozed_until"] = False
        for column, wanted in flags.items():
            if wanted is not None:
                (update.stamp if wanted else update.clear).add(column)
        return update

    def altered(self, items: QuerySet[Item]) -> QuerySet[Item]:
        differs = Q(pk__in=[])
        for column in self.stamp | self.clear:
            differs |= Q(**{f"{column}__isnull": column in self.stamp})
        if self.snooze_until:
            differs |= ~Q(snoozed_until=self.snooze_until)
        return items.filter(differs)

    def apply(self, ids: Collection[int], now: datetime) -> None:
        change_items(ids, now=now, stamp=self.stamp, clear=self.clear, snooze_until=self.snooze_until)


@transaction.atomic(durable=True)
def patch_items(person: PersonCaller, ids: Collection[int], patch: ItemPatch, *, now: datetime) -> list[int]:
    """Owns its transaction. Leaves out what is not theirs to see, and returns the ids that changed."""
    lock_people([person.id])
    update = Update.of(patch, now)
    changing = list(update.altered(visible_among(person, ids)).values_list("pk", flat=True))
    update.apply(changing, now)
    if isinstance(patch, OneItemPatch) and patch.clicked:
        for item_id in visible_among(person, ids).values_list("pk", flat=True):
            record_click(item_id, _entry_named(item_id, patch.entry) if patch.entry else None, now=now)
    return changing


def _entry_named(item_id: int, name: EntryName) -> int:
    """A broadcast's child goes by its parent's name."""
    is_named = Q(publication__source=name.source, publication__event_id=name.publication_id) | Q(
        publication__parent__source=name.source, publication__parent__event_id=name.publication_id
    )
    for pk in SummaryEntry.objects.filter(is_named, item=item_id, shown=True).values_list("pk", flat=True):
        return pk
    raise Invalid.at("entry", detail="This item has no such entry. Only a summary has `entries`.")


def patch_of(mark: Mark) -> ItemPatch:
    return ItemPatch.model_validate({mark.state: True})


def markable(person: PersonCaller, mark: Mark) -> QuerySet[Item]:
    """Snoozed and archived items are left alone."""
    statuses = [Item.Status.UNREAD, Item.Status.READ] if mark.state == "archived" else [Item.Status.UNREAD]
    items = matching(visible_items(person), mark).filter(status__in=statuses)
    if mark.state == "seen":
        items = items.filter(seen_at=None)
    if mark.up_to:
        up_to = feed_position(person, mark.up_to, field="up_to")
        items = items.filter(arrival__lte=up_to)
    return items


@transaction.atomic(durable=True)
def mark_items(person: PersonCaller, mark: Mark, *, now: datetime) -> list[int]:
    """Owns its transaction. Returns the ids that changed."""
    lock_people([person.id])
    ids = list(markable(person, mark).values_list("pk", flat=True))
    Update.of(patch_of(mark), now).apply(ids, now)
    return ids


@transaction.atomic(durable=True)
def end_snoozes(*, now: datetime, limit: int = 500) -> int:
    """Owns its transaction. A snooze is a reminder, so the item arrives again, unread. Relies on item_returning."""
    due = Item.objects.filter(snoozed_until__lte=now).select_related("person").only("person__id")
    # Items that were snoozed together keep their order, however many batches they take.
    locking = due.order_by("snoozed_until", "person_id", "arrival").select_for_update(
        no_key=True, skip_locked=True, of=["person"]
    )
    if candidates := [item.pk for item in locking[:limit]]:
        # By id alone, or PostgreSQL could scan all that is due.
        again = Item.objects.filter(pk__in=candidates).values_list("pk", "snoozed_until")
        still_due = [pk for pk, until in again if until and until <= now]
        change_items(still_due, now=now, clear=["snoozed_until", "read_at", "seen_at"], is_return=True)
    return len(candidates)
