"""Counts of finished work, whose cost does not grow with the ledger and which pruning does not lower.

A step adds what has settled to the tallies, once, and a reader counts only the recent rest from the ledger.
Sending writes no counter, so senders share no hot row.
"""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Sum

from digests.states import TERMINAL
from messages_project.core.admin.scope import OperatorScope
from messages_project.core.database.sql import execute, fetch, snapshot
from messages_project.monitoring.models import Tally, TallyMark

# Longer than any lease or transaction, so no row that is older will still appear or change.
SETTLES_AFTER = timedelta(minutes=30)
LEAST_FOLDED, MOST_FOLDED = timedelta(minutes=1), timedelta(days=1)
# A page counts no more of the ledger than this for itself.
MOST_RECENT = timedelta(hours=1)
# The rows of this day, and of tenant 0, hold the totals of all days and tenants.
ALL_TIME = date.min
_BEGINNING, _FOR_EVER = datetime.fromtimestamp(0, UTC), datetime.max.replace(tzinfo=UTC)
_FINISHED = [state.value for state in TERMINAL]

# Relies on digest_finished, attempt_by_time and the indexes on the time of a spill and of feedback.
_COUNT = """
    SELECT (at AT TIME ZONE 'UTC')::date AS day, tenant_id, measure, channel, outcome, sum(count)::bigint AS count
    FROM (
        SELECT finished_at AS at, tenant_id, 'digests' AS measure, channel, state AS outcome, 1 AS count
        FROM digests_digest WHERE state = ANY(%(finished)s::text[]) AND finished_at IS NOT NULL
        UNION ALL
        SELECT started_at, tenant_id, 'attempts', channel, outcome, 1
        FROM digests_attempt attempt JOIN digests_digest digest ON digest.id = digest_id
        WHERE attempt.finished_at IS NOT NULL OR %(settled)s
        UNION ALL
        SELECT at, tenant_id, 'entries', channel, 'spilled', count
        FROM digests_spill JOIN digests_digest digest ON digest.id = digest_id
        UNION ALL
        SELECT at, tenant_id, 'feedback', channel, kind, 1
        FROM digests_feedback JOIN digests_attempt attempt ON attempt.id = attempt_id
        JOIN digests_digest digest ON digest.id = digest_id
    ) happened
    WHERE at >= %(since)s AND at < %(until)s
    GROUP BY 1, 2, 3, 4, 5
"""
_FOLD = f"""
    INSERT INTO messages_site_tally AS tally (day, tenant_id, measure, channel, outcome, count)
    SELECT coalesce(day, %(all_time)s), coalesce(tenant_id, 0), measure, channel, outcome, sum(count)
    FROM ({_COUNT}) counted
    GROUP BY measure, channel, outcome, GROUPING SETS ((day, tenant_id), ())
    ON CONFLICT (day, tenant_id, measure, channel, outcome) DO UPDATE SET count = tally.count + excluded.count
"""
_FIRST_SINCE = """
    SELECT least(
        (SELECT min(started_at) FROM digests_attempt WHERE started_at >= %(since)s),
        (SELECT min(at) FROM digests_spill WHERE at >= %(since)s),
        (SELECT min((SELECT min(finished_at) FROM digests_digest WHERE state = finished AND finished_at >= %(since)s))
         FROM unnest(%(finished)s::text[]) finished)
    )
"""


class Counted(NamedTuple):
    day: date
    tenant_id: int
    measure: str
    channel: str
    outcome: str
    number: int


def _first_since(since: datetime) -> datetime:
    [(first,)] = fetch(_FIRST_SINCE, since=since, finished=_FINISHED)
    return first or _FOR_EVER


def _tallied_up_to() -> datetime:
    return TallyMark.objects.values_list("up_to", flat=True).first() or _BEGINNING


def tally_settled(*, now: datetime) -> int:
    """Owns its transaction. Tallies up to a day of the ledger. If another is at it, the work is left to them."""
    settled = now - SETTLES_AFTER
    if _first_since(_tallied_up_to()) > settled - LEAST_FOLDED:
        return 0
    TallyMark.objects.bulk_create([TallyMark(pk=1, up_to=_BEGINNING)], ignore_conflicts=True)
    with transaction.atomic(durable=True):
        mark = TallyMark.objects.select_for_update(no_key=True, skip_locked=True).first()
        if mark is None or (since := _first_since(mark.up_to)) >= settled:
            return 0
        mark.up_to = min(settled, since + MOST_FOLDED)
        execute(_FOLD, since=since, until=mark.up_to, settled=True, finished=_FINISHED, all_time=ALL_TIME)
        mark.save()
    return 1


def catch_up(now: datetime) -> None:
    """Owns its transactions."""
    while tally_settled(now=now):
        pass


def _recent(since: datetime) -> list[Counted]:
    """An attempt that is under way has no outcome yet."""
    return [Counted(*row) for row in fetch(_COUNT, since=since, until=_FOR_EVER, settled=False, finished=_FINISHED)]


def totals(now: datetime) -> Counter[tuple[str, str, str]]:
    """Owns its transactions. By measure, channel and outcome, since the installation began."""
    catch_up(now)
    with snapshot():
        counts = Counter({(t.measure, t.channel, t.outcome): t.count for t in Tally.objects.filter(day=ALL_TIME)})
        for row in _recent(_tallied_up_to()):
            counts[row.measure, row.channel, row.outcome] += row.number
    return counts


def by_day(scope: OperatorScope, since: date, now: datetime) -> tuple[Counter[tuple[str, str, date]], bool]:
    """Owns its transaction. By measure, outcome and day in UTC, and whether that is all: the workers may be behind."""
    with snapshot():
        tallies = scope.confine(Tally.objects.filter(day__gte=since), "tenant_id")
        sums = tallies.values_list("measure", "outcome", "day").annotate(Sum("count"))
        counts = Counter({(measure, outcome, day): count for measure, outcome, day, count in sums})
        untallied = _tallied_up_to()
        is_whole = _first_since(untallied) >= now - MOST_RECENT
        for row in _recent(untallied) if is_whole else ():
            if scope.all_tenants or row.tenant_id in scope.tenant_ids:
                counts[row.measure, row.outcome, row.day] += row.number
    return counts, is_whole
