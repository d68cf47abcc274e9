"""What the fake has accepted, and what stands of it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from messages_client.answers import Acceptance, BroadcastProgress, Child, Delivery
from messages_client.attachments import Attachment
from messages_client.checking import check_sizes, checked, content_hash, invalid
from messages_client.errors import FieldFault, IdentityConflict, NotFound, refusal
from messages_client.testing.directory import Directory

_CORRECTED = {
    *("title", "body", "format", "url", "actions", "attachments"),
    *("reply_to", "attributes", "language", "translations"),
}


@dataclass(frozen=True, kw_only=True)
class Sent:
    """One publication in one tenant. `people` is its audience, before anyone's preferences or mutes."""

    source: str
    id: str
    tenant: str
    type: str
    subject: str | None
    people: frozenset[str]
    title: str | None  # None if it is left to a template, which the fake does not have.
    body: str | None
    url: str | None
    data: dict[str, Any]
    state: str  # scheduled or complete
    resolved: bool
    attachments: list[Attachment] = field(default_factory=list)  # Each with its `content`.


@dataclass
class Record:
    event: dict[str, Any]
    acceptance: Acceptance
    data: dict[str, Any]  # As corrected.
    original: "Record | None" = None
    reached: dict[str, frozenset[str]] = field(default_factory=dict)  # By tenant.
    sensitive: bool = False
    retracted: bool = False
    resolved_at: datetime | None = None

    def _instant(self, name: str) -> datetime | None:
        return datetime.fromisoformat(self.data[name].upper()) if name in self.data else None

    @property
    def state(self) -> str:
        now, due, end = datetime.now(UTC), self._instant("deliver_at"), self._instant("expires_at")
        if (self.original or self).retracted:
            return "retracted"
        if end and end <= now:
            return "expired"
        return "scheduled" if due and due > now and not self.resolved_at else "complete"

    def _delivery(self, people: frozenset[str]) -> Delivery:
        count = 0 if self.state == "scheduled" else len(people)
        already_sent: dict[str, int] | None = {} if self.original else None
        return Delivery(self.state, None, count, count, already_sent=already_sent, resolved_at=self.resolved_at)

    def receipt(self) -> BroadcastProgress:
        tenant = self.event.get("tenant")
        return BroadcastProgress(
            self.event["source"],
            self.event["id"],
            tenant,
            self.acceptance,
            delivery=self._delivery(self.reached.get(tenant or "", frozenset())),
            sensitive=(self.original or self).sensitive,
            children=[Child(key, self._delivery(people)) for key, people in self.reached.items() if not tenant],
        )


class Ledger:
    def __init__(self) -> None:
        self.records: dict[tuple[str, str], Record] = {}
        self.directories: defaultdict[str, Directory] = defaultdict(Directory)
        self.sensitive_types: set[str] = set()
        self.files: dict[tuple[str, str], bytes] = {}  # By tenant and SHA-256.

    def find(self, source: str, id: str, *, broadcast: bool) -> Record:
        record = self.records.get((source, id))
        if record is None or broadcast == ("tenant" in record.event):
            raise refusal(NotFound, 404, "The fake has accepted nothing with this source and id.")
        return record

    def accept(self, given: Any, *, broadcast: bool) -> tuple[Record, bool]:
        """Also says whether it is new."""
        event = checked(given, broadcast=broadcast)
        identity, data, hash = (event["source"], event["id"]), event["data"], content_hash(event)
        if first := self.records.get(identity):
            if first.acceptance.content_hash != hash:
                raise refusal(IdentityConflict, 409, "This source and id name other content. Give the event a new id.")
            return first, False
        check_sizes(len(each.content or b"") for each in self._attachments(event, data))
        record = Record(event, Acceptance(str(uuid4()), datetime.now(UTC), hash, "fake"), data)
        record.sensitive = event["type"] in self.sensitive_types
        if "replaces" in data:
            self._correct(record)
        elif "resolves" in data:
            self._resolve(record)
        else:
            tenants = data.get("tenants", [event.get("tenant")])
            keys = list(self.directories) if tenants == "all" else tenants
            record.reached = {key: self.directories[key].reached_by(event) for key in keys}
        self.records[identity] = record
        return record, True

    def _attachments(self, event: dict[str, Any], data: dict[str, Any]) -> Iterator[Attachment]:
        for place, each in enumerate(data.get("attachments", ())):
            if (content := self.files.get((event["tenant"], each["sha256"]))) is None:
                raise invalid(
                    FieldFault(f"/data/attachments/{place}/sha256", "This tenant has no such file. Put it first.")
                )
            yield Attachment(content=content, name=each["name"], content_type=each["content_type"])

    def _correct(self, correction: Record) -> None:
        event, data = correction.event, correction.data
        named = self.records.get((event["source"], data["replaces"]))
        if named is None or named.event.get("tenant") != event.get("tenant"):
            raise invalid(FieldFault("/data/replaces", "This tenant has no such publication. Send it first."))
        for name in ("type", "subject"):
            if event.get(name) != named.event.get(name):
                raise invalid(FieldFault(f"/{name}", f"It must be the original's, {named.event.get(name)!r}."))
        original = correction.original = named.original or named
        kept = {name: value for name, value in original.data.items() if name not in _CORRECTED}
        original.data = kept | {name: value for name, value in data.items() if name != "replaces"}

    def _resolve(self, resolution: Record) -> None:
        for record in self.records.values():
            is_alike = all(
                record.event.get(name) == resolution.event.get(name) for name in ("source", "tenant", "subject")
            )
            is_open = "audience" in record.data and not record.resolved_at
            if is_alike and is_open and record.event["type"] in resolution.data["resolves"]:
                if record.state == "scheduled":
                    record.reached = {}
                record.resolved_at = resolution.acceptance.accepted_at

    def standing(self) -> Iterator[Sent]:
        for record in self.records.values():
            if record.state in ("retracted", "expired"):
                continue
            envelope = {name: record.event.get(name) for name in ("source", "id", "type", "subject")}
            shown: dict[str, Any] = envelope | {name: record.data.get(name) for name in ("title", "body", "url")}
            shown |= {"data": record.data, "state": record.state, "resolved": record.resolved_at is not None}
            shown["attachments"] = list(self._attachments(record.event, record.data))
            yield from (Sent(tenant=tenant, people=people, **shown) for tenant, people in record.reached.items())
