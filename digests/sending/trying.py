"""An operator's test of a provider. It is no digest: it passes an open circuit, and leaves no record."""

import time
import uuid
from contextlib import closing
from datetime import datetime

from django.conf import settings
from django.utils.html import format_html

from audiences.models import Person, Tenant
from audiences.routing.channels import CHANNELS
from digests.channels import Destination, Outgoing, Result
from digests.composing.fitting import ShortMessage
from digests.composing.senders import sender_of
from digests.models import Attempt, Digest, Render
from digests.providers.registry import LoadedProvider
from digests.sending.connections import Connection

TIMEOUT_SECONDS = 10


def _render(provider: LoadedProvider, tenant: Tenant) -> Render:
    title, channel = "A test from Messages", CHANNELS[provider.kind.channel]
    words = f"This is a test from Messages. The provider {provider.name} can send for {tenant.display_name}."
    if channel.registers_addresses:
        message = ShortMessage(title=title, body=words, url=settings.BASE_URL, language="en")
        return Render(subject=title, text=message.model_dump_json(), publications=[])
    html = format_html("<p>{}</p>", words)
    return Render(sender=sender_of(tenant), subject=title, text=words, html=html, publications=[])


def send_test(
    provider: LoadedProvider, tenant: Tenant, address: str, *, now: datetime, render: Render | None = None
) -> Result:
    """With no `render`, a few words from the tenant's sender, since that is what a provider most often refuses."""
    deadline, channel = time.monotonic() + 2 * TIMEOUT_SECONDS, provider.kind.channel

    def give_up_in_time() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError("The server has not answered yet.")

    person = Person(tenant=tenant, external_id="test", email=address)
    digest = Digest(tenant=tenant, person=person, channel=channel, mode="instant", send_token=uuid.uuid4().hex)
    outgoing = Outgoing(
        digest=digest,
        render=render or _render(provider, tenant),
        attempt=Attempt(number=1, allowed=1, provider=provider.name, to=address, started_at=now),
        timeout=TIMEOUT_SECONDS,
        may_proceed=lambda: True,
        keep_alive=give_up_in_time,
        destination=Destination(provider.name, address),
    )
    with closing(Connection()) as connection:
        return connection.call(provider, outgoing)
