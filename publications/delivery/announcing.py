"""Walks the batches of what was corrected or resolved, to tell the feeds and settle what is waiting.

The walk is the amendment's own step, with its own checkpoint, since an original may be busy with a step of its own.
"""

from collections import Counter
from datetime import datetime

from audiences.locks import try_to_lock_people
from messages_project.core.database.sql import Prepared, fetch
from messages_project.core.queue.wakeups import Queue
from publications.delivery.batches import (
    PEOPLE_PER_TRANSACTION,
    SMALL_PER_TRANSACTION,
    BatchStep,
)
from publications.delivery.discovery import BATCH_SIZE
from publications.delivery.ownership import end_as, save_progress
from publications.delivery.sinks import Holders, sinks
from publications.models import Delivery, Publication

_STEP = BatchStep(Delivery.NextStep.ANNOUNCE, Queue.UPKEEP)

# The next batches after the checkpoint, which is (original, delivery, batch). A broadcast's deliveries are its
# children's. `amended` is the original of a correction, or else a resolution, which stands for all that point at it.
# Relies on amended_by_resolution, publication_children and a_batch_is_made_once.
_NEXT_BATCHES = Prepared(f"""
    WITH following AS (
        SELECT original, delivery.id AS delivery, number, least(audience, {BATCH_SIZE}) AS size
        FROM (
                SELECT %(amended)s::bigint AS original WHERE NOT %(resolves)s
            UNION ALL
                SELECT publication_id FROM publications_amended
                WHERE resolution_id = %(amended)s AND publication_id >= %(original)s
            ORDER BY original
        ) originals, LATERAL (
                SELECT original AS id
            UNION ALL
                SELECT id FROM publications_publication WHERE parent_id = original
        ) delivery, LATERAL (
            SELECT audience, generate_series(0, batches_done - 1) AS number FROM publications_delivery
            WHERE publication_id = delivery.id AND (withdrawn_at IS NULL OR NOT %(resolves)s)
        ) done
        WHERE (original, delivery.id, number) > (%(original)s::bigint, %(delivery)s::bigint, %(number)s::int)
        ORDER BY 1, 2, 3 LIMIT {SMALL_PER_TRANSACTION}
    )
    SELECT original, delivery, number, is_last, (
        SELECT people FROM publications_batch batch WHERE delivery_id = delivery AND batch.number = summed.number
    )
    FROM (
        SELECT *, sum(size) OVER onward AS so_far,
               lead(size) OVER onward IS NULL AND row_number() OVER onward < {SMALL_PER_TRANSACTION} AS is_last
        FROM following WINDOW onward AS (ORDER BY original, delivery, number)
    ) summed
    WHERE so_far <= {PEOPLE_PER_TRANSACTION} ORDER BY 1, 2, 3
""")


def announce(*, now: datetime) -> int:
    """Owns its transactions. One whose people are held, as by an import, is set aside unchanged."""
    return _STEP.run(lambda claimed, aside: _announce(claimed[0], aside.deliveries, now), now=now)


def _announce(delivery: Delivery, aside: set[int], now: datetime) -> None:
    amended = Publication.objects.only("source", "replaces", "resolves").get(pk=delivery.pk).original()
    resolves = amended.resolves is not None
    checkpoint = dict(zip(("original", "delivery", "number"), delivery.announced or (0, 0, 0), strict=True))
    batches = fetch(_NEXT_BATCHES, amended=amended.pk, resolves=resolves, **checkpoint)
    holders = [Holders(publication, people) for _, publication, _, _, people in batches]
    if try_to_lock_people(set().union(*(each.people for each in holders))):
        aside.add(delivery.pk)
        return

    already_sent = Counter(delivery.already_sent)
    for sink in sinks():
        if resolves:
            sink.resolve(holders, now=now)
        else:
            already_sent.update(sink.correct(holders, delivery.pk, now=now))
    delivery.already_sent = dict(already_sent) or None

    *reached, is_last, _ = batches[-1] if batches else (True, None)
    if is_last:
        delivery.step = delivery.due_at = delivery.announced = None
        if not delivery.withdrawn_at:
            end_as(delivery, Delivery.State.COMPLETE, now)
    else:
        delivery.announced, delivery.due_at = reached, now  # To the back of the line.
    save_progress([delivery])
