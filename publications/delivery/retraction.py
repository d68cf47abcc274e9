"""The boundary that retraction and expiry store, and the sweep that follows it."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from django.db import transaction

from audiences.locks import try_to_lock_people
from messages_project.core.audit_log.recording import record
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from publications.delivery.batches import BatchStep, SetAside, batches_numbered, people_in
from publications.delivery.ownership import claim_expired, lock, save_progress
from publications.delivery.sinks import Withdrawal, sinks
from publications.models import Delivery, Publication

_SWEEP = BatchStep(Delivery.NextStep.SWEEP, Queue.UPKEEP, people="processed")


@transaction.atomic(durable=True)
def retract(publication_id: int, *, now: datetime, by: str = "") -> None:
    """Owns its transaction. Repeating it changes nothing, and its cost does not depend on the audience.

    An original and its corrections go together. `by` names an operator.
    """
    original = Publication.objects.defer(*Publication.BULKY).get(pk=publication_id).original()
    [own] = lock(Delivery.objects.filter(pk=original.pk))
    # Read after a parent's lock, under which alone children are made.
    later = original.corrections().values_list("pk", flat=True).union(original.children.values("pk"))
    standing = [each for each in (own, *lock(Delivery.objects.filter(pk__in=list(later)))) if not each.withdrawn_at]
    has_title_to_take_back = original.resolves and own in standing and own.state != Delivery.State.PENDING
    _store_boundary(standing, Delivery.State.RETRACTED, now)
    if has_title_to_take_back:
        own.step, own.due_at, own.announced = Delivery.NextStep.ANNOUNCE, now, None
        save_progress([own])
    Delivery.objects.filter(pk__in=[each.pk for each in standing]).update(retracted_at=now, retracted_by=by)
    if standing and by:
        record("publication.retracted", original)


@transaction.atomic(durable=True)
def expire_due(*, now: datetime, limit: int = 500) -> int:
    """Owns its transaction. Relies on delivery_expiring."""
    deliveries = claim_expired(now=now, limit=limit)
    if any(delivery.step for delivery in deliveries):
        wake_after_commit(Queue.DELIVERY)  # They may have stood in the way of others.
    _store_boundary(deliveries, Delivery.State.EXPIRED, now)
    return len(deliveries)


def _store_boundary(deliveries: Sequence[Delivery], state: Delivery.State, now: datetime) -> None:
    for delivery in deliveries:
        delivery.state, delivery.withdrawn_at, delivery.awaited = state, now, None
        _sweep_on(delivery, now)
    save_progress(deliveries)
    if deliveries:
        wake_after_commit(Queue.UPKEEP)


def _sweep_on(delivery: Delivery, now: datetime) -> None:
    remains = delivery.batches_swept < delivery.batches_done
    delivery.step, delivery.due_at = (Delivery.NextStep.SWEEP, now) if remains else (None, None)


def sweep(*, now: datetime) -> int:
    """Owns its transaction. Takes a withdrawn publication back, a batch at a time. Until then reads hide it."""
    return _SWEEP.run(partial(_sweep, now=now), now=now)


def _sweep(deliveries: Sequence[Delivery], aside: SetAside, *, now: datetime) -> None:
    batches = batches_numbered({delivery: delivery.batches_swept for delivery in deliveries})
    free = aside.sift(batches, try_to_lock_people(people_in(batches)))
    if not free:
        return
    withdrawals = [Withdrawal(delivery.pk, delivery.state, people) for delivery, _, people in free]
    for sink in sinks():
        sink.withdraw(withdrawals, now=now)
    for delivery, _, _ in free:
        delivery.batches_swept += 1
        _sweep_on(delivery, now)
    save_progress([batch.delivery for batch in free])
