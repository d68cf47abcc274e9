from collections.abc import Iterable

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest

from audiences.admin.search import people_matching
from inbox.models import Item
from messages_project.core.admin.base import LedgerAdmin, TenantFilter
from messages_project.core.admin.display import badge_column, link_column, time_column
from publications.admin.ledger import PERSON_OR_EVENT, PUBLICATION_COLUMN, WITH_TITLES, publications_called


@admin.register(Item)
class ItemAdmin(LedgerAdmin[Item]):
    singular, plural = "inbox item", "inbox items"
    reader_path = "person"
    tenant_path = "person__tenant"
    list_display = [
        "id",
        badge_column("status", "status"),
        PUBLICATION_COLUMN,
        link_column("person", "person"),
        link_column("person.tenant", "tenant"),
        time_column("created_at", "arrived"),
    ]
    fields = [
        *("person", "publication", "status"),
        *("created_at", "seen_at", "read_at", "archived_at", "snoozed_until", "removed_at"),
    ]
    prefetched = ["person__tenant", WITH_TITLES]
    list_filter = [TenantFilter]
    link_lookups = ("person", "publication")
    search_fields = ["person__external_id"]
    search_help_text = PERSON_OR_EVENT

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        return [Q(person__in=people_matching(request, term)), Q(publication__in=publications_called(term))]
