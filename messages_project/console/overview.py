"""The console's first page: what needs attention, within an operator's scope."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Exists, Max, OuterRef, Q

from audiences.routing.channels import PAUSED
from digests.models import Digest, Entry
from digests.states import State
from messages_project.console.charts import Chart
from messages_project.console.outages import outages
from messages_project.core.admin.display import age
from messages_project.core.admin.scope import OperatorScope
from messages_project.monitoring import backlog, counters
from publications.content.templates.versions import failing_templates
from publications.models import Delivery, Notification
from publications.outbox.queries import activity_in_trouble
from publications.tokens.uses import last_used

DAYS_CHARTED = 14
MOST_LISTED = 8
# Work that has waited this long for its next step means that the workers are away, or behind.
LATE_AFTER = timedelta(minutes=5)
FALLBACKS_SHOWN = timedelta(days=7)
_CHARTS = [
    ("digests", "sent", "Messages sent"),
    ("digests", "failed", "Messages failed"),
    ("entries", "spilled", "Spilled to weekly digests"),
]


def _charts(scope: OperatorScope, now: datetime) -> dict[str, Any]:
    days = [now.date() - timedelta(days=ago) for ago in reversed(range(DAYS_CHARTED))]
    counts = counters.by_day(scope, days[0])
    charts = [
        Chart(outcome, title, {day: counts[f"{measure} {outcome}", day] for day in days})
        for measure, outcome, title in _CHARTS
    ]
    return {"charts": charts}


def _grouped(rows: Any, column: str, **figures: Any) -> dict[str, Any]:
    groups = list(rows.values(column).annotate(count=Count("pk"), **figures).order_by("-count", column))
    return {
        "total": sum(group["count"] for group in groups),
        "groups": groups[:MOST_LISTED],
        "others": sum(group["count"] for group in groups[MOST_LISTED:]),
    }


def _attention(scope: OperatorScope) -> dict[str, dict[str, Any]]:
    raising = [scope.confine(backlog.raising_deliveries()), scope.confine(backlog.raising_digests())]
    still_tried = Count("pk", filter=Q(step=Delivery.NextStep.AWAIT_DIRECTORY))
    failed, quarantined, incomplete = (backlog.needing_attention(of.objects.all()) for of in (Digest, Entry, Delivery))
    return {
        "failed": _grouped(scope.confine(failed), "cause", latest=Max("finished_at")),
        "quarantined": _grouped(scope.confine(quarantined, "digest__tenant"), "detail"),
        "incomplete": _grouped(scope.confine(incomplete), "reason", still_tried=still_tried),
        "raising": {
            "total": sum(rows.count() for rows in raising),
            "rows": [row for rows in raising for row in rows.order_by("-failures")[:MOST_LISTED]],
        },
    }


def _waiting(scope: OperatorScope, now: datetime) -> dict[str, Any]:
    digests, deliveries = scope.confine(backlog.unfinished_digests()), scope.confine(backlog.unfinished_deliveries())
    failing = Notification.objects.filter(settled_at=None, failures__gt=0)
    notifications = scope.confine(failing, "publication__tenant") | scope.confine(failing, "refusal__tenant")
    # What a provider holds back is no sign that the workers are away.
    providers, is_late, slow = outages(scope, now), Q(due_at__lt=now - LATE_AFTER), {}
    for each in providers:
        if each.paused:
            digests = digests.exclude(Exists(each.held.filter(pk=OuterRef("pk"))))
        if (late := digests.filter(is_late, pk__in=each.waiting).count()) and each.is_busy:
            slow[each.provider.name] = late
    return {
        "outages": [each for each in providers if each.paused or each.failed_count],
        "slow_providers": slow,
        "notifications": notifications.count(),
        "subscribers": list(activity_in_trouble(late_after=LATE_AFTER, now=now)) if scope.all_tenants else [],
        "late_digests": max(digests.filter(is_late).count() - sum(slow.values()), 0),
        "late_deliveries": deliveries.filter(is_late).count(),
        "failing_templates": failing_templates(
            None if scope.all_tenants else scope.tenant_ids, since=now - FALLBACKS_SHOWN
        ),
        "retries": digests.filter(state=State.SEND_PENDING, lease_until=None, attempts_made__gt=0).count(),
    }


def overview(scope: OperatorScope, now: datetime) -> dict[str, Any]:
    attention = _attention(scope)
    buffers = scope.confine(Digest.objects.filter(state=State.BUFFERING, due_at__isnull=False))
    oldest = buffers.exclude(mode=PAUSED).only("mode", "opened_at", "cutoff").order_by("opened_at").first()
    tokens = sorted(last_used() if scope.all_tenants else [], key=lambda use: (use.renews, use.ends_at))
    waiting = _waiting(scope, now) | {"ending_tokens": [use for use in tokens if use.needs_replacing(now)]}
    return attention | {
        "oldest_buffer": oldest,
        "oldest_buffer_age": oldest and age(oldest.opened_at, now, depth=1),
        "waiting": waiting,
        "tokens_in_use": tokens[:MOST_LISTED],
        "more_tokens": len(tokens[MOST_LISTED:]),
        "now": now,
        "all_is_well": not any(waiting.values()) and not any(each["total"] for each in attention.values()),
        **_charts(scope, now),
    }
