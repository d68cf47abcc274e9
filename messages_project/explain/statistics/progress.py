"""Whether the statistics lack something that the workers have yet to count."""

from datetime import datetime, timedelta

from django.db.models import QuerySet

from messages_project.explain.statistics.queries import Selection
from messages_project.monitoring import backlog
from publications.models import Delivery, PendingRecord, Statistic

LATE_AFTER = timedelta(minutes=1)


def _selected(deliveries: QuerySet[Delivery], selection: Selection) -> QuerySet[Delivery]:
    is_all = Statistic.ALL_TENANTS in selection.tenant_ids
    return deliveries if is_all else deliveries.filter(tenant__in=selection.tenant_ids)


def is_behind(selection: Selection, now: datetime) -> bool:
    """One step counts for all tenants, oldest first. Before that, a publication must be delivered."""
    oldest = PendingRecord.objects.order_by("pk").values_list("at", flat=True).first()
    undelivered = _selected(backlog.unfinished_deliveries(), selection).filter(due_at__lt=now - LATE_AFTER)
    return (oldest or now) < now - LATE_AFTER or undelivered.exists()


def is_counting_history(selection: Selection) -> bool:
    """Relies on delivery_uncounted. Without the order, old statistics would suggest a scan of the table."""
    uncounted = _selected(Delivery.objects.filter(day=None, batches_done__gt=0), selection)
    return uncounted.order_by("-pk").values("pk").first() is not None
