"""Compares the outbox with the server's receipts."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from django.db.models import Q
from django.utils import timezone

from messages_client import Client, Forbidden, NotFound
from messages_client.checking import content_hash
from messages_django.models import OutboxEntry, outbox

OVERDUE = timedelta(minutes=5)
_PAGE = 200


@dataclass(frozen=True)
class Difference:
    entry: OutboxEntry
    kind: Literal["missing", "lost", "different", "incomplete", "unreadable", "refused", "held", "overdue"]
    detail: str


def entries_to_compare(since: datetime | None) -> Iterator[OutboxEntry]:
    """What is unsent counts at any age. Read in pages, so that no cursor is open during a call."""
    is_unsent = Q(sent_at=None) | Q(state=OutboxEntry.State.REFUSED)
    entries = outbox().filter(is_unsent | Q(sent_at__gte=since)) if since else outbox()
    last = 0
    while page := list(entries.filter(pk__gt=last).order_by("pk")[:_PAGE]):
        yield from page
        last = page[-1].pk


def compare(client: Client, entry: OutboxEntry) -> Difference | None:
    match entry.state:
        case OutboxEntry.State.SENT:
            return _compare_with_receipt(client, entry)
        case OutboxEntry.State.CANCELLED:
            # The request of a relay that died may have arrived after the retraction.
            return _compare_with_receipt(client, entry) if entry.kind == OutboxEntry.Kind.RETRACT else None
        case OutboxEntry.State.REFUSED:
            return Difference(entry, "refused", entry.problem)
        case OutboxEntry.State.HELD:
            return Difference(entry, "held", f"The server does not have {entry.original_id}.")
    if timezone.now() - entry.created_at > OVERDUE:
        return Difference(entry, "overdue", entry.problem or "Is the relay running?")
    return None


def _compare_with_receipt(client: Client, entry: OutboxEntry) -> Difference | None:
    try:
        receipt = client.receipt(entry.source, entry.event_id)
    except NotFound:
        if entry.state == OutboxEntry.State.CANCELLED:
            return None
        if entry.kind == OutboxEntry.Kind.PUBLISH and not entry.event:
            return Difference(entry, "lost", "The server has no receipt for it, and its sensitive content is gone.")
        return Difference(entry, "missing", "The server has no receipt for it.")
    except Forbidden as problem:
        return Difference(entry, "unreadable", problem.detail)
    delivery = receipt.delivery
    if entry.kind == OutboxEntry.Kind.RETRACT:
        if delivery.state not in ("retracted", "expired"):
            return Difference(entry, "missing", f"On the server it is still {delivery.state}.")
    elif entry.event and receipt.acceptance.content_hash != content_hash(json.loads(entry.event)):
        return Difference(entry, "different", "The server has other content under this id.")
    elif delivery.state == "incomplete":
        names = [*delivery.unknown.people, *delivery.unknown.groups]
        return Difference(entry, "incomplete", " ".join([str(delivery.reason), *names[:10]]))
    return None
