"""Erasure by API. The runtime role may delete nobody, so it records the request, and `messages maintain` acts."""

import logging
from collections.abc import Iterator
from datetime import datetime

from django.db import transaction

from audiences.directory.writing import lock_directory, write_people
from audiences.models import Erasure, Person, Tenant
from audiences.queries import person_named
from audiences.schemas import PersonRecord
from messages_project.core import clock
from messages_project.core.audit_log.recording import record
from messages_project.privacy.erasure import erase_people
from messages_project.privacy.retention import PEOPLE_AT_A_TIME

logger = logging.getLogger(__name__)


@transaction.atomic(durable=True)
def request_erasure(tenant: Tenant, external_id: str, *, by: str, now: datetime) -> Erasure:
    """Owns its transaction. A repeat gives the erasure that is pending."""
    lock_directory(tenant.pk)
    person = person_named(tenant, external_id)
    if person.erasure:
        return person.erasure
    erasure = Erasure.objects.create(tenant=tenant, requested_by=by, requested_at=now)
    write_people(tenant, [PersonRecord(id=external_id, active=False)])
    Person.objects.filter(pk=person.pk).update(erasure=erasure)
    record("erasure.requested", erasure, person_id=person.pk)
    return erasure


def _carry_out(tenant: Tenant, *, now: datetime) -> int:
    pending = Erasure.objects.filter(tenant=tenant, finished_at=None)
    ids = list(pending.order_by("requested_at").values_list("pk", flat=True)[:PEOPLE_AT_A_TIME])
    # There are none if an earlier run was cut short just after this, or if `messages erase` came first.
    if people := list(Person.objects.filter(erasure__in=ids).values_list("pk", flat=True)):
        erase_people(tenant, people, now=now)
    return pending.filter(pk__in=ids).update(finished_at=clock.now())


def carry_out_erasures(*, now: datetime) -> Iterator[str]:
    """Owns its transactions. Tenants take turns, and one that fails holds up no other."""
    failed: list[int] = []
    waiting = Tenant.objects.filter(pk__in=Erasure.objects.filter(finished_at=None).values("tenant")).order_by("key")
    while tenants := list(waiting.exclude(pk__in=failed)):
        for tenant in tenants:
            try:
                yield f"{tenant}: finished {_carry_out(tenant, now=now):,} erasures"
            except Exception:
                logger.exception("The erasures of %s failed and will be tried again", tenant)
                failed.append(tenant.pk)
