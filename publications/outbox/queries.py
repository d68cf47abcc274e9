from datetime import datetime, timedelta

from django.db.models import Count, F, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from publications.models import FeedHead, Notification, Record, Subscriber

GAPS_SHOWN = timedelta(days=7)


def with_backlog(subscribers: QuerySet[Subscriber]) -> QuerySet[Subscriber]:
    """Adds `backlog` and `oldest`, from the index notification_pending."""
    pending = Notification.objects.filter(subscriber=OuterRef("pk"), settled_at=None).values("subscriber")
    return subscribers.annotate(
        backlog=Coalesce(Subquery(pending.annotate(count=Count("*")).values("count")), 0),
        oldest=Subquery(pending.annotate(oldest=Min("armed_at")).values("oldest")),
    )


def with_lag(subscribers: QuerySet[Subscriber]) -> QuerySet[Subscriber]:
    """Adds how many records its cursor has yet to pass, wanted or not, and the time of the first. None without one."""
    head, position = FeedHead.objects.all()[:1], F("cursor__position")
    following = Record.objects.filter(position__gt=OuterRef("cursor__position")).order_by("position")
    return subscribers.annotate(
        records_behind=Coalesce(Subquery(head.values("last")), position) - position,
        oldest_record=Subquery(following.values("at")[:1]),
    )


def activity_in_trouble(*, late_after: timedelta, now: datetime) -> QuerySet[Subscriber]:
    """Those that fail, are late or have lately missed records. Adds `is_behind` and `has_gap`."""
    is_behind = Q(cursor__failures__gt=0) | Q(oldest_record__lt=now - late_after)
    has_gap = Q(cursor__gap_at__gt=now - GAPS_SHOWN)
    subscribers = with_lag(Subscriber.objects.select_related("cursor").order_by("name"))
    return subscribers.filter(is_behind | has_gap).annotate(is_behind=is_behind, has_gap=has_gap)
