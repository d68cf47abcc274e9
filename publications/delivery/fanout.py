"""Delivers batches. A batch and its checkpoint commit together, so each person is served once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import product
from typing import NamedTuple

from pydantic_core import to_json

from audiences.locks import try_to_lock_people
from audiences.models import Person, Tenant
from audiences.routing.cohorts import Cohort, cohorts_of
from audiences.routing.rules import PublicationFacts, Route, Rule, Skip, route
from messages_project.core.database.sql import Prepared, execute, fetch
from messages_project.core.queue.wakeups import Queue
from publications.activity.writing import INSERT_GIVEN_COUNTS, as_rows
from publications.delivery.batches import BatchStep, NextBatch, SetAside, batches_numbered, people_in
from publications.delivery.ownership import move_on, save_progress
from publications.delivery.sinks import Share, sinks
from publications.delivery.totals import BatchCounts, day_of, outcome_of
from publications.models import Delivery
from publications.subjects.mutes import who_muted

_STEP = BatchStep(Delivery.NextStep.DELIVER, Queue.DELIVERY, people="audience - processed")

_CHECKPOINT = Prepared(f"""
    WITH skipped AS (
        INSERT INTO publications_skipped (delivery_id, channel, reason, rule, people)
        SELECT delivery_id, channel, reason, rule, people
        FROM json_populate_recordset(NULL::publications_skipped, %(skips)s)
    ), counted AS ({INSERT_GIVEN_COUNTS})
    UPDATE publications_batch batch SET processed_at = %(now)s, channels = given.channels
    FROM json_populate_recordset(NULL::publications_batch, %(rows)s) given
    WHERE batch.id = given.id AND batch.id = ANY(%(ids)s::bigint[])
""")
_FACTS = Prepared("""
    SELECT id, subject, effective_at, type, priority,
           (SELECT resolution_id FROM publications_amended WHERE publication_id = coalesce(parent_id, id)) IS NOT NULL,
           sensitive_on::json
    FROM publications_publication WHERE id = ANY(%(ids)s::bigint[])
""")


class _Skip(NamedTuple):
    delivery_id: int
    channel: str
    reason: Skip
    rule: Rule


def deliver(*, now: datetime) -> int:
    """Owns its transactions. A withdrawn delivery has left this step, so the lock also checks the boundary."""
    return _STEP.run(partial(_lock_and_deliver, now=now), now=now)


def _lock_and_deliver(deliveries: Sequence[Delivery], aside: SetAside, *, now: datetime) -> None:
    batches = batches_numbered({delivery: delivery.batches_done for delivery in deliveries})
    people = people_in(batches)
    cohorts, held = cohorts_of(people, lock=True), set[int]()
    if len(cohorts) < len(people):
        missing = people - cohorts.keys()
        held = try_to_lock_people(missing)
        cohorts |= cohorts_of(missing - held)
    if free := aside.sift(batches, held):
        _deliver(free, cohorts, now)


def _deliver(batches: Sequence[NextBatch], cohorts: Mapping[int, Cohort], now: datetime) -> None:
    deliveries = [batch.delivery for batch in batches]
    rows = fetch(_FACTS, ids=[delivery.pk for delivery in deliveries])
    facts = {pk: PublicationFacts(*row) for pk, _, _, *row in rows}
    subjects, published_at = {row[0]: row[1] for row in rows if row[1]}, {row[0]: row[2] for row in rows}
    muting = who_muted(set(subjects.values()), cohorts)

    shares: list[Share] = []
    skipped: dict[_Skip, list[int]] = defaultdict(list)
    checkpoints, counts = [], BatchCounts()
    routes: dict[object, Route] = {}  # A burst of small events is mostly alike.
    for delivery, batch_id, people in batches:
        pk, members = delivery.pk, _by_cohort(delivery, people, cohorts)
        anyone, about = next(iter(members)), facts[pk]
        channels, kind = anyone.choices.channels, about if about.sensitive_on is None else pk
        if not delivery.batches_done:
            delivery.day = day_of(published_at[pk], anyone.tenant.timezone)
        alike = _by_mute(members, muting.get(subjects.get(pk, "")))
        for (cohort, is_muted, ids), channel in product(alike, channels):
            if (key := (kind, cohort, channel.name, is_muted)) not in routes:
                routes[key] = route(about, cohort, channel, is_muted=is_muted)
            mode, rule, skip, wait = routes[key]
            if skip:
                skipped[_Skip(pk, channel.name, skip, rule)] += ids
            else:
                shares.append(Share(pk, channel.name, mode, cohort, ids, delivery.urgent, wait))
            counts.add(delivery, about.category, channel.name, skip or outcome_of(shares[-1], now), len(ids))
        checkpoints.append({"id": batch_id, "channels": [channel.name for channel in channels]})
        delivery.processed += len(people)
        delivery.batches_done += 1
        delivery.due_at = now  # To the back of the line.
        move_on(delivery, now)

    for sink in sinks():
        sink.deliver(shares, now=now)
    execute(
        _CHECKPOINT,
        skips=to_json([skip._asdict() | {"people": people} for skip, people in skipped.items()]).decode(),
        rows=to_json(checkpoints).decode(),
        counts=as_rows(counts),
        ids=[row["id"] for row in checkpoints],
        now=now,
    )
    save_progress(deliveries)


def _by_cohort(delivery: Delivery, people: Sequence[int], cohorts: Mapping[int, Cohort]) -> dict[Cohort, list[int]]:
    members: dict[Cohort | None, list[int]] = defaultdict(list)
    for person in people:
        members[cohorts.get(person)].append(person)
    # Those who were erased since discovery count as deactivated.
    return {
        cohort or Cohort.of_person(Person(active=False), _tenant_of(delivery)): ids for cohort, ids in members.items()
    }


def _by_mute(members: Mapping[Cohort, list[int]], muted: set[int] | None) -> list[tuple[Cohort, bool, list[int]]]:
    if not muted:
        return [(cohort, False, ids) for cohort, ids in members.items()]
    return [
        (cohort, is_muted, some)
        for (cohort, ids), is_muted in product(members.items(), (False, True))
        if (some := [person for person in ids if (person in muted) == is_muted])
    ]


def _tenant_of(delivery: Delivery) -> Tenant:
    return Tenant.objects.get(pk=delivery.tenant_id or 0)
