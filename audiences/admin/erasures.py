"""The erasures that backends have asked for. One that stays pending means that `messages maintain` is not running."""

from django.contrib import admin

from audiences.models import Erasure
from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.display import badge_column, text_column, time_column
from messages_project.core.admin.large import LedgerAdmin


@admin.register(Erasure)
class ErasureAdmin(LedgerAdmin[Erasure]):
    tenant_path = "tenant"
    list_display = [
        text_column("id", "id"),
        badge_column("state", "state"),
        text_column("tenant", "tenant"),
        text_column("requested_by", "requested by"),
        time_column("requested_at", "requested"),
        time_column("finished_at", "finished"),
    ]
    fields = ["tenant", "requested_by", "requested_at", "finished_at"]
    prefetched = ["tenant"]
    list_filter = [TenantFilter]
    ordering = ("-requested_at",)
    search_fields = ["id"]
    search_help_text = "An erasure’s id."
