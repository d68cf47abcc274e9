"""For your own tests: the real outbox and relay, with a fake in place of the server."""

from typing import Any, Self

from django.conf import settings
from django.test import override_settings

from messages_client import Record
from messages_client.testing import FakeClient, Sent
from messages_client.testing.server import URL
from messages_django.models import OutboxEntry, outbox
from messages_django.people import plain_people
from messages_django.receiving import receive
from messages_django.relay import send_batch

__all__ = ["FakeOutbox"]


class FakeOutbox(FakeClient):
    """While it is entered, `connect()` and the relay talk to it. In a `TestCase`, use `self.enterContext`."""

    def __enter__(self) -> Self:
        fake = {"URL": URL, "TOKEN": "fake", "HTTP": self.http}
        self._settings = override_settings(MESSAGES=getattr(settings, "MESSAGES", {}) | fake)
        self._settings.enable()
        return self

    def __exit__(self, *_: object) -> None:
        self._settings.disable()

    def relay(self) -> None:
        """Sends what waits, and fails the test if any of it is refused."""
        while send_batch(self, at_once=True):
            pass
        done = (OutboxEntry.State.SENT, OutboxEntry.State.CANCELLED)
        if failed := outbox().exclude(state__in=done).order_by("pk"):
            raise AssertionError("\n".join(f"{entry} is {entry.state}. {entry.problem}" for entry in failed))

    @property
    def events(self) -> list[dict[str, Any]]:
        self.relay()
        return super().events

    def sent(
        self, *, to: object = None, type: str | None = None, subject: str | None = None, tenant: str | None = None
    ) -> list[Sent]:
        """Relays first. `to` may be a user, as in `publish`."""
        self.relay()
        return super().sent(to=plain_people(to), type=type, subject=subject, tenant=tenant)

    def record(self, type: str, *about: Sent, person: object = None, channel: str = "email", **data: Any) -> Record:
        """Also sends `activity_received` with it, as the webhook would. `person` may be a user."""
        record = super().record(type, *about, person=plain_people(person), channel=channel, **data)
        receive([record])
        return record
