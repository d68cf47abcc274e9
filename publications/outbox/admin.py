from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html

from messages_project.core import clock
from messages_project.core.admin.confirming import answer_to, ask, counted, done, named
from messages_project.core.admin.display import age, moment, time_column
from messages_project.core.admin.large import LedgerAdmin
from messages_project.core.admin.paging import Through
from messages_project.core.admin.scope import scope_of
from messages_project.core.audit_log.recording import record
from publications.models import Notification, Publication, Subscriber
from publications.outbox.queries import with_backlog, with_lag
from publications.outbox.schedule import retry_now


class SubscriberAdmin(LedgerAdmin[Subscriber]):
    """How each is doing. The project's console adds the form, and registers it."""

    ordering = ("name",)
    _NOTIFICATIONS = ("backlog", "oldest", "failures", "paused_until", "error")
    _ACTIVITY = ("tenants", "types", "lag", "activity_failures", "activity_paused_until", "activity_error", "gap")
    list_display = ("name", "destination", "backlog", "oldest", "lag", "last_error")
    search_fields = ("name",)
    actions = ("retry",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Subscriber]:
        return with_lag(with_backlog(super().get_queryset(request))).select_related("cursor")

    def get_fieldsets(self, request: HttpRequest, obj: Subscriber | None = None) -> Any:
        sections = {None: ("name", "destination"), "Terminal notifications": self._NOTIFICATIONS}
        if obj and obj.activity:
            sections["Activity"] = self._ACTIVITY
        return [(title, {"fields": fields}) for title, fields in sections.items()]

    def destination(self, subscriber: Subscriber) -> str:
        """Any part of a URL but its host may be a secret."""
        return f"queue {subscriber.queue}" if subscriber.queue else f"webhook at {urlsplit(subscriber.url).hostname}"

    def backlog(self, subscriber: Any) -> str:
        notifications = reverse("admin:publications_notification_changelist")
        query = f"state=pending&subscriber={subscriber.pk}"
        return format_html('<a href="{}?{}">{}</a>', notifications, query, subscriber.backlog)

    @admin.display(description="age of the oldest")
    def oldest(self, subscriber: Any) -> str | None:
        return age(subscriber.oldest, clock.now()) if subscriber.oldest else None

    def paused_until(self, subscriber: Subscriber) -> datetime | None:
        return subscriber.due_at if subscriber.failures else None

    def last_error(self, subscriber: Subscriber) -> str | None:
        return subscriber.error or self.activity_error(subscriber)

    def tenants(self, subscriber: Any) -> str:
        return "all" if (keys := subscriber.activity["tenants"]) == "all" else ", ".join(keys)

    def types(self, subscriber: Any) -> str:
        return ", ".join(subscriber.activity["types"] or ["all"])

    @admin.display(description="activity")
    def lag(self, subscriber: Any) -> str | None:
        if not subscriber.oldest_record:
            return subscriber.activity and "up to date"
        records = counted(subscriber.records_behind, "record", "records")
        return f"{records} and {age(subscriber.oldest_record, clock.now())} behind"

    @admin.display(description="failures")
    def activity_failures(self, subscriber: Subscriber) -> int:
        return subscriber.cursor.failures

    @admin.display(description="paused until")
    def activity_paused_until(self, subscriber: Subscriber) -> datetime | None:
        return subscriber.cursor.due_at if subscriber.cursor.failures else None

    @admin.display(description="last error of activity")
    def activity_error(self, subscriber: Subscriber) -> str | None:
        return subscriber.cursor.error if subscriber.activity else None

    @admin.display(description="last missed pruned records")
    def gap(self, subscriber: Subscriber) -> datetime | None:
        return subscriber.cursor.gap_at

    @admin.action(description="Retry now", permissions=["operate"])
    def retry(self, request: HttpRequest, subscribers: QuerySet[Subscriber]) -> HttpResponse:
        if answer_to(request) is None:
            title = f"Retry {named(self, subscribers)} now?"
            return ask(self, request, title, subscribers, subscribers)
        for subscriber in subscribers:
            with transaction.atomic(durable=True):
                retry_now(subscriber)
                record("subscriber.retried", subscriber)
        return done(request, "Their pending notifications and activity are being sent again.")


class NotificationStateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("pending", "pending"), ("failing", "pending, and has failed")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Notification]) -> QuerySet[Notification]:
        pending = queryset.filter(settled_at=None)
        return {"pending": pending, "failing": pending.filter(failures__gt=0)}.get(self.value() or "", queryset)


@admin.register(Notification)
class NotificationAdmin(LedgerAdmin[Notification]):
    tenant_path = "publication__tenant"
    newest_through = (Through("publication"), Through("refusal"))
    link_lookups = ("subscriber",)
    list_display = ("tells_of", "subscriber", time_column("armed_at", "armed"), "progress", "failures", "error")
    fields = (
        "event_id",
        "tells_of",
        "subscriber",
        "armed_at",
        "settled_at",
        "failures",
        "retry_at",
        "error",
        "generation",
    )
    list_filter = (NotificationStateFilter,)
    search_fields = ("publication__event_id", "refusal__event_id")
    search_help_text = "The id of the published event, in full."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Notification]:
        of_refusals = scope_of(request).confine(Notification.objects.all(), "refusal__tenant")
        return (
            (super().get_queryset(request) | of_refusals)
            .select_related("publication", "refusal", "subscriber")
            .defer(*(f"publication__{column}" for column in Publication.BULKY), "refusal__problem")
        )

    def progress(self, notification: Notification) -> str:
        if notification.settled_at:
            return format_html("Settled at {}", moment(notification.settled_at))
        return format_html("Next try at {}", moment(notification.retry_at)) if notification.retry_at else "Pending"

    def tells_of(self, notification: Notification) -> str:
        if refusal := notification.refusal:
            return f"rejected: {refusal.source} {refusal.event_id or ''} ({refusal.code})"
        return f"accepted: {notification.publication}"
