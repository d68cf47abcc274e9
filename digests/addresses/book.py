"""The address book of push, SMS and chat."""

import json
from collections.abc import Mapping
from datetime import datetime
from urllib.parse import urlsplit

from audiences.addresses import StoredAddress, addresses_of
from audiences.models import Address, Person
from audiences.routing.channels import Channel
from audiences.routing.cohorts import Cohort
from audiences.suppressions import suppress
from digests.channels import Destination
from digests.models import Attempt


def _destination(stored: StoredAddress) -> Destination:
    if stored.details is None:
        return Destination(stored.provider, stored.address)
    return Destination(
        stored.provider, stored.address, json.loads(stored.details), urlsplit(stored.address).netloc.lower()
    )


class RegisteredAddresses:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def destinations(self, people: Mapping[Person, Cohort]) -> dict[int, list[Destination]]:
        listed = {person.pk: cohort.tenant.provider_channels for person, cohort in people.items()}
        found: dict[int, list[Destination]] = {person: [] for person in listed}
        for stored in addresses_of(listed):
            if listed[stored.person].get(stored.provider) == self._channel.name and not stored.is_suppressed:
                found[stored.person].append(_destination(stored))
        return found

    def give_up(self, attempt: Attempt, detail: str, now: datetime) -> None:
        person = attempt.digest.person
        if self._channel.reaches_devices:
            Address.objects.filter(person=person, provider=attempt.provider, address=attempt.to).delete()
        else:
            suppress(person, attempt.to, detail, now=now, channel=self._channel)
