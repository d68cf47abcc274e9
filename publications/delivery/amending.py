"""Makes corrections and resolutions hold, by pointing their originals at them. It reads no audience.

The pointers have a table of their own, so this never waits for an original that is being delivered. A batch that
commits afterwards is read with the new content, and one that committed before is reached by `announcing`.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from messages_project.core.database.sql import fetch
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from publications.delivery.ownership import StepLine, end_as, save_progress
from publications.models import Delivery

_NEW = StepLine(Delivery.NextStep.AMEND, limit=50)

_COVERED = """
    SELECT id FROM publications_publication
    WHERE subject = amendment.subject AND {same_tenant} AND id < amendment.id AND type = ANY(amendment.resolves)
      AND publisher_id = amendment.publisher_id AND source = amendment.source
      AND replaces IS NULL AND resolves IS NULL AND amendment.resolves IS NOT NULL
      AND (SELECT resolution_id < amendment.id FROM publications_amended WHERE publication_id = id) IS NOT TRUE
"""
# Workers finish out of order, so ids decide: the last correction wins, and the first resolution.
# Rows go in by id, so that two workers cannot deadlock.
# It locks and gives the scheduled deliveries that are resolved. One that is held is being discovered or withdrawn.
# Relies on an_identity_means_one_content and publication_by_subject.
_AMEND = f"""
    WITH pair AS (
        SELECT original.id AS original, amendment.id, amendment.resolves IS NOT NULL AS resolves,
               amendment.actor IS NOT NULL AS names_actor
        FROM publications_publication amendment, LATERAL (
                SELECT id FROM publications_publication
                WHERE event_id = amendment.replaces AND source = amendment.source AND pruned_at IS NULL
            UNION ALL {_COVERED.format(same_tenant="tenant_id = amendment.tenant_id")}
            UNION ALL {_COVERED.format(same_tenant="tenant_id IS NULL AND amendment.tenant_id IS NULL")}
        ) original
        WHERE amendment.id = ANY(%(ids)s::bigint[])
    ), pointed AS (
        INSERT INTO publications_amended AS amended (publication_id, correction_id, attribution_id, resolution_id)
        SELECT original, max(id) FILTER (WHERE NOT resolves), max(id) FILTER (WHERE NOT resolves AND names_actor),
               min(id) FILTER (WHERE resolves)
        FROM pair GROUP BY original ORDER BY original
        ON CONFLICT (publication_id) DO UPDATE SET
            correction_id = greatest(amended.correction_id, excluded.correction_id),
            attribution_id = greatest(amended.attribution_id, excluded.attribution_id),
            resolution_id = least(amended.resolution_id, excluded.resolution_id)
    )
    SELECT scheduled.publication_id FROM pair, LATERAL (
        SELECT publication_id FROM publications_delivery WHERE publication_id = original AND state = 'scheduled'
        FOR NO KEY UPDATE SKIP LOCKED
    ) scheduled
    WHERE resolves
"""


def amend(*, now: datetime) -> int:
    """Owns its transactions."""
    return _NEW.work(partial(_amend, now=now), now=now)


def amend_at_once(ids: list[int], *, now: datetime) -> None:
    """Joins the transaction that accepts these amendments."""
    _amend(_NEW.claim(ids, now=now), now=now)


def _amend(deliveries: Sequence[Delivery], *, now: datetime) -> None:
    scheduled = [pk for (pk,) in fetch(_AMEND, ids=[delivery.pk for delivery in deliveries])]
    called_off = Delivery.objects.in_bulk(scheduled).values()
    for delivery in called_off:
        end_as(delivery, Delivery.State.COMPLETE, now)
        delivery.step = delivery.due_at = None
    for delivery in deliveries:
        delivery.state, delivery.step, delivery.due_at = Delivery.State.DELIVERING, Delivery.NextStep.ANNOUNCE, now
    save_progress([*called_off, *deliveries])
    wake_after_commit(Queue.UPKEEP)
