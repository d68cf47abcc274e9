"""A client for your own tests, with no server behind it. Needs the `checks` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import httpx

from messages_client.activity import Record, RecordData, RecordEntry
from messages_client.client import AsyncClient, Client
from messages_client.contract import RECORD_TYPES
from messages_client.testing.ledger import Sent
from messages_client.testing.server import URL, FakeServer
from messages_client.transport import Retry

__all__ = ["FakeClient", "Sent"]

_TOKEN, _ONCE = "fake", Retry(attempts=1)


class FakeClient(Client):
    """The real client, with a server in memory in place of the network. It never retries."""

    def __init__(self) -> None:
        self._server = FakeServer()
        self.http = httpx.Client(transport=httpx.MockTransport(self._server.answer))
        super().__init__(URL, _TOKEN, retry=_ONCE, http=self.http)

    def async_client(self) -> AsyncClient:
        """An `AsyncClient` that talks to the same fake."""
        http = httpx.AsyncClient(transport=httpx.MockTransport(self._server.answer))
        return AsyncClient(URL, _TOKEN, retry=_ONCE, http=http)

    @property
    def events(self) -> list[dict[str, Any]]:
        """Every accepted CloudEvent, once and in order, with corrections, resolutions and what was retracted."""
        return [record.event for record in self._server.ledger.records.values()]

    def sent(
        self, *, to: object = None, type: str | None = None, subject: str | None = None, tenant: str | None = None
    ) -> list[Sent]:
        """What still stands, oldest first and as corrected. `to` is a person's id, or a key whose text is one."""
        return [
            each
            for each in self._server.ledger.standing()
            if (to is None or str(to) in each.people)
            and type in (None, each.type)
            and subject in (None, each.subject)
            and tenant in (None, each.tenant)
        ]

    def record(self, type: str, *about: Sent, person: object = None, channel: str = "email", **data: Any) -> Record:
        """Adds a record to the activity feed, to which the fake adds none by itself. `data` has its other members.

        `about` is from `sent`, and gives the tenant. It gives the person too, if it reached only one.
        """
        if type not in RECORD_TYPES:
            raise ValueError(f"{type!r} is not a type of record. Use one of: {', '.join(RECORD_TYPES)}.")
        tenants = {data["tenant"]} if "tenant" in data else {each.tenant for each in about}
        if len(tenants) != 1:
            raise ValueError("Give what `sent` returned in one tenant, or give `tenant`.")
        members: dict[str, Any] = {"state": "complete", "outcomes": {}}
        if type != "messages.completed":
            people = {id for each in about for id in each.people} if person is None else {str(person)}
            if len(people) != 1:
                raise ValueError(f"Give `person`, since this reached {len(people)} people.")
            members = {"person": people.pop(), "channel": channel}
        members |= {
            "tenant": tenants.pop(),
            "entries": [RecordEntry(each.source, each.id, each.type) for each in about],
        }
        record = Record(str(uuid4()), type, datetime.now(UTC), RecordData(**members | data))
        self._server.activity.append(record)
        return record

    def mark_sensitive(self, *types: str) -> None:
        """The receipts of later events of these types say `sensitive`, as if their category were so in every tenant."""
        self._server.ledger.sensitive_types.update(types)

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Within it, every call raises `NoAnswer` and has no effect."""
        self._server.is_down = True
        try:
            yield
        finally:
            self._server.is_down = False
