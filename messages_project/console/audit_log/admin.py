"""The audit log, for administrators."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest
from django.utils.html import format_html

from audiences.admin.search import people_matching
from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.display import EMPTY, link, list_url, page_url, text_column, time_column
from messages_project.core.admin.history import changes_in
from messages_project.core.admin.large import LedgerAdmin
from messages_project.core.admin.scope import Permission
from messages_project.core.audit_log.models import AuditRecord
from messages_project.core.database.sql import fetch

# Jumps from each action to the next in audit_by_action.
_ACTIONS = """
    WITH RECURSIVE found AS (
        SELECT min(action) AS action FROM messages_site_auditrecord
        UNION ALL
        SELECT (SELECT min(action) FROM messages_site_auditrecord WHERE action > found.action)
        FROM found WHERE action IS NOT NULL
    )
    SELECT action FROM found WHERE action IS NOT NULL
"""


class ActionFilter(admin.SimpleListFilter):
    """Django's own would read every row to list them."""

    title, parameter_name = "action", "deed"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(action, AuditRecord(action=action).deed) for (action,) in fetch(_ACTIONS)]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset if self.value() is None else queryset.filter(action=self.value())


@admin.register(AuditRecord)
class AuditLogAdmin(LedgerAdmin[AuditRecord]):
    singular, plural = "audit record", "audit records"
    view_permission = Permission.ADMINISTER
    tenant_path = "tenant"
    list_display = [time_column("at", "when"), "who", "what", text_column("tenant", "tenant"), "changed"]
    fields = ["at", "actor", "via", "action", "tenant", "object", "all_changes"]
    list_filter = [TenantFilter, "via", ActionFilter]
    link_lookups = ("actor", "person")
    search_fields = ["actor"]
    search_help_text = "The name of an operator or a publisher, or a person’s id or address."

    class Media:
        css = {"all": ["console/audit.css"]}

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).select_related("tenant", "person")

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        actors = [term, *(f"{kind} {term}" for kind in ("operator", "publisher", "user"))]
        return [Q(actor__in=actors), Q(person__in=people_matching(request, term))]

    def who(self, record: AuditRecord) -> str:
        theirs = list_url("messages_site_auditrecord", actor=record.actor)
        return format_html('<a href="{}"><bdi>{}</bdi></a><br>{}', theirs, record.actor, record.get_via_display())

    def what(self, record: AuditRecord) -> str:
        named = link(page_url(record.person), record.object) if record.person else record.object
        return format_html("<strong>{}</strong><br><bdi>{}</bdi>", record.deed, named)

    @admin.display(description="details")
    def changed(self, record: AuditRecord) -> str:
        return changes_in(record)

    @admin.display(description="details")
    def all_changes(self, record: AuditRecord) -> str:
        return changes_in(record, most=None) or EMPTY
