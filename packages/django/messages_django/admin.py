import json
from typing import TYPE_CHECKING, Any

from django.contrib import admin, messages
from django.contrib.auth import get_permission_codename
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import Truncator

from messages_django.models import BLANKED, OutboxEntry, outbox
from messages_django.relay import send_again

if TYPE_CHECKING:
    _ModelAdmin = admin.ModelAdmin[OutboxEntry]
else:
    _ModelAdmin = admin.ModelAdmin


@admin.register(OutboxEntry)
class OutboxAdmin(_ModelAdmin):
    """Nothing can be added or edited. Someone with the `change` permission can send an entry again."""

    list_display = ["event_id", "kind", "type", "tenant", "state", "created_at", "last_problem"]
    list_filter = ["state", "kind"]
    search_fields = ["event_id"]
    ordering = ["-id"]
    show_full_result_count = False
    actions = ["send_again"]
    fields = [
        "kind",
        "source",
        "event_id",
        "tenant",
        "type",
        "subject",
        "state",
        "problem",
        "failures",
        "created_at",
        "sent_at",
        "content",
    ]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: OutboxEntry | None = None) -> bool:
        return False

    def has_send_permission(self, request: Any) -> bool:
        return bool(request.user.has_perm(f"{self.opts.app_label}.{get_permission_codename('change', self.opts)}"))

    @admin.display(description="problem")
    def last_problem(self, entry: OutboxEntry) -> str:
        return Truncator(entry.problem).chars(200)

    @admin.display
    def content(self, entry: OutboxEntry) -> str:
        """An event may hold a reset link, so it is shown only where someone must look into it."""
        if entry.state != OutboxEntry.State.REFUSED or not entry.event:
            return "Shown only for a refused event."
        if outbox().filter(BLANKED, state=OutboxEntry.State.SENT, tenant=entry.tenant, type=entry.type).exists():
            return "Not shown, since events of this type are sensitive."
        text = json.dumps(json.loads(entry.event), indent=2, ensure_ascii=False)
        return format_html('<pre style="white-space: pre-wrap">{}</pre>', text)

    @admin.action(description="Send selected outbox entries again", permissions=["send"])
    def send_again(self, request: HttpRequest, entries: QuerySet[OutboxEntry]) -> None:
        if blanked := entries.filter(BLANKED).count():
            warning = f"Left out, since they were sensitive or cancelled and their content is gone: {blanked}."
            self.message_user(request, warning, messages.WARNING)
        self.message_user(request, f"Put back in line: {send_again(entries)}.")
