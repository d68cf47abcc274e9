"""Addresses that get nothing. Each suppression holds in one tenant, for whoever has that address."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import BigIntegerField, Exists, OuterRef, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, Lower

from audiences.models import Address, Person, Suppression, Tenant
from audiences.routing.channels import CHANNELS, EMAIL
from messages_project.core.database.sql import Prepared, fetch

# So long can an operator undo a provider's word that a device is gone.
GONE_DEVICES_KEPT = timedelta(days=30)

# Relies on an_address_is_suppressed_once.
IS_SUPPRESSED = f"""EXISTS (
    SELECT FROM audiences_suppression
    WHERE tenant_id = p.tenant_id AND address = lower(p.email) AND channel = '{EMAIL.name}'
)"""
_SUPPRESSED = Prepared(f"SELECT id FROM audiences_person p WHERE id = ANY(%(ids)s::bigint[]) AND {IS_SUPPRESSED}")
# What a suppression and an `Address` have in common, if it is of that address.
_KEY = ("tenant_id", "channel", "address", "provider")
_SAME = {name: OuterRef(name) for name in _KEY}


def suppressed_among(person_ids: Collection[int]) -> set[int]:
    """The people whose mail address is suppressed."""
    return {person for (person,) in fetch(_SUPPRESSED, ids=list(person_ids))} if person_ids else set()


def of_the_address() -> QuerySet[Suppression]:
    """For a query of `Address`, as is `is_suppressed`."""
    return Suppression.objects.filter(**_SAME)


def is_suppressed(**conditions: object) -> Exists:
    return Exists(of_the_address().filter(**conditions))


def suppress(person: Person, address: str, detail: str, *, now: datetime) -> None:
    """A mail address, at every provider. One that is suppressed already keeps its first words."""
    row = Suppression(
        tenant_id=person.tenant_id, person=person, address=Lower(Value(address)), detail=detail, since=now
    )
    Suppression.objects.bulk_create([row], ignore_conflicts=True)


def _key_of(address: Address) -> dict[str, object]:
    return {name: getattr(address, name) for name in _KEY}


def suppress_addresses(addresses: Collection[Address], detail: str, *, now: datetime, stopped_sender: str = "") -> None:
    """Each at its own provider. They are written in one order, so that two writers cannot deadlock."""
    reason = Suppression.Reason.STOPPED if stopped_sender else Suppression.Reason.BOUNCED
    why = {"reason": reason, "stopped_sender": stopped_sender, "detail": detail, "since": now}
    in_order = sorted(addresses, key=lambda each: (each.tenant_id, each.provider))
    rows = [Suppression(**_key_of(each), person_id=each.person_id, **why) for each in in_order]
    Suppression.objects.bulk_create(rows, ignore_conflicts=True)


def lift(address: Address) -> None:
    Suppression.objects.filter(**_key_of(address)).delete()


def stops_from(number: str) -> QuerySet[Suppression]:
    """In every tenant. Relies on stop_in_any_tenant."""
    return Suppression.objects.filter(address=number, reason=Suppression.Reason.STOPPED)


def suppressions_of(tenant: Tenant) -> QuerySet[Suppression]:
    return Suppression.objects.filter(tenant=tenant)


def _holder(*, but: Collection[int] = ()) -> Coalesce:
    """For a query of `Suppression`: the id of someone who has its address now, or null."""
    by_mail = Person.objects.alias(lowered=Lower("email"), channel=Value(EMAIL.name)).filter(
        tenant=OuterRef("tenant"), lowered=OuterRef("address"), channel=OuterRef("channel")
    )
    return Coalesce(
        Subquery(by_mail.exclude(pk__in=but).exclude(email="").values("pk")[:1]),
        Subquery(Address.objects.filter(**_SAME).exclude(person__in=but).values("person")[:1]),
        output_field=BigIntegerField(),
    )


def suppressions_about(tenant: Tenant, people: Collection[int]) -> QuerySet[Suppression]:
    """Of their addresses, and of any that they had before."""
    mailboxes = Person.objects.filter(pk__in=people).values_list(Lower("email"))
    registered = Address.objects.filter(person__in=people)
    ours = suppressions_of(tenant).filter(channel__in=CHANNELS).values("pk")
    # A union, since an OR would read all the tenant's.
    found = ours.filter(person__in=people).union(
        ours.filter(channel=EMAIL.name, address__in=mailboxes),
        ours.filter(Exists(registered.filter(**_SAME)), address__in=registered.values("address")),
    )
    return Suppression.objects.filter(pk__in=found)


def pass_on_suppressions(tenant: Tenant, people: Collection[int]) -> None:
    """Before these people are erased. What someone else has stays suppressed, without words that may name them."""
    theirs = suppressions_about(tenant, people).alias(heir=_holder(but=people))
    theirs.filter(heir=None).delete()
    theirs.filter(person__in=people).exclude(heir=None).update(person=_holder(but=people), detail="")


def unused_suppressions(tenant: Tenant, before: datetime) -> QuerySet[Suppression]:
    """Old ones of addresses that nobody has any more."""
    return suppressions_of(tenant).alias(holder=_holder()).filter(holder=None, since__lt=before)
