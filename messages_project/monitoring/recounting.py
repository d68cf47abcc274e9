"""Counts the statistics from the outcomes: for the audit, and for what an earlier release delivered."""

from datetime import datetime
from itertools import accumulate

from django.db import transaction

from digests.buffering.counting import measured_entries
from digests.models import Entry
from inbox.items.counting import measured_items
from messages_project.core.database.sql import execute, fetch
from publications.activity.sequencing import counts_by_publication, has_backlog, lock_head, pending_statistics
from publications.activity.writing import INSERT_COUNTS
from publications.delivery.totals import day_of
from publications.models import Statistic

DELIVERIES_AT_A_TIME, PEOPLE_AT_A_TIME = 2000, 100_000


def _from_rows(items: str, entries: str, is_wanted: str) -> str:
    """SQL for (publication_id, channel, measure, count). `is_wanted` follows the name of a publication's id."""
    return f"""
            SELECT publication_id, channel, measure, count(*) AS count
            FROM ({measured_items(items)} UNION ALL {measured_entries(entries)}) measured
            WHERE publication_id {is_wanted} GROUP BY 1, 2, 3
        UNION ALL
            SELECT delivery_id, channel, 'skipped', cardinality(people) FROM publications_skipped
            WHERE delivery_id {is_wanted}
        UNION ALL
            SELECT delivery_id, channel, measure, count FROM publications_prunedcount WHERE delivery_id {is_wanted}
    """


# Each tenant's rows are compared with the count, and the rows of all tenants with the sum of that.
MISCOUNTED = f"""
    WITH fact AS (
            SELECT d.tenant_id, day, type COLLATE "C" AS category, channel COLLATE "C", measure COLLATE "C",
                   count AS outcomes
            FROM ({_from_rows("true", "TABLE digests_entry", "IS NOT NULL")}) counted
            JOIN publications_delivery d USING (publication_id) JOIN publications_publication p ON p.id = publication_id
            WHERE day IS NOT NULL
        UNION ALL
            SELECT tenant_id, day, category, channel, measure, -count FROM ({pending_statistics()}) pending
            WHERE category <> ''
    )
    SELECT tenant_id AS tenant, day::text, category, channel, measure, sum(outcomes)::bigint AS from_outcomes,
           sum(counted)::bigint AS counted
    FROM (
            SELECT *, 0 AS counted FROM fact
        UNION ALL
            SELECT {Statistic.ALL_TENANTS}, day, category, channel, measure, outcomes, 0 FROM fact
        UNION ALL
            SELECT tenant_id, day, category, channel, measure, 0, count FROM publications_statistic WHERE category <> ''
    ) both_sides
    GROUP BY 1, day, 3, 4, 5 HAVING sum(outcomes) <> sum(counted)
"""

# Relies on delivery_uncounted.
_UNCOUNTED = """
    SELECT publication_id, processed, (SELECT effective_at FROM publications_publication WHERE id = publication_id),
           (SELECT timezone FROM audiences_tenant WHERE id = tenant_id)
    FROM publications_delivery WHERE day IS NULL AND batches_done > 0
    ORDER BY publication_id DESC LIMIT %(limit)s {locking}
"""
_AMONG = "= ANY(%(ids)s::bigint[])"
_THEIR_ITEMS = f"""item.id = ANY(ARRAY(
    SELECT id FROM inbox_item WHERE publication_id {_AMONG}
    UNION SELECT item_id FROM inbox_summaryentry WHERE publication_id {_AMONG}
))"""
# Relies on one_last_entry.
_THEIR_ENTRIES = f"SELECT * FROM digests_entry WHERE publication_id {_AMONG} AND {Entry.IS_LAST}"
# What is pending for them is in their rows already, and will be added now that they have a day, so it is taken off.
_COUNT = f"""
    WITH dated AS (
        UPDATE publications_delivery SET day = given.day
        FROM unnest(%(ids)s::bigint[], %(days)s::date[]) given (id, day)
        WHERE publication_id = given.id AND publication_id {_AMONG}
    )
    {INSERT_COUNTS}
    SELECT publication_id, channel, measure, sum(count) FROM (
            {_from_rows(_THEIR_ITEMS, _THEIR_ENTRIES, _AMONG)}
        UNION ALL
            SELECT publication_id, channel, measure, -count FROM ({counts_by_publication()}) pending
            WHERE publication_id {_AMONG}
    ) counted
    GROUP BY 1, 2, 3
"""


def count_earlier_deliveries(*, now: datetime) -> int:
    """Owns its transaction. Takes those that were begun before there were statistics, newest first.

    One run can add more counts than a step sums, and today's would queue behind them, so it waits out a backlog.
    """
    if not fetch(_UNCOUNTED.format(locking=""), limit=1) or has_backlog():
        return 0
    with transaction.atomic(durable=True):
        if not lock_head(waits=False):
            return 0
        rows = fetch(_UNCOUNTED.format(locking="FOR NO KEY UPDATE SKIP LOCKED"), limit=DELIVERIES_AT_A_TIME)
        before = accumulate((processed for _, processed, *_ in rows), initial=0)
        days = {
            pk: day_of(*when) for (pk, _, *when), people in zip(rows, before, strict=False) if people < PEOPLE_AT_A_TIME
        }
        # A delivery is counted whole. One that ran out of time would be tried for ever, and hold the feed each time.
        execute("SET LOCAL statement_timeout = 0")
        execute(_COUNT, ids=list(days), days=list(days.values()))
    return len(days)
