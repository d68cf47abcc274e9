"""Registering and removing addresses. What waits for a person who loses one follows at once."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q

from audiences.identity.devices import take_device
from audiences.locks import lock_people, people_changed
from audiences.models import Address, Person, Tenant
from audiences.routing.channels import CHANNELS, SMS
from audiences.suppressions import is_suppressed, lift
from digests.addresses.opting_out import inherit_stops
from digests.addresses.queries import kinds_with_addresses
from messages_project.core.audit_log.recording import record, record_each
from messages_project.core.problems import Fault, Invalid, NotFound

MOST_ON_A_CHANNEL = 10


def checked_address(tenant: Tenant, provider: str, given: Any) -> Address:
    """Unsaved, and with no person yet. Raises `Invalid`."""
    if not (kind := kinds_with_addresses(tenant).get(provider)):
        detail = "This tenant lists no provider of push, SMS or chat by that name. See its `providers`."
        raise Invalid.at("provider", detail=detail)
    try:
        address, details = kind.read_address(given)
    except Invalid as invalid:
        raise Invalid(Fault(("address", *fault.location), fault.detail) for fault in invalid.faults) from None
    except ValueError as error:
        raise Invalid.at("address", detail=str(error)) from None
    return Address(tenant=tenant, provider=provider, channel=kind.channel, address=address, details=details)


def _told(address: Address) -> dict[str, str]:
    """For the audit log. Any other address could be a credential."""
    return {"provider": address.provider} | ({"number": address.address} if address.channel == SMS.name else {})


def register_address(person: Person, provider: str, given: Any, *, label: str = "", now: datetime) -> Address:
    """Owns its transaction, or joins the caller's. A repeat keeps the address's id and its place."""
    new = checked_address(person.tenant, provider, given)
    with transaction.atomic(savepoint=False):
        if CHANNELS[new.channel].reaches_devices:
            # To another tenant's own provider, the same text may mean another device.
            take_device(new.address, person.pk, among=Q(provider=provider) | Q(tenant=new.tenant), now=now)
        if not lock_people([person.pk]):
            raise NotFound("The person has just been erased.")
        changes = {"details": new.details} | ({"label": label} if label else {})
        address, is_new = Address.objects.update_or_create(
            person=person,
            provider=provider,
            address=new.address,
            defaults=changes,
            create_defaults=changes | {"tenant": new.tenant, "channel": new.channel, "since": now},
        )
        if is_new:
            record("address.added", address, _told(address))
        if CHANNELS[new.channel].reaches_devices:
            lift(address)  # A device that registers is not gone.
        elif is_new:
            inherit_stops(address, now=now)
        others = Address.objects.filter(person=person, channel=new.channel).exclude(pk=address.pk)
        surplus = Address.objects.filter(pk__in=others.order_by(is_suppressed(), "-pk")[MOST_ON_A_CHANNEL - 1 :])
        record_each("address.removed", surplus)
        surplus.delete()
        people_changed([person.pk], now=now)
    return address


@transaction.atomic(savepoint=False)
def remove_address(address: Address, *, now: datetime) -> None:
    """Owns its transaction, or joins the caller's."""
    if lock_people([address.person_id]):
        if Address.objects.filter(pk=address.pk).delete()[0]:
            record("address.removed", address, _told(address))
        people_changed([address.person_id], now=now)
