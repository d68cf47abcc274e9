"""Counts of finished work, for the metrics and the overview. They are statistics, so pruning does not lower them."""

from collections import Counter
from datetime import date

from django.db.models import Sum

from messages_project.core.admin.scope import OperatorScope
from messages_project.core.database.sql import snapshot
from publications.activity.sequencing import ALL_TIME
from publications.models import PendingCount, Statistic


@snapshot()
def totals() -> Counter[tuple[str, str, str]]:
    """Owns its transaction. By name, channel and label, since the installation began."""
    counts: Counter[tuple[str, str, str]] = Counter()
    for rows in (Statistic.objects.filter(tenant_id=Statistic.ALL_TENANTS, day=ALL_TIME), PendingCount.objects.all()):
        for measure, channel, count in (
            rows.filter(category="").values_list("measure", "channel").annotate(Sum("count"))
        ):
            name, label = measure.split()
            counts[name, channel, label] += count
    return counts


@snapshot()
def by_day(scope: OperatorScope, since: date) -> Counter[tuple[str, date]]:
    """Owns its transaction. By measure, such as `digests sent`, and day in UTC."""
    counts: Counter[tuple[str, date]] = Counter()
    summed = Statistic.objects.filter(tenant_id__in=[Statistic.ALL_TENANTS] if scope.all_tenants else scope.tenant_ids)
    for rows in (summed, scope.confine(PendingCount.objects.all(), "tenant_id")):
        sums = rows.filter(category="", day__gte=since).values_list("measure", "day").annotate(Sum("count"))
        counts.update({(measure, day): count for measure, day, count in sums})
    return counts
