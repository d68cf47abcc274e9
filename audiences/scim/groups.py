"""Pushed groups. Each public function owns its transaction. Members are changed in SQL, and never loaded."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import uuid4

import scim2_models as scim
from django.db import transaction
from scim2_models import Context

from audiences import models
from audiences.directory.writing import ensure_groups, lock_directory, raise_version
from audiences.models import ScimGroup, Tenant
from audiences.scim.filters import users_selected_by
from audiences.scim.resources import Group, bound, operations_of, parse, patched
from audiences.scim.storage import access_resource, bounded, describe, pushed_groups, pushed_users
from audiences.scim.user_details import attributes
from messages_project.core.audit_log.recording import is_recording, record, record_change
from messages_project.core.changes import assign
from messages_project.core.database.sql import execute, fetch
from messages_project.core.problems import TooLarge

MOST_OPERATIONS = 5000
MOST_NOTES = 100
_KIND = models.Group.Kind.GROUP

# Relies on scim_user_by_id.
_USERS = """
    SELECT wanted, person_id, deleted FROM unnest(%(ids)s::text[]) wanted LEFT JOIN LATERAL (
        SELECT person_id, deleted FROM audiences_scimuser
        WHERE scim_id = wanted AND tenant_id = %(tenant)s AND source = '' OFFSET 0
    ) found ON true
"""
_ADD = """
    INSERT INTO audiences_membership (group_id, person_id) SELECT %(group)s, unnest(%(people)s::bigint[])
    ON CONFLICT DO NOTHING
"""
_REMOVE = "DELETE FROM audiences_membership WHERE group_id = %(group)s AND person_id = ANY(%(people)s::bigint[])"
_REMOVE_OTHERS = """
    DELETE FROM audiences_membership WHERE group_id = %(group)s AND person_id <> ALL(%(people)s::bigint[])
"""


@transaction.atomic(durable=True)
def create(tenant: Tenant, body: Any, *, now: datetime) -> ScimGroup:
    """Takes over a group of the same name that REST or a file made."""
    rest, members = _split(body)
    group = ScimGroup(tenant=tenant, scim_id=str(uuid4()), created_at=now)
    describe(group, parse(Group, bounded(rest), Context.RESOURCE_CREATION_REQUEST), named_by="displayName", now=now)
    lock_directory(tenant.pk)
    if pushed_groups(tenant).filter(key=group.key).exists():
        raise _name_taken()
    group.group_id = ensure_groups(tenant, _KIND, [group.document["displayName"]])[group.key]
    _change_members(group, "replace", members)
    return _save(group, now)


@transaction.atomic(durable=True)
def replace(tenant: Tenant, scim_id: str, body: Any, *, now: datetime) -> ScimGroup:
    rest, members = _split(body)
    group = _lock(tenant, scim_id)
    describe(group, parse(Group, bounded(rest), Context.RESOURCE_REPLACEMENT_REQUEST), named_by="displayName", now=now)
    _change_members(group, "replace", members)
    return _save(group, now)


@transaction.atomic(durable=True)
def patch(tenant: Tenant, scim_id: str, body: Any, *, now: datetime) -> ScimGroup:
    operations = operations_of(body)
    if len(operations) > MOST_OPERATIONS:
        raise TooLarge(f"A PATCH of a group takes at most {MOST_OPERATIONS} operations. Send fewer at a time.")
    group = _lock(tenant, scim_id)
    others = [other for operation in operations for other in _apply_to_members(tenant, group, operation)]
    resource = patched(Group, group.document | {"id": scim_id}, bounded(others))
    describe(group, resource, named_by="displayName", now=now)
    return _save(group, now)


@transaction.atomic(durable=True)
def delete(tenant: Tenant, scim_id: str, *, now: datetime) -> None:
    record("group.removed", group := _lock(tenant, scim_id).group)
    group.delete()
    raise_version(tenant.pk)


def _lock(tenant: Tenant, scim_id: str) -> ScimGroup:
    lock_directory(tenant.pk)
    return access_resource(pushed_groups(tenant), scim_id)


def _name_taken() -> scim.SCIMException:
    return scim.UniquenessException(detail="Another group has this name, in some letter case. Rename one of them.")


def _save(group: ScimGroup, now: datetime) -> ScimGroup:
    named = models.Group.objects.filter(tenant=group.tenant_id, kind=_KIND)
    if named.filter(key=group.key).exclude(pk=group.group_id).exists():
        raise _name_taken()
    name = group.document["displayName"].strip()
    stored = named.get(pk=group.group_id)
    if not group.pk:
        record("group.pushed", stored)
    elif is_recording():
        before = ScimGroup.objects.values("external_id").get(pk=group.pk)
        record_change(stored, before, {"external_id": group.external_id})
    assign(stored, {"name": name, "key": group.key})
    group.modified_at = now
    group.save()
    raise_version(group.tenant_id)
    return group


def _is_members(name: str) -> bool:
    return name.lower() in ("members", f"{Group.__schema__}:members".lower())


def _split(body: Any) -> tuple[Any, Any]:
    """A group's other attributes, and its members."""
    if not isinstance(body, dict):
        return body, None
    members = next((value for name, value in body.items() if _is_members(name)), None)
    return {name: value for name, value in body.items() if not _is_members(name)}, members


def _apply_to_members(tenant: Tenant, group: ScimGroup, operation: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields what is left of the operation."""
    op, value = str(operation.get("op")).lower(), operation.get("value")
    if op not in ("add", "remove", "replace") or not isinstance(operation.get("path") or "", str):
        yield operation  # The library says what is wrong with it.
        return
    path = bound(scim.Path, Group)(operation.get("path") or "")
    if path.model and op != "remove":
        rest, members = _split(value)
        if rest != value:
            _change_members(group, op, members)
        yield operation | {"value": rest}
    elif not ((target := path.resolve()) and target.field_name == "members"):
        yield operation
    elif target.sub_field_name or (path.value_filter and op != "remove"):
        raise scim.MutabilityException(detail="A member cannot be edited. Remove it, and add another.")
    elif path.value_filter:
        selected = pushed_users(tenant).filter(users_selected_by(path.value_filter))
        _write_members(group, list(selected.values_list("person", flat=True)), _REMOVE)
    elif op != "remove" and "value" not in operation:
        raise scim.InvalidValueException(detail=f"Give the `value` to {op}: a list of members.")
    else:
        _change_members(group, "replace" if op == "remove" and value is None else op, value)


def _change_members(group: ScimGroup, op: str, members: Any) -> None:
    entries = [] if members is None else members if isinstance(members, list) else [members]
    ids = [attributes(entry).get("value") for entry in entries]
    if not all(isinstance(scim_id, str) for scim_id in ids):
        raise scim.InvalidValueException(detail='Give each member as {"value": "<the id of a user>"}.')
    found = fetch(_USERS, tenant=group.tenant_id, ids=ids)
    strangers = {scim_id for scim_id, person, _ in found if person is None}
    nested = strangers and _groups_among(strangers, entries, group.tenant_id)
    if (unknown := strangers - nested) and op != "remove":
        raise scim.InvalidValueException(detail=f"No user has the id {min(unknown)[:100]!r}. Create the user first.")
    _note_nested(group, op, strangers)
    people = [person for _, person, deleted in found if person and not deleted]
    _write_members(group, people, *{"add": [_ADD], "remove": [_REMOVE], "replace": [_REMOVE_OTHERS, _ADD]}[op])


def _write_members(group: ScimGroup, people: list[int], *statements: str) -> None:
    counts = {
        "added" if each is _ADD else "removed": execute(each, group=group.group_id, people=people)
        for each in statements
    }
    if any(counts.values()):
        record("group.members_changed", group.group, counts)


def _groups_among(ids: set[str], entries: list[Any], tenant_id: int) -> set[str]:
    """Entra gives a member no `type`, and a group that another provider calls one may not have been pushed yet."""
    declared = {entry["value"] for entry in map(attributes, entries) if str(entry.get("type")).lower() == "group"}
    pushed = ScimGroup.objects.filter(tenant=tenant_id, scim_id__in=ids).values_list("scim_id", flat=True)
    return declared.union(pushed)


def _note_nested(group: ScimGroup, op: str, ids: set[str]) -> None:
    """A note stands for as long as the provider takes that group for a member."""
    given = {f"The member {scim_id[:100]!r} is a group, and was left out. Push its users instead." for scim_id in ids}
    held = set(group.notes.splitlines())
    notes = {"add": held | given, "remove": held - given, "replace": given}[op]
    group.notes = "\n".join(sorted(notes)[:MOST_NOTES])
