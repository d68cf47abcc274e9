"""The step that gives committed records their positions, and adds them to the statistics.

It sees only what has been committed, and one process runs it at a time. So no record can appear behind a cursor, and a
long transaction delays only its own records.
"""

from datetime import date, datetime

from django.db import transaction

from messages_project.core.database.sql import fetch
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from publications.models import FeedHead, Statistic

ROWS_AT_A_TIME = 5000
# The counters' rows of this day hold their totals.
ALL_TIME = date.min

_PENDING = ("publications_pendingrecord", "publications_pendingcount")


def counts_by_publication(records: str = _PENDING[0], counts: str = _PENDING[1]) -> str:
    """SQL for the (publication_id, channel, measure, count) of those pending rows that name a publication."""
    return f"""
        SELECT publication_id, channel, measure, sum(count) AS count FROM (
                SELECT unnest(publications) AS publication_id, channel, measure, 1 AS count
                FROM {records} WHERE measure IS NOT NULL
            UNION ALL
                SELECT publication_id, channel, measure, count FROM {counts} WHERE publication_id IS NOT NULL
        ) each GROUP BY 1, 2, 3
    """


def pending_statistics(records: str = _PENDING[0], counts: str = _PENDING[1]) -> str:
    """SQL for what pending rows add to the statistics. A delivery with no day has yet to be counted from its rows."""
    return f"""
            SELECT tenant_id, day, category, channel, measure, count FROM {counts} WHERE publication_id IS NULL
        UNION ALL
            SELECT tenant_id, day, (SELECT type FROM publications_publication WHERE id = named.publication_id),
                   channel, measure, count
            FROM ({counts_by_publication(records, counts)}) named, LATERAL (
                SELECT tenant_id, day FROM publications_delivery WHERE publication_id = named.publication_id OFFSET 0
            ) delivery
            WHERE day IS NOT NULL
    """


def _take_oldest(table: str) -> str:
    """It passes only once over the dead rows that a long transaction keeps."""
    oldest = f"SELECT ctid FROM {table} ORDER BY id LIMIT {ROWS_AT_A_TIME}"
    return f"DELETE FROM {table} WHERE ctid = ANY(ARRAY({oldest})) RETURNING *"


_ANY_PENDING = f"""
    SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint
    WHERE coalesce({", ".join(f"(SELECT min(id) FROM {table})" for table in _PENDING)}) IS NOT NULL
"""
# A writer without the person's lock may commit after their erasure.
_SEQUENCE = f"""
    WITH records AS ({_take_oldest(_PENDING[0])}), counts AS ({_take_oldest(_PENDING[1])}), listed AS (
        INSERT INTO publications_record (position, uuid, type, at, tenant_id, person_id, channel, publications, details)
        SELECT %(last)s + row_number() OVER (ORDER BY id), uuid, type, at, tenant_id, person_id, channel,
               publications, details
        FROM records
        WHERE type <> '' AND (person_id IS NULL OR (SELECT true FROM audiences_person WHERE id = person_id))
        RETURNING 1
    ), added AS (
        INSERT INTO publications_statistic AS statistic (tenant_id, day, category, channel, measure, count)
        SELECT coalesce(tenant_id, {Statistic.ALL_TENANTS}), coalesce(day, %(all_time)s), category, channel, measure,
               sum(count)
        FROM ({pending_statistics("records", "counts")}) counted
        GROUP BY category, channel, measure, GROUPING SETS ((tenant_id, day), (day), ())
        HAVING sum(count) <> 0 AND (day IS NOT NULL OR category = '')
        ON CONFLICT (tenant_id, day, category, channel, measure) DO UPDATE SET count = statistic.count + excluded.count
    )
    SELECT (SELECT count(*) FROM listed), greatest(count(*), (SELECT count(*) FROM counts)) FROM records
"""


def lock_head(*, waits: bool) -> FeedHead | None:
    """Joins the caller's transaction. Take it last, and briefly: the feed stands still while it is held."""
    head = FeedHead.objects.select_for_update(no_key=True, skip_locked=not waits)
    if (locked := head.first()) or FeedHead.objects.exists():
        return locked
    FeedHead.objects.bulk_create([FeedHead(pk=1)], ignore_conflicts=True)
    return head.first()


def has_backlog() -> bool:
    """Whether more is pending than one step takes."""
    return any(fetch(f"SELECT FROM {table} ORDER BY id OFFSET {ROWS_AT_A_TIME} LIMIT 1") for table in _PENDING)


def sequence(*, now: datetime) -> int:
    """Owns its transaction. If another is at it, the work is left to them."""
    if not (pending := fetch(_ANY_PENDING)):
        return 0
    with transaction.atomic(durable=True):
        if not (head := lock_head(waits=False)):
            return 0
        if (epoch := pending[0][0]) != head.epoch:
            head.epoch_ends[str(head.epoch)], head.epoch = head.last, epoch
        [(listed, taken)] = fetch(_SEQUENCE, last=head.last, all_time=ALL_TIME)
        head.last += listed
        head.save()
        if listed:
            wake_after_commit(Queue.OUTBOX)
    return int(taken)
