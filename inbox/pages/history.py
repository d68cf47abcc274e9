"""The edits that a person has made on the pages. They are rows, so that no tab or later edit takes an Undo away."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from audiences.locks import lock_people
from inbox.items.operations import Reversal, patch_reversibly, reverse_patch
from inbox.items.schemas import ItemPatch
from inbox.models import Edit, Item
from inbox.sign_in.one_time_links import DOUBLE_CLICK
from messages_project.core.web.callers import PersonCaller
from messages_project.core.web.cursors import parse_id


def edit_named(person: PersonCaller, name: str) -> Edit | None:
    return Edit.objects.filter(person=person.id, pk=parse_id(name) or 0).first()


@transaction.atomic(durable=True)
def _record(person: PersonCaller, button: str, change: Callable[[], tuple[int, list[Reversal]]], now: datetime) -> Edit:
    """A second press that finds nothing left to do gets the first one's edit, and so keeps its Undo."""
    lock_people([person.id])
    count, reversals = change()
    if not count:
        latest = Edit.objects.filter(person=person.id, made_at__gt=now - DOUBLE_CLICK).order_by("pk").last()
        if latest and latest.button == button:
            return latest
    return Edit.objects.create(person_id=person.id, button=button, count=count, reversals=reversals, made_at=now)


def make_edit(person: PersonCaller, button: str, chosen: QuerySet[Item], patch: ItemPatch, *, now: datetime) -> Edit:
    """Owns its transaction."""

    def change() -> tuple[int, list[Reversal]]:
        reversals = patch_reversibly(person, chosen, patch, now=now)
        return sum(reversal["count"] for reversal in reversals), reversals

    return _record(person, button, change, now)


def undo_edit(person: PersonCaller, name: str, *, now: datetime) -> Edit:
    """Owns its transaction."""

    def change() -> tuple[int, list[Reversal]]:
        if (edit := edit_named(person, name)) is None:
            return 0, []
        Edit.objects.filter(pk=edit.pk).update(reversals=[])
        return reverse_patch(person, edit.reversals, now=now), []

    return _record(person, f"undo:{parse_id(name)}", change, now)


@transaction.atomic(durable=True)
def forget_old_edits(*, now: datetime, limit: int = 1000) -> int:
    """Owns its transaction. An edit is kept for as long as it keeps a session alive."""
    old = Edit.objects.filter(made_at__lte=now - timedelta(seconds=settings.SESSION_COOKIE_AGE))
    return old.filter(pk__in=old.select_for_update(skip_locked=True).values("pk")[:limit]).delete()[0]
