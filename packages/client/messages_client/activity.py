"""What happened: the records of the activity feed, terminal notifications, and statistics."""

from dataclasses import dataclass, field
from datetime import date, datetime

from messages_client.answers import Acceptance
from messages_client.errors import ProblemDocument


@dataclass(frozen=True)
class RecordEntry:
    """A publication that a record concerns."""

    source: str
    publication_id: str
    type: str


@dataclass(frozen=True)
class RecordData:
    """`messages.completed` has `state`, `outcomes` and perhaps `reason`. The others have `person` and `channel`."""

    tenant: str
    entries: list[RecordEntry]
    person: str | None = None
    channel: str | None = None
    state: str | None = None
    reason: str | None = None
    outcomes: dict[str, dict[str, int]] | None = None
    category: str | None = None  # In `messages.unsubscribed`, if they left one category.


@dataclass(frozen=True)
class Record:
    """`cursor` is where to go on from, once this has been dealt with. A subscriber's records have none."""

    id: str
    type: str
    time: datetime
    data: RecordData
    cursor: str = field(default="", compare=False, repr=False)


@dataclass(frozen=True)
class ActivityPage:
    """It may be empty and have `more`. Its `cursor` is where to go on from, even then."""

    items: list[Record]
    cursor: str
    more: bool


@dataclass(frozen=True)
class NotificationData:
    """It has an `acceptance` or a `problem`."""

    source: str
    id: str | None
    tenant: str | None
    acceptance: Acceptance | None = None
    problem: ProblemDocument | None = None


@dataclass(frozen=True)
class Notification:
    """What a subscriber is told when an event is accepted or rejected."""

    id: str
    type: str
    time: datetime
    data: NotificationData


@dataclass(frozen=True, kw_only=True)
class StatisticsRow:
    """A key that was not in `by` is None."""

    day: date | None = None
    category: str | None = None
    channel: str | None = None
    sent: int
    failed: int
    bounced: int
    skipped: int
    opened: int
    read: int
    clicked: int
    unsubscribed: int


@dataclass(frozen=True)
class Statistics:
    items: list[StatisticsRow]
