"""What the server answers. States are plain strings and unknown members are ignored, since both may grow."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Acceptance:
    receipt_id: str
    accepted_at: datetime
    content_hash: str
    publisher: str
    template_version: int | None = None


@dataclass(frozen=True)
class UnknownNames:
    people: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Delivery:
    state: str
    reason: str | None = None
    audience: int = 0
    processed: int = 0
    unknown: UnknownNames = field(default_factory=UnknownNames)
    already_sent: dict[str, int] | None = None  # For a correction.
    resolved_at: datetime | None = None


@dataclass(frozen=True)
class Receipt:
    """`delivery` is None for a publisher without the `receipt` capability."""

    source: str
    id: str
    tenant: str | None
    acceptance: Acceptance
    delivery: Delivery | None = None
    sensitive: bool = False  # Its content is a secret, so keep no copy of it.


@dataclass(frozen=True, kw_only=True)
class Accepted(Receipt):
    """`replayed` says that the server already had it, which is also so after a retry whose first answer was lost."""

    replayed: bool


@dataclass(frozen=True, kw_only=True)
class Progress(Receipt):
    """A receipt that was asked for, and so always has its delivery."""

    delivery: Delivery = field()  # Without `field()`, the parent's default would be inherited.


@dataclass(frozen=True)
class Child:
    tenant: str
    delivery: Delivery


@dataclass(frozen=True, kw_only=True)
class BroadcastProgress(Progress):
    children: list[Child] = field(default_factory=list)


@dataclass(frozen=True)
class Outcomes:
    """How many people have each outcome. A channel that the tenant does not have is empty."""

    inbox: dict[str, int]
    email: dict[str, int]
    push: dict[str, int] = field(default_factory=dict)
    sms: dict[str, int] = field(default_factory=dict)
    chat: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredFile:
    sha256: str
    size: int


@dataclass(frozen=True)
class Tenant:
    id: str
    template: str
    name: str
    timezone: str
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Person:
    id: str
    email: str | None
    name: str
    timezone: str | None
    groups: list[str]
    roles: list[str]
    active: bool
    guest: bool = False
    language: str | None = None


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None


@dataclass(frozen=True)
class WriteCounts:
    created: int = 0
    updated: int = 0
    unchanged: int = 0


@dataclass(frozen=True)
class ImportCounts(WriteCounts):
    ignored_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Address:
    id: str
    person: str
    provider: str
    kind: str
    channel: str
    address: str | dict[str, Any]
    label: str
    since: datetime
    suppressed: bool


@dataclass(frozen=True)
class Erasure:
    id: str
    state: str
    requested_at: datetime
    finished_at: datetime | None


@dataclass(frozen=True)
class AuditRecord:
    at: datetime
    actor: str
    via: str
    action: str
    tenant: str | None
    object: str
    changes: dict[str, Any]


@dataclass(frozen=True)
class AuditLogPage:
    items: list[AuditRecord]
    cursor: str
    more: bool


@dataclass(frozen=True)
class Mute:
    subject: str
    since: datetime


@dataclass(frozen=True)
class Watcher:
    person: str
    since: datetime


@dataclass(frozen=True)
class WatcherCounts:
    added: int
    removed: int


@dataclass(frozen=True)
class SignIn:
    """Both `token` and `url` are secrets, and so stay out of logs."""

    token: str = field(repr=False)
    url: str = field(repr=False)
    expires_at: datetime
