"""The outbox's backlog and the refusals of broker ingress, for /metrics."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db.models import Count
from prometheus_client.core import GaugeMetricFamily, Metric

from publications.models import Refusal, Subscriber
from publications.outbox.queries import with_backlog, with_lag


def collect(now: datetime) -> Iterable[Metric]:
    backlog = GaugeMetricFamily("messages_outbox_backlog", "Pending terminal notifications.", labels=["subscriber"])
    age = GaugeMetricFamily(
        "messages_outbox_oldest_age_seconds", "How long the oldest of them has waited.", labels=["subscriber"]
    )
    subscribers: Any = with_backlog(Subscriber.objects.order_by("name"))
    for name, count, oldest in subscribers.values_list("name", "backlog", "oldest"):
        backlog.add_metric([name], count)
        age.add_metric([name], _age(oldest, now))

    refusals = GaugeMetricFamily(
        "messages_ingress_refusals", "Distinct messages that broker ingress has refused.", labels=["code"]
    )
    for code, count in Refusal.objects.values_list("code").annotate(count=Count("*")).order_by("code"):
        refusals.add_metric([code], count)
    return [backlog, age, *_activity(now), refusals]


def _activity(now: datetime) -> list[Metric]:
    backlog, age, gap = (
        GaugeMetricFamily(f"messages_outbox_activity_{name}", meaning, labels=["subscriber"])
        for name, meaning in (
            ("backlog", "Records of the activity that a subscriber has yet to pass."),
            ("oldest_age_seconds", "How long the oldest of them has waited."),
            ("gap_timestamp_seconds", "When it last went on past records that had been pruned, or 0."),
        )
    )
    subscribers: Any = with_lag(Subscriber.objects.filter(cursor__isnull=False).order_by("name"))
    for name, count, oldest, gap_at in subscribers.values_list(
        "name", "records_behind", "oldest_record", "cursor__gap_at"
    ):
        backlog.add_metric([name], count)
        age.add_metric([name], _age(oldest, now))
        gap.add_metric([name], gap_at.timestamp() if gap_at else 0)
    return [backlog, age, gap]


def _age(oldest: datetime | None, now: datetime) -> float:
    return max((now - (oldest or now)).total_seconds(), 0)
