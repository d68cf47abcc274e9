"""Groups. Tenants and people are in the project's console, whose forms know the higher apps' settings."""

from collections.abc import Iterable

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest

from audiences.models import Group
from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.display import links, list_url
from messages_project.core.admin.large import LedgerAdmin


@admin.register(Group)
class GroupAdmin(LedgerAdmin[Group]):
    """A person's groups and roles are edited on their own page."""

    tenant_path = "tenant"
    list_display = fields = ("name", "kind", "tenant", "members")
    prefetched = ["tenant"]
    list_filter = [TenantFilter, "kind"]
    search_fields = ["key"]
    search_help_text = "Words of a name."

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        return [self.name_matches(request, term)]

    def members(self, group: Group) -> str:
        return links({"Members": list_url("audiences_person", memberships__group=group.pk)})
