"""Writes to a tenant's mirror of people, groups and roles. REST, CSV, SCIM and the admin all come through here."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import F
from pydantic_core import to_json

from audiences.locks import lock_people, people_changed
from audiences.models import Directory, Group, Person, Tenant
from audiences.models.people import search_text
from audiences.names import fold
from audiences.preferences import patched, people_unsubscribed, stored_preferences, unsubscribes
from audiences.schemas import PersonRecord, WriteCounts
from messages_project.core import clock
from messages_project.core.audit_log.recording import is_recording, record, record_change
from messages_project.core.database.sql import execute, fetch
from messages_project.core.problems import Fault, Invalid
from messages_project.core.queue.wakeups import Queue, wake_after_commit

CHUNK = 5000
_LISTS = {Group.Kind.GROUP: "groups", Group.Kind.ROLE: "roles"}


class _Details(NamedTuple):
    email: str = ""
    name: str = ""
    timezone: str = ""
    active: bool = True
    guest: bool = False
    language: str = ""

    def updated_by(self, record: PersonRecord) -> "_Details":
        given = record.model_fields_set
        return _Details._make([getattr(record if name in given else self, name) for name in self._fields])


_NEW = _Details()

# Relies on an_id_names_one_person.
_FIND = """
    SELECT external_id, id, email, name, timezone, active, guest, language, erasure_id FROM audiences_person
    WHERE tenant_id = %(tenant)s AND external_id = ANY(%(ids)s::text[])
"""
# The rows are sent as JSON, since the driver would write an array one member at a time, in Python.
_UPSERT = """
    INSERT INTO audiences_person (tenant_id, external_id, email, name, timezone, active, guest, language, search_text)
    SELECT %(tenant)s, r->>0, r->>1, r->>2, r->>3, (r->4)::boolean, (r->5)::boolean, r->>6, r->>7
    FROM jsonb_array_elements(%(rows)s) r
    ON CONFLICT (tenant_id, external_id) DO UPDATE
        SET email = excluded.email, name = excluded.name, timezone = excluded.timezone, active = excluded.active,
            guest = excluded.guest, language = excluded.language, search_text = excluded.search_text
    RETURNING external_id, id
"""
_SET_PREFERENCES = """
    UPDATE audiences_person person SET preferences = given.preferences
    FROM json_to_recordset(%(rows)s) AS given(id bigint, preferences jsonb) WHERE person.id = given.id
"""
_ADD_MEMBERS = """
    INSERT INTO audiences_membership (person_id, group_id)
    SELECT * FROM unnest(%(people)s::bigint[], %(groups)s::bigint[])
"""
_MEMBERSHIPS = """
    SELECT person_id, group_id, id FROM audiences_membership
    WHERE person_id = ANY(%(people)s::bigint[])
      AND (SELECT kind FROM audiences_group WHERE id = group_id) = %(kind)s
"""
_GROUPS = """
    SELECT kind, name FROM audiences_group
    WHERE id IN (SELECT group_id FROM audiences_membership WHERE person_id = %(person)s) ORDER BY key
"""


def lock_directory(tenant_id: int) -> Directory:
    """Taken before any person, by whatever writes people, groups or memberships."""
    return Directory.objects.select_for_update(no_key=True).get(tenant=tenant_id)


def raise_version(tenant_id: int) -> None:
    Directory.objects.filter(tenant=tenant_id).update(version=F("version") + 1)
    wake_after_commit(Queue.UPKEEP)


@transaction.atomic(savepoint=False)
def write_people(
    tenant: Tenant,
    records: Sequence[PersonRecord],
    *,
    replace: bool = False,
    progress: Callable[[int], None] = lambda done: None,
) -> WriteCounts:
    """Joins the caller's transaction, or owns one. Ids must be distinct. `replace` deactivates everyone else."""
    lock_directory(tenant.pk)
    found = fetch(_FIND, tenant=tenant.pk, ids=[each.id for each in records])
    ids: dict[str, int] = {row[0]: row[1] for row in found}
    before, known = {row[0]: _Details._make(row[2:-1]) for row in found}, set(ids.values())
    after = {each.id: before.get(each.id, _NEW).updated_by(each) for each in records}
    # Those who wait to be erased stay deactivated.
    after |= {name: after[name]._replace(active=False) for name, *_, erasure in found if erasure}

    edited = {ids[name] for name, details in before.items() if after[name] != details}
    left_out = _replaceable(tenant, records) - known if replace else set()
    lock_people(edited | left_out | {ids[r.id] for r in records if r.preferences and r.id in ids})

    only = records[0] if len(records) == 1 and not replace and is_recording() else None
    held = _held(only, ids[only.id], before[only.id]) if only and before else None

    regrouped: set[int] = set()
    for start in range(0, len(records), CHUNK):
        chunk = records[start : start + CHUNK]
        ids |= _store(tenant, {r.id: after[r.id] for r in chunk if after[r.id] != before.get(r.id)})
        for kind, field in _LISTS.items():
            wanted = {ids[r.id]: getattr(r, field) for r in chunk if field in r.model_fields_set}
            regrouped |= _set_memberships(tenant, kind, wanted, known)
        progress(start + len(chunk))
    Person.objects.filter(pk__in=left_out).update(active=False)
    edited |= _patch_preferences(records, ids, known)

    people_changed(edited | left_out, now=clock.now())
    updated = len((edited | regrouped) & known)
    created = len(records) - len(before)
    if created or updated or left_out:
        raise_version(tenant.pk)
    counts = WriteCounts(created=created, updated=updated, unchanged=len(before) - updated, deactivated=len(left_out))
    if not only:
        record("people.imported", tenant, counts.model_dump(include={"created", "updated", "unchanged", "deactivated"}))
    elif created or updated:
        record_change(Person(pk=ids[only.id], tenant=tenant), held, _held(only, ids[only.id], after[only.id]))
    return counts


def _held(given: PersonRecord, person_id: int, details: _Details) -> dict[str, Any]:
    """For the audit log: a person's values, as far as the record could change them."""
    held = {name: value for name, value in details._asdict().items() if value != ""}
    if given.model_fields_set.intersection(_LISTS.values()):
        for kind, name in fetch(_GROUPS, person=person_id):
            held.setdefault(_LISTS[kind], []).append(name)
    if given.preferences and (preferences := stored_preferences(person_id)):
        held["preferences"] = preferences
    return held


def _replaceable(tenant: Tenant, records: Sequence[PersonRecord]) -> set[int]:
    """A list of staff that never mentions guests says nothing about them, unless a directory once had them."""
    active = Person.objects.filter(tenant=tenant, active=True)
    if not any("guest" in record.model_fields_set for record in records):
        active = active.exclude(guest=True, scim_user=None)
    return set(active.values_list("pk", flat=True))


def _store(tenant: Tenant, people: dict[str, _Details]) -> dict[str, int]:
    if not people:
        return {}
    rows = [(name, *each, search_text(each.name, each.email)) for name, each in people.items()]
    return dict(fetch(_UPSERT, tenant=tenant.pk, rows=to_json(rows).decode()))


def _patch_preferences(records: Sequence[PersonRecord], ids: dict[str, int], known: set[int]) -> set[int]:
    """Returns the people whose preferences changed. Only one who was `known` before can have been subscribed."""
    patches = {ids[r.id]: (place, r.preferences.named()) for place, r in enumerate(records) if r.preferences}
    changed, leaving = {}, []
    for person, before in Person.objects.filter(pk__in=patches).values_list("pk", "preferences"):
        place, patch = patches[person]
        try:
            if (after := patched(before, patch)) != before:
                changed[person] = after
        except Invalid as invalid:
            raise Invalid(Fault((place, "preferences", *at), detail) for at, detail, _ in invalid.faults) from None
        if person in known and unsubscribes(before, after):
            leaving.append(person)
    if leaving:
        people_unsubscribed(leaving, now=clock.now())
    if changed:
        execute(
            _SET_PREFERENCES, rows=to_json([{"id": pk, "preferences": new} for pk, new in changed.items()]).decode()
        )
    return set(changed)


def _set_memberships(
    tenant: Tenant, kind: Group.Kind, names_by_person: dict[int, list[str]], known: set[int]
) -> set[int]:
    """Returns the people whose memberships changed. Only one who was `known` before can have had any."""
    if not names_by_person:
        return set()
    named = [name for names in names_by_person.values() for name in names]
    group_ids, keys = ensure_groups(tenant, kind, named), {name: fold(name) for name in set(named)}
    wanted = {(person, group_ids[keys[name]]) for person, names in names_by_person.items() for name in names}
    people = [person for person in names_by_person if person in known]
    held = {row[:2]: row[2] for row in fetch(_MEMBERSHIPS, people=people, kind=kind.value)}
    if ended := held.keys() - wanted:
        execute("DELETE FROM audiences_membership WHERE id = ANY(%(ids)s)", ids=[held[pair] for pair in ended])
    if begun := sorted(wanted - held.keys()):
        execute(_ADD_MEMBERS, people=[pair[0] for pair in begun], groups=[pair[1] for pair in begun])
    return {person for person, _ in [*ended, *begun]}


def ensure_groups(tenant: Tenant, kind: Group.Kind, names: list[str]) -> dict[str, int]:
    """A group keeps the spelling in which it was first named."""
    spellings = {fold(name): name.strip() for name in reversed(names)}
    known = dict(Group.objects.filter(tenant=tenant, kind=kind, key__in=spellings).values_list("key", "pk"))
    new = [Group(tenant=tenant, kind=kind, key=key, name=spellings[key]) for key in spellings if key not in known]
    return known | {group.key: group.pk for group in Group.objects.bulk_create(new)}
