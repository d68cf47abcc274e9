"""Undo, for the pages and the API. Each edit is a row, so that no other tab or later edit takes its Undo away."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from audiences.locks import lock_people
from inbox.items.operations import Update
from inbox.items.queries import last_change, visible_items
from inbox.items.schemas import ItemPatch
from inbox.models import DOUBLE_CLICK, Edit, Item
from messages_project.core.problems import Invalid
from messages_project.core.web.callers import PersonCaller
from messages_project.core.web.cursors import parse_id

# Of the token by which a caller of the API names an edit.
LIFETIME = timedelta(hours=1)


def edit_named(person: PersonCaller, name: str) -> Edit | None:
    return Edit.objects.filter(person=person.id, pk=parse_id(name) or 0).first()


@transaction.atomic(durable=True)
def make_edit(
    person: PersonCaller, chosen: QuerySet[Item], patch: ItemPatch, *, button: str = "", now: datetime
) -> Edit:
    """Owns its transaction. `chosen` narrows `visible_items(person)`, and is read under the lock."""
    lock_people([person.id])
    update = Update.of(patch, now)
    alike = defaultdict(list)
    states = update.altered(chosen).values_list("pk", "seen_at", "read_at", "archived_at", "snoozed_until")
    for pk, seen_at, read_at, archived_at, snoozed_until in states:
        alike[bool(seen_at), bool(read_at), bool(archived_at), snoozed_until].append(pk)

    edit = Edit(person_id=person.id, button=button, count=0, reversals=[], made_at=now)
    for (seen, read, archived, snoozed_until), ids in alike.items():
        before = ItemPatch(seen=seen, read=read, archived=archived, snoozed_until=snoozed_until)
        # It names the items by their change numbers, so it is small however many they are.
        edit.reversals.append({"after": last_change(person), "count": len(ids), "patch": before.named()})
        edit.count += len(ids)
        update.apply(ids, now)
    return _record(edit)


@transaction.atomic(durable=True)
def undo_edit(person: PersonCaller, name: str, *, button: str = "", now: datetime) -> Edit:
    """Owns its transaction. Leaves an item whose state has changed again. Relies on item_feed."""
    lock_people([person.id])
    undoing = Edit(person_id=person.id, button=button, count=0, reversals=[], made_at=now)
    if edit := edit_named(person, name):
        items = visible_items(person).alias(number=Coalesce("state_changed", "changed")).order_by("changed")
        for reversal in edit.reversals:
            first, last = reversal["after"] + 1, reversal["after"] + reversal["count"]
            ids = list(items.filter(changed__gte=first, number__range=(first, last)).values_list("pk", flat=True))
            Update.of(ItemPatch.model_validate(reversal["patch"]), now).apply(ids, now)
            undoing.count += len(ids)
        Edit.objects.filter(pk=edit.pk).update(reversals=[])
    return _record(undoing)


def _record(edit: Edit) -> Edit:
    """A second press that finds nothing left to do gets the first one's edit, and so keeps its Undo."""
    if edit.button and not edit.count:
        recent = Edit.objects.filter(person=edit.person_id, made_at__gt=edit.made_at - DOUBLE_CLICK)
        latest = recent.exclude(button="").order_by("pk").last()
        if latest and latest.button == edit.button:
            return latest
    if edit.button or edit.reversals:  # A page reports even an edit that changed nothing.
        edit.save()
    return edit


def _signer(person_id: int) -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"edit:{person_id}")


def token_for(edit: Edit) -> str | None:
    return _signer(edit.person_id).sign(str(edit.pk)) if edit.reversals else None


def name_in(token: str, person: PersonCaller) -> str:
    try:
        return _signer(person.id).unsign(token, max_age=LIFETIME)
    except signing.BadSignature:
        raise Invalid.at("undo", detail="This is not the `undo` of a mark that you made in the last hour.") from None


@transaction.atomic(durable=True)
def forget_old_edits(*, now: datetime, limit: int = 1000) -> int:
    """Owns its transaction. An edit is kept for as long as it keeps a session alive."""
    old = Edit.objects.filter(made_at__lte=now - timedelta(seconds=settings.SESSION_COOKIE_AGE))
    return old.filter(pk__in=old.select_for_update(skip_locked=True).values("pk")[:limit]).delete()[0]
