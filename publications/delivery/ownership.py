"""The ownership lock on a delivery, and the writing of its progress. It is taken before any person's lock."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from django.db.models import QuerySet
from pydantic_core import to_json

from messages_project.core.database.sql import Prepared, columns, execute, fetch, instance
from messages_project.core.queue.turns import Turns
from messages_project.core.queue.work import work_on
from publications.activity.writing import INSERT_RECORDS
from publications.delivery.totals import totals_of
from publications.models import Delivery
from publications.models.ledger import TO_EXPIRE, TO_STEP

# While a directory changes all the time, an incomplete delivery looks again at most this often.
RETRY_INTERVAL = timedelta(seconds=2)

_SAVE = Prepared(f"""
    WITH recorded AS (
        {INSERT_RECORDS}
        SELECT 'completed', at, tenant_id, NULL, NULL, ARRAY[id], NULL, details
        FROM json_populate_recordset(NULL::publications_pendingrecord, %(ended)s)
    )
    UPDATE publications_delivery delivery
    SET {Delivery.progress_assignments()}
    FROM json_populate_recordset(NULL::publications_delivery, %(rows)s) given
    WHERE delivery.publication_id = given.publication_id AND delivery.publication_id = ANY(%(ids)s::bigint[])
""")
# Workers never wait for a delivery, so the order in which they take several cannot deadlock.
_LOCK_FREE = f"""
    SELECT d.* FROM unnest(%(ids)s::bigint[]) wanted, LATERAL (
        SELECT {columns(Delivery, "d")} FROM publications_delivery d WHERE publication_id = wanted
        FOR NO KEY UPDATE SKIP LOCKED
    ) d
"""
# One that has expired waits for its boundary instead.
_LOCK_FOR_STEP = Prepared(f"""{_LOCK_FREE}
    WHERE step = %(step)s AND due_at <= %(now)s AND (step = 'sweep' OR expires_at IS NULL OR expires_at > %(now)s)
    LIMIT %(count)s
""")
_LOCK_EXPIRED = Prepared(f"{_LOCK_FREE} WHERE withdrawn_at IS NULL LIMIT %(count)s")
_EXPIRIES = Turns(TO_EXPIRE)


def _lock_free(statement: Prepared, ids: list[int], count: int, **parameters: object) -> list[Delivery]:
    return [instance(Delivery, iter(row)) for row in fetch(statement, ids=ids, count=count, **parameters)]


class StepLine:
    """The deliveries that wait for one step. `size` is SQL for what each counts against the `budget` of a claim."""

    def __init__(
        self,
        step: Delivery.NextStep,
        *,
        limit: int = 1,
        size: str = "1",
        budget: float = math.inf,
        large: bool = False,
    ) -> None:
        self.step, self._limit = step, limit
        self._turns = Turns(replace(TO_STEP, size=size), budget=budget, step=step.value, large=large)

    def claim(
        self, among: list[int] | None = None, *, now: datetime, set_aside: Collection[int] = ()
    ) -> list[Delivery]:
        """Joins the caller's transaction. Takes the next in turn, or those of `among` that are due and free."""

        def lock(ids: list[int], count: int) -> list[Delivery]:
            wanted = [pk for pk in ids if pk not in set_aside]
            return _lock_free(_LOCK_FOR_STEP, wanted, count, step=self.step.value, now=now)

        return self._turns.claim(lock, now=now, limit=self._limit) if among is None else lock(among, len(among))

    def due(self, now: datetime) -> QuerySet[Delivery]:
        return Delivery.objects.filter(step=self.step, due_at__lte=now)

    def work(self, do: Callable[[list[Delivery]], object], *, now: datetime) -> int:
        """Owns its transactions."""
        return work_on(self.due(now), claim=partial(self.claim, now=now), do=do, now=now).claimed


def claim_expired(*, now: datetime, limit: int) -> list[Delivery]:
    """Joins the caller's transaction."""
    return _EXPIRIES.claim(partial(_lock_free, _LOCK_EXPIRED), now=now, limit=limit)


def lock(deliveries: QuerySet[Delivery]) -> list[Delivery]:
    """Waits out a batch in progress."""
    return list(deliveries.order_by("pk").select_for_update(no_key=True, of=["self"]))


def save_progress(deliveries: Sequence[Delivery]) -> None:
    if deliveries:
        # A broadcast has no tenant, and its children have the records.
        ended = to_json([_completion(each) for each in deliveries if each.ended_at and each.tenant_id]).decode()
        rows = to_json([delivery.progress() for delivery in deliveries]).decode()
        execute(_SAVE, rows=rows, ended=ended, ids=[delivery.pk for delivery in deliveries])


def _completion(delivery: Delivery) -> dict[str, object]:
    details = {"state": delivery.state, "outcomes": totals_of(delivery)}
    if delivery.state == Delivery.State.COMPLETE:
        delivery.totals = None
    else:
        details["reason"] = delivery.reason or ""
    at, delivery.ended_at = delivery.ended_at, None
    return {"id": delivery.pk, "at": at, "tenant_id": delivery.tenant_id, "details": details}


def end_as(delivery: Delivery, state: Delivery.State, now: datetime) -> None:
    if delivery.state != state:
        delivery.state, delivery.ended_at = state, now


def move_on(delivery: Delivery, now: datetime) -> None:
    """Sets the state and the next step that follow from a discovery or a batch."""
    if delivery.batches_done < delivery.batches_made:
        delivery.state, delivery.step = Delivery.State.DELIVERING, Delivery.NextStep.DELIVER
        return
    end_as(delivery, Delivery.State.INCOMPLETE if delivery.reason else Delivery.State.COMPLETE, now)
    if delivery.reason in (None, Delivery.Reason.TOO_LARGE):
        delivery.step = delivery.due_at = None
    else:
        delivery.step, delivery.due_at = Delivery.NextStep.AWAIT_DIRECTORY, now + RETRY_INTERVAL
