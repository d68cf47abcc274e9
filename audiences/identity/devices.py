"""A device belongs to whoever was last at it. People with one mail address are one human, and may share it."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Lower

from audiences.locks import lock_people, people_changed
from audiences.models import Address, Person
from audiences.routing.channels import PUSH
from messages_project.core.audit_log.recording import record_each
from messages_project.core.database.sql import execute


def registrations_of(device: str) -> QuerySet[Address]:
    """In every tenant. Relies on address_in_any_tenant."""
    return Address.objects.filter(address=device, channel=PUSH.name)


@transaction.atomic(savepoint=False)
def take_device(device: str, person_id: int, *, among: Q | None = None, now: datetime) -> None:
    """Removes others' registrations of it. Joins the caller's transaction, which holds nobody's lock, or owns one."""
    # Two people who want one device take turns, so that the second finds the first.
    execute("SELECT pg_advisory_xact_lock(hashtext(%(device)s))", device=f"device {device}")
    others = registrations_of(device).filter(among or Q()).exclude(person=person_id)
    if not (owners := set(others.values_list("person", flat=True))):
        return
    lock_people({person_id, *owners})
    if email := Person.objects.filter(pk=person_id).values_list("email", flat=True).first():
        namesakes = Person.objects.alias(folded=Lower("email")).filter(pk__in=owners, folded=Lower(Value(email)))
        owners -= set(namesakes.values_list("pk", flat=True))
    record_each("address.removed", taken := others.filter(person__in=owners))
    taken.delete()
    people_changed(owners, now=now)
