"""What a person does to their items, and the end of a snooze."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypedDict

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from audiences.locks import lock_people
from inbox.items.changes import Column, change_items
from inbox.items.queries import feed_position, last_change, matching, visible_items
from inbox.items.schemas import ItemPatch, Mark
from inbox.models import Item
from messages_project.core.web.callers import PersonCaller


@dataclass
class _Edit:
    stamp: set[Column] = field(default_factory=set)
    clear: set[Column] = field(default_factory=set)
    snooze_until: datetime | None = None

    @classmethod
    def of(cls, patch: ItemPatch, now: datetime) -> "_Edit":
        """Reading implies seen, and an item is never both archived and snoozed."""
        edit = cls()
        flags: dict[Column, bool | None] = {
            "read_at": False if patch.seen is False else patch.read,
            "seen_at": True if patch.read else patch.seen,
            "archived_at": patch.archived,
        }
        if patch.snoozed_until and patch.snoozed_until > now:
            edit.snooze_until, flags["archived_at"] = patch.snoozed_until, False
        elif patch.archived or "snoozed_until" in patch.model_fields_set:
            flags["snoozed_until"] = False
        for column, wanted in flags.items():
            if wanted is not None:
                (edit.stamp if wanted else edit.clear).add(column)
        return edit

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
    edit = _Edit.of(patch, now)
    changing = list(edit.altered(visible_items(person).filter(pk__in=ids)).values_list("pk", flat=True))
    edit.apply(changing, now)
    return changing


def markable(person: PersonCaller, mark: Mark) -> QuerySet[Item]:
    """Snoozed and archived items are left alone."""
    statuses = [Item.Status.UNREAD, Item.Status.READ] if mark.state == "archived" else [Item.Status.UNREAD]
    items = matching(visible_items(person), mark).filter(status__in=statuses)
    if mark.state == "seen":
        items = items.filter(seen_at=None)
    if mark.up_to:
        up_to = feed_position(person, mark.up_to, field="up_to")
        items = items.filter(arrival__lte=up_to).exclude(returned__gt=up_to)
    return items


@transaction.atomic(durable=True)
def mark_items(person: PersonCaller, mark: Mark, *, now: datetime) -> list[int]:
    """Owns its transaction. Returns the ids that changed."""
    lock_people([person.id])
    ids = list(markable(person, mark).values_list("pk", flat=True))
    _Edit.of(ItemPatch.model_validate({mark.state: True}), now).apply(ids, now)
    return ids


class Reversal(TypedDict):
    """How to put back items that were alike. It names them by their change numbers, so it is small however many."""

    after: int
    count: int
    patch: dict[str, Any]


@transaction.atomic(savepoint=False)
def patch_reversibly(
    person: PersonCaller, chosen: QuerySet[Item], patch: ItemPatch, *, now: datetime
) -> list[Reversal]:
    """Joins its caller's transaction, if any. `chosen` narrows `visible_items(person)`, and is read under the lock."""
    lock_people([person.id])
    edit = _Edit.of(patch, now)
    alike = defaultdict(list)
    states = edit.altered(chosen).values_list("pk", "seen_at", "read_at", "archived_at", "snoozed_until")
    for pk, seen_at, read_at, archived_at, snoozed_until in states:
        alike[bool(seen_at), bool(read_at), bool(archived_at), snoozed_until].append(pk)

    reversals = []
    for (seen, read, archived, snoozed_until), ids in alike.items():
        before = ItemPatch(seen=seen, read=read, archived=archived, snoozed_until=snoozed_until)
        reversals.append(Reversal(after=last_change(person), count=len(ids), patch=before.named()))
        edit.apply(ids, now)
    return reversals


@transaction.atomic(savepoint=False)
def reverse_patch(person: PersonCaller, reversals: Iterable[Reversal], *, now: datetime) -> int:
    """Joins its caller's transaction, if any. Leaves an item whose state has changed again. Relies on item_feed."""
    lock_people([person.id])
    items = visible_items(person).alias(number=Coalesce("state_changed", "changed"))
    restored = 0
    for reversal in reversals:
        first, last = reversal["after"] + 1, reversal["after"] + reversal["count"]
        ids = list(items.filter(changed__gte=first, number__range=(first, last)).values_list("pk", flat=True))
        _Edit.of(ItemPatch.model_validate(reversal["patch"]), now).apply(ids, now)
        restored += len(ids)
    return restored


@transaction.atomic(durable=True)
def end_snoozes(*, now: datetime, limit: int = 500) -> int:
    """Owns its transaction. A snooze is a reminder, so the item comes back unread. Relies on item_snoozed."""
    due = Item.objects.filter(snoozed_until__lte=now).select_related("person").only("person__id")
    locking = due.order_by("snoozed_until").select_for_update(no_key=True, skip_locked=True, of=["person"])
    if candidates := [item.pk for item in locking[:limit]]:
        # By id alone, or PostgreSQL could scan all that is due.
        again = Item.objects.filter(pk__in=candidates).values_list("pk", "snoozed_until")
        still_due = [pk for pk, until in again if until and until <= now]
        change_items(still_due, now=now, clear=["snoozed_until", "read_at", "seen_at"], is_return=True)
    return len(candidates)
