"""Whose turn it is, what a turn holds, and when the next one comes.

One worker at a time has a subscriber, by a lease. A failed notification waits by itself, and a subscriber that
takes nothing backs off as a whole.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from messages_project.core.database.sql import execute
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from publications.models import ActivityCursor, Notification, Subscriber
from publications.outbox.messages import IS_UNSETTLED, AskedToWait, OutboxMessage, Results

LEASE = timedelta(seconds=40)
FIRST_BACKOFF = timedelta(seconds=5)
LONGEST_BACKOFF = timedelta(minutes=5)
TURN_SIZE = 500

_RECORD = f"""
    UPDATE publications_notification n
    SET settled_at = CASE WHEN tried.error IS NULL AND n.generation = tried.generation THEN %(now)s END,
        failures = CASE WHEN tried.error IS NULL THEN 0 ELSE n.failures + 1 END,
        retry_at = tried.retry_at, error = coalesce(tried.error, '')
    FROM unnest(%(ids)s::bigint[], %(generations)s::int[], %(errors)s::text[], %(retries)s::timestamptz[])
        AS tried(id, generation, error, retry_at)
    WHERE n.id = tried.id AND {IS_UNSETTLED}
"""


def backoff_after(failures: int) -> timedelta:
    return min(FIRST_BACKOFF * (1 << min(failures - 1, 16)), LONGEST_BACKOFF)


def _untried(subscriber: Any) -> QuerySet[Notification]:
    return Notification.objects.filter(subscriber=subscriber, settled_at=None, retry_at=None)  # notification_pending


def _retries(subscriber: Any, now: datetime) -> QuerySet[Notification]:
    return Notification.objects.filter(subscriber=subscriber, retry_at__lte=now)  # notification_retry


@transaction.atomic(durable=True)
def claim_subscriber(now: datetime) -> Subscriber | None:
    """Owns its transaction. Leases the subscriber that has waited longest."""
    # The first of each, since an EXISTS under an OR is planned as a hash of every subscriber's backlog.
    untried = _untried(OuterRef("pk")).order_by("armed_at").values("pk")[:1]
    retry = _retries(OuterRef("pk"), now).order_by("retry_at").values("pk")[:1]
    waiting = (
        Subscriber.objects.alias(first=Coalesce(Subquery(untried), Subquery(retry)))
        .filter(Q(due_at=None) | Q(due_at__lte=now), first__isnull=False)
        .order_by(F("due_at").asc(nulls_first=True), "pk")
    )
    subscriber = waiting.select_for_update(skip_locked=True, no_key=True).first()
    if subscriber:
        subscriber.due_at = now + LEASE
        subscriber.save(update_fields=["due_at"])
        if waiting.exists():
            wake_after_commit(Queue.OUTBOX)  # This one may hang, so another thread takes the next.
    return subscriber


def choose_notifications(subscriber: Subscriber, now: datetime) -> list[int]:
    """A failing subscriber gets one retry and the newest untried one, so none that it always refuses can block it."""
    size, order = (1, "-armed_at") if subscriber.failures else (TURN_SIZE, "armed_at")
    return [
        *_retries(subscriber, now).order_by("retry_at").values_list("pk", flat=True)[:size],
        *_untried(subscriber).order_by(order).values_list("pk", flat=True)[:size],
    ]


@transaction.atomic(durable=True)
def end_turn(
    subscriber: Subscriber, messages: Sequence[OutboxMessage], results: Results, *, now: datetime, took: timedelta
) -> None:
    """Owns its transaction. A backoff counts from the end of the turn, which may have hung."""
    tried = [message for message in messages if message.id in results]
    errors = [results[message.id] for message in tried]
    failures, due_at = 0, now
    if tried and all(errors):
        # Retries alone say little about the subscriber, and each has a growing backoff of its own.
        is_news = not subscriber.failures or any(not message.failures for message in tried)
        failures = subscriber.failures + is_news
        due_at = now + took + backoff_after(failures if is_news else 1)
    if waits := [error.wait for error in errors if isinstance(error, AskedToWait)]:
        failures, due_at = max(failures, 1), max(due_at, now + took + max(waits))
    # Only while the lease is still ours, and before its notifications, as in `retry_now`.
    Subscriber.objects.filter(pk=subscriber.pk, due_at=subscriber.due_at).update(
        due_at=due_at, failures=failures, error=next(filter(None, errors), "")
    )
    execute(
        _RECORD,
        ids=[message.notification for message in tried],
        generations=[message.generation for message in tried],
        errors=errors,
        retries=[
            now + took + backoff_after(message.failures + 1) if results[message.id] else None for message in tried
        ],
        now=now,
    )


@transaction.atomic(savepoint=False)
def retry_now(subscriber: Subscriber) -> None:
    """Joins its caller's transaction, if there is one. Ends every backoff of the subscriber."""
    Subscriber.objects.filter(pk=subscriber.pk).update(due_at=None, failures=0)
    ActivityCursor.objects.filter(pk=subscriber.pk).update(due_at=None, failures=0)
    Notification.objects.filter(subscriber=subscriber, retry_at__isnull=False).update(retry_at=None)
    wake_after_commit(Queue.OUTBOX)
