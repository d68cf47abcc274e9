from django.contrib import admin
from django.utils.text import Truncator

from messages_project.core.admin.base import LedgerAdmin, TenantFilter
from publications.models import Refusal


@admin.register(Refusal)
class RefusalAdmin(LedgerAdmin[Refusal]):
    tenant_path = "tenant"
    ordering = ("-last_refused_at",)
    list_display = ("last_refused_at", "sender", "tenant_key", "source", "event_id", "code", "detail", "times")
    list_filter = (TenantFilter,)
    search_fields = ("sender", "event_id")
    search_help_text = "A RabbitMQ user, or an event's id, in full."
    # Not the body's hash: whoever knows the rest of a sensitive event could try every short code against it.
    fields = (
        *("sender", "tenant_key", "source", "event_id", "code", "problem"),
        *("times", "first_refused_at", "last_refused_at"),
    )

    def detail(self, refusal: Refusal) -> str:
        return Truncator(refusal.problem["detail"]).chars(300)
