"""What clients were told during a run, and what they saw after it. Times are seconds since the epoch."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple


class Event(NamedTuple):
    """Its id begins with the name of its subscriber, and is also its title, so that it is recognised anywhere."""

    id: str
    people: tuple[str, ...]  # Those of its audience whose inboxes are read.
    audience: int
    subject: str | None = None
    offered: float = 0  # No try at publishing it began earlier.
    deliver_at: float = 0
    # For a correction or a resolution: the id of its original. Corrections have revisions from 1, in order.
    amends: str | None = None
    revision: int = 0


class Offer(NamedTuple):
    """One try at publishing. An altered one reuses an accepted identity for other content."""

    event: str
    via: str
    answer: str  # accepted, replayed, conflict, queued or unknown
    receipt_id: str = ""
    altered: bool = False


class Retraction(NamedTuple):
    event: str
    returned: float | None  # None if no answer came.
    stage: str = ""


class Item(NamedTuple):
    id: str
    kind: str
    titles: tuple[str, ...]
    read: bool = False
    resolved: tuple[str, ...] = ()  # Those of its titles that are shown as resolved.


class Change(NamedTuple):
    person: str
    id: str
    item: Item | None  # None for a removal.


class Read(NamedTuple):
    person: str
    via: str
    began: float
    titles: tuple[str, ...]
    resolved: tuple[str, ...] = ()
    ended: float = inf


class Mark(NamedTuple):
    person: str
    item: str
    confirmed: bool


class Mute(NamedTuple):
    person: str
    subject: str
    returned: float  # Infinite if no answer came.


class Pause(NamedTuple):
    """The time for which it is sure to have held."""

    person: str
    returned: float
    until: float


class Notification(NamedTuple):
    id: str
    subscriber: str
    event: str
    receipt_id: str | None  # None for a rejection.


class Send(NamedTuple):
    """A call that reached the mail server or the chat service."""

    channel: str
    token: str
    person: str
    address: str
    arrived: float
    titles: tuple[str, ...]
    answer: str  # accepted, refused or none
    # Events that it carries without a title, as a chat message does after the fifth.
    listed: tuple[str, ...] = ()


class Record(NamedTuple):
    """Of the activity feed."""

    id: str
    type: str  # Without `messages.`
    events: tuple[str, ...]
    person: str = ""
    channel: str = ""
    state: str = ""  # Of a completion.


class Batch(NamedTuple):
    """Records, as they reached a subscriber."""

    id: str
    records: tuple[Record, ...]


class Receipt(NamedTuple):
    id: str
    state: str
    reached: int | None = None  # Inboxes, by the outcomes route. Asked only for a crowd.


class Attempt(NamedTuple):
    address: str
    started: float
    outcome: str


@dataclass
class History:
    readers: list[str] = field(default_factory=list)
    summarised: list[str] = field(default_factory=list)  # Those whose inbox takes summaries.
    takers: dict[str, list[str]] = field(default_factory=dict)  # By channel.
    movers: list[str] = field(default_factory=list)  # Their addresses die and change, so they are owed no send.

    events: dict[str, Event] = field(default_factory=dict)
    offers: list[Offer] = field(default_factory=list)
    retractions: list[Retraction] = field(default_factory=list)
    held: dict[str, float] = field(default_factory=dict)  # When each amendment's receipt first said that it holds.
    mutes: list[Mute] = field(default_factory=list)
    pauses: list[Pause] = field(default_factory=list)
    suppressed: dict[str, float] = field(default_factory=dict)  # When each address was first seen on the list.
    # For each event that was published only to see it held back, and was then routed: what should hold it.
    probes: list[str] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    notifications: list[Notification] = field(default_factory=list)
    sends: list[Send] = field(default_factory=list)
    followed: list[Record] = field(default_factory=list)  # By one cursor, throughout the run.
    batches: dict[str, list[Batch]] = field(default_factory=dict)  # By subscriber, in the order of their arrival.
    # Answers that the API may not give even under faults, such as a 500.
    wrong_answers: list[str] = field(default_factory=list)
    faults: list[tuple[str, float]] = field(default_factory=list)

    # Seen once all has settled.
    receipts: dict[str, Receipt] = field(default_factory=dict)
    inboxes: dict[str, list[Item]] = field(default_factory=dict)
    unread: dict[str, int] = field(default_factory=dict)
    attempts: dict[str, dict[str, list[Attempt]]] = field(default_factory=dict)  # By channel and send token.
    records: list[Record] = field(default_factory=list)  # The whole feed, read again from its start.
