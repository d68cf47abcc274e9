from django.contrib import admin

from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.display import EMPTY, shortened, text_column, time_column, two_lines
from messages_project.core.admin.large import LedgerAdmin
from publications.models import Refusal


@admin.register(Refusal)
class RefusalAdmin(LedgerAdmin[Refusal]):
    tenant_path = "tenant"
    ordering = ("-last_refused_at",)
    list_display = (
        time_column("last_refused_at", "last refused"),
        text_column("sender", "sender", 40),
        text_column("tenant_key", "tenant", 40),
        "claimed",
        "detail",
        "times",
    )
    list_filter = (TenantFilter,)
    search_fields = ("sender", "event_id")
    search_help_text = "A RabbitMQ user, or an event's id, in full."
    # Not the body's hash: whoever knows the rest of a sensitive event could try every short code against it.
    fields = (
        *("sender", "tenant_key", "source", "event_id", "code", "problem"),
        *("times", "first_refused_at", "last_refused_at"),
    )

    @admin.display(description="id and source")
    def claimed(self, refusal: Refusal) -> str:
        return two_lines(*(shortened(name or EMPTY, 40) for name in (refusal.event_id, refusal.source)))

    def detail(self, refusal: Refusal) -> str:
        return two_lines(refusal.problem["detail"], refusal.code)
