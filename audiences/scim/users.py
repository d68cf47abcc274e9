"""Pushed users. Each function owns its transaction."""

from datetime import datetime
from typing import Any
from uuid import uuid4

import scim2_models as scim
from django.db import transaction
from scim2_models import Context

from audiences.directory.settings import DirectorySettings
from audiences.directory.writing import lock_directory, write_people
from audiences.models import ScimGroup, ScimUser, Tenant
from audiences.queries import person_named
from audiences.schemas import PersonRecord, WriteCounts
from audiences.scim.identity import LINK_COLUMNS, Unplaceable, UserLink, place
from audiences.scim.resources import operations_of
from audiences.scim.storage import access_resource, bounded, describe, pushed_users
from audiences.scim.tolerance import TolerantReader
from audiences.scim.user_details import IdAttribute, UserDetails, details_of
from messages_project.core.audit_log.differences import differences
from messages_project.core.audit_log.recording import record
from messages_project.core.problems import TooLarge
from messages_project.core.queue.work import storable

MOST_OPERATIONS = 200


@transaction.atomic(durable=True)
def create(tenant: Tenant, body: Any, *, now: datetime) -> ScimUser:
    reader = TolerantReader()
    resource = reader.user(bounded(body), Context.RESOURCE_CREATION_REQUEST)
    lock_directory(tenant.pk)
    user = ScimUser(tenant=tenant, scim_id=str(uuid4()), created_at=now)
    details = _describe(tenant, user, resource, reader.notes, now)
    person_id = _place(tenant, details)
    former = ScimUser.objects.filter(person__tenant=tenant, person__external_id=person_id).first()
    counts = _mirror(tenant, person_id, details, before=former.document if former else {})
    user.pk = former.pk if former else None
    user.person = person_named(tenant, person_id)
    user.save()
    if counts.unchanged:
        record("scim_user.created", user)
    return user


@transaction.atomic(durable=True)
def replace(tenant: Tenant, scim_id: str, body: Any, *, now: datetime) -> ScimUser:
    user, reader = _lock(tenant, scim_id), TolerantReader()
    resource = reader.user(bounded(body), Context.RESOURCE_REPLACEMENT_REQUEST)
    return _update(tenant, user, resource, reader.notes, now)


@transaction.atomic(durable=True)
def patch(tenant: Tenant, scim_id: str, body: Any, *, now: datetime) -> ScimUser:
    operations = operations_of(bounded(body))
    if len(operations) > MOST_OPERATIONS:
        raise TooLarge(f"A PATCH of a user takes at most {MOST_OPERATIONS} operations. Send fewer at a time.")
    user, reader = _lock(tenant, scim_id), TolerantReader()
    resource = reader.patched(user.document | {"id": scim_id}, operations)
    return _update(tenant, user, resource, reader.notes, now)


@transaction.atomic(durable=True)
def delete(tenant: Tenant, scim_id: str, *, now: datetime) -> None:
    """The person stays, inactive and in no group."""
    user = _lock(tenant, scim_id)
    ScimGroup.objects.filter(group__memberships__person=user.person).update(modified_at=now)
    if write_people(tenant, [PersonRecord(id=user.person.external_id, active=False, groups=[])]).unchanged:
        record("scim_user.removed", user)
    user.deleted, user.modified_at = True, now
    user.save(update_fields=["deleted", "modified_at"])


def _lock(tenant: Tenant, scim_id: str) -> ScimUser:
    lock_directory(tenant.pk)
    return access_resource(pushed_users(tenant).select_related("person"), scim_id)


def _id_attribute(tenant: Tenant) -> IdAttribute:
    return DirectorySettings.model_validate(tenant.directory).person_id


def _update(tenant: Tenant, user: ScimUser, resource: scim.Resource[Any], notes: list[str], now: datetime) -> ScimUser:
    before = user.document
    counts = _mirror(tenant, user.person.external_id, _describe(tenant, user, resource, notes, now), before=before)
    user.save()
    if user.document != before and not counts.updated:  # The values could name a manager, who may be erased.
        record("scim_user.changed", user, {"attributes": list(differences(before, user.document))})
    return user


def _describe(
    tenant: Tenant, user: ScimUser, resource: scim.Resource[Any], notes: list[str], now: datetime
) -> UserDetails:
    describe(user, resource, named_by="userName", now=now)
    if pushed_users(tenant).filter(key=user.key).exclude(scim_id=user.scim_id).exists():
        raise scim.UniquenessException(detail="Another user has this userName. Change that user, or use another name.")
    details = details_of(user.document | {"id": user.scim_id}, _id_attribute(tenant))
    user.claim = details.claim or user.claim
    user.notes = "\n".join(map(storable, dict.fromkeys([*notes, *details.notes])))
    return details


def _place(tenant: Tenant, details: UserDetails) -> str:
    links = ScimUser.objects.order_by("modified_at").values_list(*LINK_COLUMNS)
    namesakes = [UserLink(*row) for row in links.filter(tenant=tenant, claim=details.claim)]
    holder = links.filter(person__tenant=tenant, person__external_id=details.person_id).first()
    try:
        return place(
            details, ScimUser.PUSHED, _id_attribute(tenant), namesakes=namesakes, holder=holder and UserLink(*holder)
        )
    except Unplaceable as error:
        refusal = scim.UniquenessException if details.person_id else scim.InvalidValueException
        raise refusal(detail=str(error)) from None


def _mirror(tenant: Tenant, person_id: str, details: UserDetails, *, before: dict[str, Any]) -> WriteCounts:
    """A field that the directory has never given keeps the value that REST or a file gave it."""
    earlier = details_of(before, "userName")
    fields: dict[str, Any] = {
        name: getattr(details, name)
        for name in ("email", "name", "timezone", "language", "roles")
        if getattr(details, name) or getattr(earlier, name)
    }
    return write_people(tenant, [PersonRecord.model_construct(id=person_id, active=details.active, **fields)])
