import pytest

from tests.support.clients import ok
from tests.support.services import SERVICES

every_kind = pytest.mark.parametrize("service", SERVICES, indirect=True)


def kinds(*names):
    return pytest.mark.parametrize("service", names, indirect=True)


def offer(backend, provider, address, person="ada", **more):
    return backend.post(
        f"{backend.tenant}/addresses", {"person": person, "provider": provider, "address": address} | more
    )


def register(backend, service, number=0, person="ada"):
    return ok(offer(backend, service.name, service.address(number), person))


def addresses(backend, person="ada"):
    return [item["address"] for item in backend.all(f"{backend.tenant}/addresses", person=person)]


def outcome(publisher, event, channel):
    """Of an event for one person."""
    [(name, count)] = publisher.outcomes(event)[channel].items()
    assert count == 1
    return name
