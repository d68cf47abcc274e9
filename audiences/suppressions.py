"""Addresses that are known to be dead. Each holds in one tenant, for whoever has that address."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Lower

from audiences.models import Address, Person, Suppression, Tenant
from audiences.routing.channels import EMAIL, Channel
from messages_project.core.database.sql import Prepared, fetch

# Relies on an_address_is_suppressed_once.
IS_SUPPRESSED = f"""EXISTS (
    SELECT FROM audiences_suppression
    WHERE tenant_id = p.tenant_id AND address = lower(p.email) AND channel = '{EMAIL.name}'
)"""
_SUPPRESSED = Prepared(f"SELECT id FROM audiences_person p WHERE id = ANY(%(ids)s::bigint[]) AND {IS_SUPPRESSED}")


def suppressed_among(person_ids: Collection[int]) -> set[int]:
    """The people whose mail address is suppressed."""
    return {person for (person,) in fetch(_SUPPRESSED, ids=list(person_ids))} if person_ids else set()


def is_suppressed() -> Exists:
    """For a query of `Address`."""
    same = {"tenant": OuterRef("tenant"), "channel": OuterRef("channel"), "address": Lower(OuterRef("address"))}
    return Exists(Suppression.objects.filter(**same))


def suppress(person: Person, address: str, detail: str, *, now: datetime, channel: Channel = EMAIL) -> None:
    """An address that is suppressed already keeps its first reason."""
    row = Suppression(
        tenant_id=person.tenant_id,
        person=person,
        channel=channel.name,
        address=Lower(Value(address)),
        detail=detail,
        since=now,
    )
    Suppression.objects.bulk_create([row], ignore_conflicts=True)


def suppressions_of(tenant: Tenant, address: str | None = None) -> QuerySet[Suppression]:
    held = Suppression.objects.filter(tenant=tenant)
    return held if address is None else held.filter(address=Lower(Value(address)))


def suppressions_about(person: Person) -> QuerySet[Suppression]:
    """Of their addresses, and of any that they had before."""
    theirs = Q(address=Lower(Value(person.email))) | Q(address__in=person.addresses.values_list(Lower("address")))
    return suppressions_of(person.tenant).filter(Q(person=person) | theirs)


def unused_suppressions(tenant: Tenant, before: datetime) -> QuerySet[Suppression]:
    """Old ones of addresses that nobody has any more."""
    holders = Person.objects.alias(lowered=Lower("email")).filter(tenant=tenant, lowered=OuterRef("address"))
    registered = Address.objects.filter(tenant=tenant).values_list(Lower("address"))
    return suppressions_of(tenant).filter(~Exists(holders), since__lt=before).exclude(address__in=registered)
