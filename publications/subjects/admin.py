from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest

from audiences.admin.search import people_matching
from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.display import PERSON_COLUMN, link_column, time_column
from messages_project.core.admin.large import LedgerAdmin
from publications.models import Mute, Watcher


@admin.register(Mute, Watcher)
class SubjectAdmin(LedgerAdmin[Any]):
    tenant_path = "person__tenant"
    list_display = [
        "subject",
        PERSON_COLUMN,
        link_column("person.tenant", "tenant"),
        time_column("since", "since"),
    ]
    fields = ["subject", "person", "since"]
    list_select_related, prefetched = ["person"], ["person__tenant"]
    list_filter = [TenantFilter]
    link_lookups = ("person",)
    search_fields = ["subject"]
    search_help_text = "A subject, or a person's id or address."

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        return [Q(subject=term), Q(person__in=people_matching(request, term))]
