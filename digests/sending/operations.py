"""What an operator may do about sending. Each takes a queryset that the caller has already confined."""

from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from audiences.locks import PEOPLE_AT_A_TIME, lock_people
from audiences.models import Address
from digests.models import IN_LINE, Attempt, Digest
from digests.states import State
from digests.transitions import DigestChanges
from messages_project.core.audit_log.recording import record_each
from messages_project.core.queue.wakeups import Queue, wake_after_commit


def waiting_to_retry(digests: QuerySet[Digest], now: datetime) -> QuerySet[Digest]:
    """Not those that quiet hours hold, or whose attempt is under way."""
    return digests.filter(IN_LINE, lease_until=None, due_at__gt=now).exclude(state=State.DEFERRED)


def retry_now(digests: QuerySet[Digest], *, actor: str, now: datetime) -> int:
    """Owns its transactions. Ends the backoff of those that wait for their next attempt, and returns how many."""
    waiting, retried = waiting_to_retry(digests, now), 0
    people = sorted(set(waiting.values_list("person", flat=True)))
    for start in range(0, len(people), PEOPLE_AT_A_TIME):
        with transaction.atomic(durable=True):
            lock_people(some := people[start : start + PEOPLE_AT_A_TIME])
            due = list(waiting.filter(person__in=some))
            changes = DigestChanges(due, now=now, actor=actor)
            for digest in due:
                digest.due_at = now
                if digest.state != State.SENT:
                    changes.move(digest, State.SEND_PENDING, "retried early")
            changes.save()
            Attempt.objects.filter(digest__in=due, retry_at__gt=now).update(retry_at=now)
            theirs = Digest.objects.filter(
                pk__in=[each.pk for each in due], person=OuterRef("person"), channel=OuterRef("channel")
            )
            Address.objects.filter(Exists(theirs), person__in=some, held_until__gt=now).update(held_until=None)
            record_each("digest.retried", due)
            retried += len(due)
            wake_after_commit(Queue.MAIL)
    return retried
