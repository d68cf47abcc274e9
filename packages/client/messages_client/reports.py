"""What the operator's routes answer: digests, suppressions, the trace and previews."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

from pydantic import Field

from messages_client.answers import UnknownNames

_From = Annotated[str, Field(alias="from")]


@dataclass(frozen=True)
class Digest:
    id: str
    person: str
    channel: str
    mode: str
    period: str
    state: str
    cutoff: datetime
    send_token: str | None
    render_hash: str | None
    next_attempt_at: datetime | None
    cause: str | None
    carried_over_at: datetime | None
    carried_over_by: str | None


@dataclass(frozen=True)
class SentText:
    """The text that left: the event's own, or a correction's."""

    id: str
    title: str
    latest: bool


@dataclass(frozen=True)
class Entry:
    source: str
    id: str
    outcome: str
    detail: str
    sent_text: SentText | None = None
    opened_at: datetime | None = None
    clicked_at: datetime | None = None
    unsubscribed_at: datetime | None = None


@dataclass(frozen=True)
class Feedback:
    kind: str
    detail: str
    at: datetime


@dataclass(frozen=True)
class Attempt:
    number: int
    started_at: datetime
    finished_at: datetime | None
    to: str
    outcome: str
    detail: str
    render_hash: str
    provider: str
    provider_id: str
    feedback: list[Feedback]


@dataclass(frozen=True)
class Spill:
    from_: _From
    to: str
    count: int
    at: datetime


@dataclass(frozen=True)
class Transition:
    from_: _From
    to: str
    at: datetime
    cause: str
    actor: str


@dataclass(frozen=True)
class DigestDetail(Digest):
    entries: list[Entry]
    attempts: list[Attempt]
    spills: list[Spill]
    transitions: list[Transition]


@dataclass(frozen=True)
class LeftOut:
    cause: str
    explanation: str
    entries: int
    digests: list[str]


@dataclass(frozen=True)
class CarriedOver:
    digests: int
    entries: int
    may_have_arrived: int
    left_out: list[LeftOut] = field(default_factory=list)


@dataclass(frozen=True)
class Retried:
    digests: int


@dataclass(frozen=True)
class Matched:
    """How many attempts the feedback was about."""

    matched: int


@dataclass(frozen=True)
class Suppression:
    id: str
    address: str
    channel: str
    reason: str
    detail: str
    since: datetime
    provider: str | None = None


@dataclass(frozen=True)
class ChannelTrace:
    outcome: str | None
    cause: str
    explanation: str
    digest: str | None = None
    sent_text: SentText | None = None


@dataclass(frozen=True)
class TraceItem:
    source: str
    id: str
    type: str
    title: str
    language: str
    person: str
    accepted_at: datetime
    in_audience: bool
    channels: dict[str, ChannelTrace]


@dataclass(frozen=True)
class Searched:
    back_to: datetime | None
    complete: bool
    explanation: str


@dataclass(frozen=True)
class Trace:
    items: list[TraceItem]
    next: str | None
    searched: Searched | None


@dataclass(frozen=True)
class ChannelPreview:
    mode: str
    cause: str
    explanation: str
    send_at: datetime | None = None
    subject: str | None = None
    text: str | None = None
    html: str | None = None


@dataclass(frozen=True)
class Preview:
    """`channels` counts people by channel and mode. `person` is by channel, if one was asked about."""

    audience: int
    unknown: UnknownNames
    reason: str | None
    channels: dict[str, dict[str, int]]
    person: dict[str, ChannelPreview] | None = None
