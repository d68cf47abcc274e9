"""The outbox's step for activity: one turn of one subscriber's cursor.

Only one batch is under way at a time, on a queue too, so a batch that is refused is never overtaken.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timedelta

from django.db.models import QuerySet
from pydantic_core import to_json

from audiences.models import Tenant
from messages_project.core.database.sql import fetch
from messages_project.core.queue.wakeups import Queue, wake
from publications.activity.feed import LARGEST_PAGE, Page, read_records
from publications.models import ActivityCursor, Subscriber
from publications.outbox import queues, webhooks
from publications.outbox.messages import AskedToWait, Batch
from publications.outbox.schedule import LEASE, backoff_after

logger = logging.getLogger(__name__)

MOST_RECORDS = 100
# Within what common web frameworks take by default. A larger record goes alone.
MOST_BYTES = 100_000

Send = Callable[[Batch], str | None]

# It writes nothing while every cursor is at the head.
_CLAIM = """
    UPDATE publications_activitycursor SET due_at = %(now)s, lease_until = %(lease_until)s
    WHERE subscriber_id = (
        SELECT subscriber_id FROM publications_activitycursor
        WHERE position < (SELECT last FROM publications_feedhead)
          AND coalesce(greatest(due_at, lease_until) <= %(now)s, true)
        ORDER BY due_at NULLS FIRST, subscriber_id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    )
    RETURNING subscriber_id
"""


def send_activity(*, now: datetime) -> int:
    """Owns its transactions, and none is open while it calls out. Returns 1 if a subscriber had a turn."""
    if not (cursor := claim_cursor(now)):
        return 0
    wake(Queue.OUTBOX)  # This one may hang, so another thread takes whatever else waits.
    started = time.monotonic()
    with _transport(cursor.subscriber) as send:
        error = _send_batches(cursor, send, now=now, until=started + webhooks.TURN_SECONDS)
    _end_turn(cursor, error, ended=now + timedelta(seconds=time.monotonic() - started))
    return 1


def claim_cursor(now: datetime) -> ActivityCursor | None:
    """Leases the cursor that has waited longest."""
    for (pk,) in fetch(_CLAIM, now=now, lease_until=now + LEASE):
        return ActivityCursor.objects.select_related("subscriber").filter(pk=pk, lease_until=now + LEASE).first()
    return None


def _leased(cursor: ActivityCursor) -> QuerySet[ActivityCursor]:
    """Its row, while the lease is still ours."""
    return ActivityCursor.objects.filter(pk=cursor.pk, lease_until=cursor.lease_until)


def _transport(subscriber: Subscriber) -> AbstractContextManager[Send]:
    if subscriber.queue:
        return nullcontext(lambda batch: queues.send(subscriber.queue, [batch])[batch.id])
    return webhooks.calling(subscriber.url, subscriber.secret, subscriber.previous_secret)


def _send_batches(cursor: ActivityCursor, send: Send, *, now: datetime, until: float) -> str | None:
    """Moves the cursor past what is taken. Returns why a batch was not."""
    keys, types = cursor.subscriber.activity["tenants"], cursor.subscriber.activity["types"]
    tenants = None if keys == "all" else list(Tenant.objects.filter(key__in=keys).values_list("pk", flat=True))
    while True:
        page = read_records(cursor.position, tenants=tenants, types=types, limit=cursor.offered or LARGEST_PAGE)
        if cursor.position < page.head.pruned_to:
            logger.error(
                "The subscriber %s is so far behind that records were pruned before it took them.", cursor.subscriber
            )
            cursor.position = page.head.pruned_to
            _leased(cursor).update(position=cursor.position, gap_at=now)
        for positions, batch in _batches(page):
            # Stored before each call, so that a worker who takes over repeats only this batch.
            cursor.position, cursor.offered = positions[0] - 1, len(positions)
            if not _leased(cursor).update(position=cursor.position, offered=cursor.offered):
                return None
            if error := send(batch):
                return error
            cursor.position, cursor.offered, cursor.failures = positions[-1], None, 0
            if time.monotonic() >= until:
                return None
        cursor.position = page.position
        if not page.more or time.monotonic() >= until:
            return None


def _batches(page: Page) -> Iterator[tuple[list[int], Batch]]:
    """Each comes with the positions of its records."""
    records: dict[int, bytes] = {}
    size = 0
    for position, record in zip(page.positions, map(to_json, page.items), strict=True):
        if records and (len(records) == MOST_RECORDS or size + len(record) + len(b"[]") > MOST_BYTES):
            yield list(records), Batch(records.values())
            records, size = {}, 0
        records[position] = record
        size += len(record) + len(b",")
    if records:
        yield list(records), Batch(records.values())


def _end_turn(cursor: ActivityCursor, error: str | None, *, ended: datetime) -> None:
    if error:
        logger.warning("The subscriber %s did not take a batch of activity, which waits: %s", cursor.subscriber, error)
        failures, asked = cursor.failures + 1, error.wait if isinstance(error, AskedToWait) else timedelta()
        # Unless "retry now" or a change of its settings came during the turn.
        _leased(cursor).filter(due_at=cursor.due_at).update(
            failures=failures, due_at=ended + max(backoff_after(failures), asked)
        )
    recovery = {} if error else {"failures": 0}
    _leased(cursor).update(
        position=cursor.position, offered=cursor.offered, lease_until=None, error=error or "", **recovery
    )
