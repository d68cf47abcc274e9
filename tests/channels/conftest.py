from contextlib import ExitStack

import pytest

from audiences.queries import tenant_named
from digests.providers.registry import adapters
from messages_project.setup.applying import apply_setup
from tests.channels.services import SERVICES
from tests.channels.support import register
from tests.support.world import configure


@pytest.fixture
def serve(world, clock, secure):
    """Starts a kind's service, and lists it among acme's providers. Everything but mail leaves at once."""
    configure(default={"email": "off", "sms": "instant"}, digests={"all": {"max_send_attempts": 3, "backoff": ["1m"]}})

    def start(kind, *channel, name=None, **settings):
        service = SERVICES[kind](*channel)
        service.name = name or kind
        stack.enter_context(secure(service) if kind == "webpush" else service)
        listed = {"acme": {"providers": [*tenant_named("acme").providers, service.name]}}
        apply_setup({"providers": {service.name: service.settings | settings}, "tenants": listed})
        return service

    with ExitStack() as stack:
        yield start
        for channel in ("push", "sms", "chat"):
            adapters.close_idle(channel)


@pytest.fixture
def service(request, serve, backend):
    """One at which Ada has an address. It is a webhook for chat, unless the test names its kinds."""
    started = serve(*getattr(request, "param", "webhook").split())
    register(backend, started)
    return started
