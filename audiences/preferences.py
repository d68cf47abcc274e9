"""Changing a person's preferences, and carrying a tenant's new settings to its people."""

from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils.module_loading import import_string

from audiences.locks import PEOPLE_AT_A_TIME, lock_people, people_changed, try_to_lock_people
from audiences.models import Person, Tenant
from audiences.routing.channels import EMAIL
from audiences.routing.modes import Preferences
from messages_project.core.audit_log.recording import record_change
from messages_project.core.validation import validate


def stored_preferences(person_id: int) -> dict[str, Any]:
    return dict(Person.objects.values_list("preferences", flat=True).get(pk=person_id))


def _merged(target: Any, patch: Any) -> Any:
    """RFC 7386, but nulls stay until validation has seen their names."""
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    return target | {name: _merged(target.get(name), value) for name, value in patch.items()}


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: _without_nulls(member) for name, member in value.items() if member is not None}


def patched(stored: dict[str, Any], patch: Any) -> dict[str, Any]:
    """Applies a JSON merge patch. Raises `Invalid`."""
    return dict(_without_nulls(validate(Preferences, _merged(stored, patch)).named()))


def own_mail_mode(preferences: dict[str, Any], category: str) -> str | None:
    mode: str | None = preferences.get("categories", {}).get(category, {}).get(EMAIL.name)
    return mode


def unsubscribes(before: dict[str, Any], after: dict[str, Any]) -> bool:
    return bool(after.get("unsubscribed")) and not before.get("unsubscribed")


def people_unsubscribed(ids: Collection[int], **how: Any) -> None:
    """Called inside the writing transaction, which holds their locks."""
    import_string(settings.PEOPLE_UNSUBSCRIBED)(ids, **how)


def _locked(person_id: int) -> Person:
    lock_people([person_id])
    return Person.objects.only("tenant", "preferences", "modes_before_unsubscribe").get(pk=person_id)


def _store(person: Person, preferences: dict[str, Any], *, now: datetime, is_undoable: bool = False) -> None:
    """A category that is switched on again, in whatever way, has no unsubscribe left to take back."""
    if preferences == person.preferences:
        return
    earlier = person.modes_before_unsubscribe.items()
    still_off = {name: mode for name, mode in earlier if own_mail_mode(preferences, name) == "off"}
    Person.objects.filter(pk=person.pk).update(preferences=preferences, modes_before_unsubscribe=still_off)
    people_changed([person.pk], now=now, is_undoable=is_undoable)
    record_change(person, {"preferences": person.preferences}, {"preferences": preferences})


@transaction.atomic(durable=True)
def revise_preferences(
    person_id: int,
    patch_for: Callable[[dict[str, Any]], Any],
    *,
    digest_id: int | None = None,
    is_undoable: bool = False,
    now: datetime,
) -> dict[str, Any]:
    """Owns its transaction. Applies the merge patch that is made from what is stored, and moves what is buffered.

    `digest_id` is the mail whose link asked for it.
    """
    person = _locked(person_id)
    after = patched(person.preferences, patch_for(person.preferences))
    _store(person, after, now=now, is_undoable=is_undoable)
    if unsubscribes(person.preferences, after):
        people_unsubscribed([person_id], digest_id=digest_id, now=now)
    return after


def patch_preferences(person_id: int, patch: Any, *, digest_id: int | None = None, now: datetime) -> dict[str, Any]:
    return revise_preferences(person_id, lambda stored: patch, digest_id=digest_id, now=now)


@transaction.atomic(durable=True)
def unsubscribe_from(person_id: int, category: str, *, digest_id: int | None, now: datetime) -> None:
    """Owns its transaction. Turns one category's mail off, and keeps the mode that it had. Raises `Invalid`."""
    person = _locked(person_id)
    if (mode := own_mail_mode(person.preferences, category)) != "off":
        person.modes_before_unsubscribe[category] = mode
        _store(person, patched(person.preferences, {"categories": {category: {EMAIL.name: "off"}}}), now=now)
        if not person.preferences.get("unsubscribed"):
            people_unsubscribed([person_id], category=category, digest_id=digest_id, now=now)


@transaction.atomic(durable=True)
def subscribe_again(person_id: int, category: str, *, to_all: bool, now: datetime) -> None:
    """Owns its transaction. Takes back `unsubscribe_from`, unless they have chosen for that category since."""
    person = _locked(person_id)
    after = patched(person.preferences, {"unsubscribed": None} if to_all else {})
    if category in person.modes_before_unsubscribe and own_mail_mode(after, category) == "off":
        after = patched(after, {"categories": {category: {EMAIL.name: person.modes_before_unsubscribe[category]}}})
        if not after["categories"][category]:
            del after["categories"][category]
        if not after["categories"]:
            del after["categories"]
    _store(person, after, now=now)


@transaction.atomic(durable=True)
def follow_tenant_settings(*, now: datetime, limit: int = PEOPLE_AT_A_TIME) -> int:
    """Owns its transaction. Takes one changed tenant's next people through the people-changed hook."""
    changed = Tenant.objects.filter(followed_up_to__isnull=False).select_for_update(no_key=True, skip_locked=True)
    passed_over: list[int] = []
    while tenant := changed.exclude(pk__in=passed_over).first():
        remaining = Person.objects.filter(tenant=tenant, pk__gt=tenant.followed_up_to or 0)
        people = list(remaining.order_by("pk").values_list("pk", flat=True)[:limit])
        if try_to_lock_people(people):
            passed_over.append(tenant.pk)
            continue
        people_changed(people, now=now)
        tenant.followed_up_to = people[-1] if len(people) == limit else None
        tenant.save(update_fields=["followed_up_to"])
        return 1
    return 0
