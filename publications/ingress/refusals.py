"""Records a refused message, with its terminal notification if it is due one."""

import hashlib
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from pydantic_core import to_json

from messages_project.core import strict_json
from messages_project.core.database.sql import execute
from messages_project.core.problems import Problem
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from messages_project.core.validation import CONTROL_CHARACTERS
from messages_project.core.web.callers import PublisherCaller
from publications.events import RECEIPT_TYPE_PREFIX
from publications.models import Enrollment

# An event that is somewhat too large is still read, to learn whom to tell.
LARGEST_BODY_READ = 4 * 1024 * 1024

_RECORD = """
    WITH refusal AS (
        INSERT INTO publications_refusal AS known (
            sender, body_hash, tenant_key, source, event_id, tenant_id, code, problem, first_refused_at, last_refused_at
        )
        VALUES (
            %(sender)s, %(body_hash)s, %(tenant)s, %(source)s, %(id)s, %(tenant_id)s, %(code)s, %(problem)s,
            %(now)s, %(now)s
        )
        ON CONFLICT (sender, body_hash) DO UPDATE
        SET times = known.times + 1, last_refused_at = %(now)s,
            tenant_id = excluded.tenant_id, code = excluded.code, problem = excluded.problem
        RETURNING id
    )
    INSERT INTO publications_notification AS known (refusal_id, event_id, subscriber_id, armed_at)
    SELECT id, %(notification_id)s, %(subscriber_id)s, %(now)s FROM refusal WHERE %(subscriber_id)s IS NOT NULL
    ON CONFLICT (refusal_id) WHERE refusal_id IS NOT NULL DO UPDATE
    SET generation = known.generation + 1, settled_at = NULL,
        event_id = excluded.event_id, subscriber_id = excluded.subscriber_id,
        armed_at = CASE WHEN known.settled_at IS NULL THEN known.armed_at ELSE %(now)s END
"""


def _envelope(body: bytes) -> dict[str, Any]:
    with suppress(Problem):
        if len(body) <= LARGEST_BODY_READ and isinstance(value := strict_json.parse_unchecked(body), dict):
            return value
    return {}


def _name(value: object) -> str | None:
    return value if isinstance(value, str) and 0 < len(value) <= 255 and not CONTROL_CHARACTERS.search(value) else None


def _enrollments(caller: PublisherCaller | None, source: str | None, tenant: str | None) -> list[Enrollment]:
    if not (caller and source and tenant):
        return []
    found = Enrollment.objects.filter(publisher=caller.id, source=source, tenant__key=tenant)
    return list(found.order_by("from_template"))


def record_refusal(
    sender: str, caller: PublisherCaller | None, body: bytes, problem: Problem, *, now: datetime
) -> None:
    """Owns its transaction. A repeat is counted, and re-arms the same notification."""
    envelope = _envelope(body)
    claims = {name: _name(envelope.get(name)) for name in ("tenant", "source", "id")}
    enrollments = _enrollments(caller, claims["source"], claims["tenant"])
    subscriber_id = next((each.subscriber_id for each in enrollments if each.subscriber_id), None)
    is_receipt = str(envelope.get("type")).startswith(RECEIPT_TYPE_PREFIX)
    body_hash, document = hashlib.sha256(body).hexdigest(), to_json(problem.document()).decode()
    if execute(
        _RECORD,
        **claims,
        sender=sender,
        body_hash=body_hash,
        tenant_id=enrollments[0].tenant_id if enrollments else None,
        code=problem.code,
        problem=document,
        # The same body refused for another reason is news, and must not look like a resend.
        notification_id=uuid5(NAMESPACE_URL, f"urn:messages:refusal:{body_hash}:{sender}:{document}"),
        subscriber_id=None if is_receipt else subscriber_id,
        now=now,
    ):
        wake_after_commit(Queue.OUTBOX)
