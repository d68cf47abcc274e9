from collections.abc import Iterable
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from audiences.admin.search import people_matching
from inbox.models import Item
from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.display import PERSON_COLUMN, badge_column, link_column, text_column, time_column
from messages_project.core.admin.large import LedgerAdmin
from messages_project.core.admin.paging import Through
from publications.admin.ledger import PERSON_OR_EVENT, PUBLICATION_COLUMN, publications_called
from publications.admin.titles import WITH_TITLES


@admin.display(description="event")
def event(item: Item) -> str:
    return PUBLICATION_COLUMN(item) if item.publication_id or hasattr(item, "summary") else "Pruned"


@admin.register(Item)
class ItemAdmin(LedgerAdmin[Item]):
    singular, plural = "inbox item", "inbox items"
    reader_path = "person"
    tenant_path = "person__tenant"
    newest_through = [Through("publication", order="person_id")]
    grouped_by = "event"
    list_display = [
        text_column("pk", "item"),
        badge_column("status", "status"),
        event,
        PERSON_COLUMN,
        link_column("person.tenant", "tenant"),
        time_column("created_at", "arrived"),
    ]
    readonly_fields: ClassVar[Any] = [
        "person",
        event,
        badge_column("status", "status"),
        time_column("created_at", "arrived"),
        *(time_column(f"{what}_at", what) for what in ("seen", "read", "archived", "removed")),
        time_column("snoozed_until", "snoozed until"),
    ]
    fields = readonly_fields
    prefetched = ["person__tenant", "summary", WITH_TITLES]
    list_filter = [TenantFilter]
    link_lookups = ("person", "publication")
    search_fields = ["person__external_id"]
    search_help_text = PERSON_OR_EVENT

    def ids_of_tenants(self, rows: QuerySet[Item], tenants: list[int], most: int) -> list[list[int]]:
        """A summary has no event. Nor has the tombstone of a pruned item, which has nothing to show."""
        summaries = rows.filter(summary__isnull=False).order_by("-pk").values_list("pk", flat=True)
        return [*super().ids_of_tenants(rows, tenants, most), list(summaries[:most])]

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        return [Q(person__in=people_matching(request, term)), Q(publication__in=publications_called(term))]
