"""Saving a change from the grid, and working out the change that takes it back."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from django.utils.translation import gettext as _

from audiences.models import Person
from audiences.preferences import revise_preferences
from digests.preferences.schemas import GridChange
from digests.preferences.values import patch_for, values_of
from messages_project.core.problems import Fault, Invalid


class Saved(NamedTuple):
    outcome: Literal["saved", "unchanged", "conflict"]
    undo: GridChange | None = None


class _Conflict(Exception):
    pass


def _in_their_words(fault: Fault) -> Fault:
    """What passes the grid's own checks can still break these two rules of all preferences."""
    if fault.location == ("categories",):
        return Fault(("set",), _("You have choices for too many categories. Set some back to their default."))
    return Fault(("set", "paused_until"), _("Give a date.")) if fault.location == ("paused_until",) else fault


def change_grid(person_id: int, change: GridChange, *, is_undoable: bool = True, now: datetime) -> Saved:
    """Owns its transaction. All or nothing. Raises `Invalid`."""
    person = Person.objects.select_related("tenant").get(pk=person_id)
    before: dict[str, str] = {}

    def patch(stored: dict[str, Any]) -> dict[str, Any]:
        before.update(values_of(stored, now))
        if any(before.get(key, "") != value for key, value in change.only_if.items()):
            raise _Conflict
        return patch_for(change.set, before, person, now)

    try:
        after = values_of(revise_preferences(person_id, patch, is_undoable=is_undoable, now=now), now)
    except _Conflict:
        return Saved("conflict")
    except Invalid as refusal:
        raise Invalid(map(_in_their_words, refusal.faults)) from None
    if not (changed := [key for key in change.set if before.get(key) != after.get(key)]):
        return Saved("unchanged")
    earlier, later = ({key: values.get(key, "") for key in changed} for values in (before, after))
    return Saved("saved", GridChange(set=earlier, only_if=later))
