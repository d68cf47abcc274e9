"""What the outbox sends: a terminal notification, of the contract `notification-1.json`, or a batch of activity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from typing import ClassVar
from uuid import UUID

from pydantic_core import from_json, to_json

from messages_project.core.database.sql import fetch
from publications.events import RECEIPT_TYPE_PREFIX
from publications.schemas import Acceptance

CONTENT_TYPE = "application/cloudevents+json"


@dataclass(frozen=True)
class OutboxMessage:
    """A pending notification with its encoded body, ready for a queue or a webhook."""

    notification: int
    generation: int
    failures: int
    id: str
    body: bytes
    content_type: ClassVar[str] = CONTENT_TYPE


class Batch:
    """Its id is a hash of its body, so a receiver that drops a repeated id never loses a record."""

    content_type = "application/cloudevents-batch+json"

    def __init__(self, records: Iterable[bytes]) -> None:
        self.body = b"[%b]" % b",".join(records)
        self.id = sha256(self.body).hexdigest()[:32]


Message = OutboxMessage | Batch


class AskedToWait(str):
    """Why a message was not taken, from a subscriber that also said how long to leave it alone."""

    wait: timedelta


# Of the messages that were tried, by id: None for one that was taken, else why it was not.
Results = dict[str, str | None]

# For rows that are named by id. With IS NULL, PostgreSQL could scan all of notification_pending instead.
IS_UNSETTLED = "num_nulls(n.settled_at) = 1"

_READ = f"""
    SELECT n.id, generation, n.failures, n.event_id, coalesce(p.source, f.source), coalesce(p.event_id, f.event_id),
           coalesce(t.key, f.tenant_key), coalesce(accepted_at, first_refused_at),
           receipt_id, r.content_hash, r.publisher, p.template_version, problem::text
    FROM publications_notification n
    LEFT JOIN publications_publication p ON p.id = n.publication_id
    LEFT JOIN publications_receipt r ON r.publication_id = n.publication_id
    LEFT JOIN audiences_tenant t ON t.id = p.tenant_id
    LEFT JOIN publications_refusal f ON f.id = n.refusal_id
    WHERE n.id = ANY(%(ids)s) AND {IS_UNSETTLED}
    ORDER BY n.failures > 0, n.id
"""


def read_messages(notifications: Sequence[int]) -> list[OutboxMessage]:
    messages = []
    for pk, generation, failures, event_id, *about in fetch(_READ, ids=list(notifications)):
        source, published_id, tenant, time, receipt_id, content_hash, publisher, version, problem = about
        data = {"source": source, "id": published_id, "tenant": tenant}
        if problem:
            data["problem"] = from_json(problem)
        else:
            data["acceptance"] = Acceptance(
                receipt_id=receipt_id,
                accepted_at=time,
                content_hash=content_hash,
                publisher=publisher,
                template_version=version,
            )
        body = _cloud_event(event_id, "rejected" if problem else "accepted", time, data)
        messages.append(OutboxMessage(pk, generation, failures, str(event_id), body))
    return messages


def _cloud_event(event_id: UUID, outcome: str, time: datetime, data: object) -> bytes:
    return to_json(
        {
            "specversion": "1.0",
            "source": "urn:messages:receipts",
            "id": event_id,
            "type": RECEIPT_TYPE_PREFIX + outcome,
            "time": time,
            "datacontenttype": "application/json",
            "dataschema": "urn:messages:notification:1",
            "data": data,
        }
    )
