"""Lists that stay quick with millions of rows, and the ledger's, which are only read."""

import heapq
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import Any, ClassVar

from django.contrib.admin.views.main import PAGE_VAR, SEARCH_VAR, ChangeList
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.template.response import TemplateResponse

from messages_project.core.admin.base import M, ScopedAdmin, TenantFilter
from messages_project.core.admin.paging import (
    COUNTED_AHEAD,
    MOST_TENANTS,
    Listed,
    QuickPaginator,
    Through,
    ids_near_the_end,
)
from messages_project.core.admin.scope import Permission
from messages_project.core.audit_log.recording import opened
from messages_project.core.search import named_with_words
from messages_project.core.web.cursors import parse_id

MOST_COUNTED = 10_000


class _QuickList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        """Django would fetch a lone page without its paginator."""
        super().get_results(request)
        if not self.multi_page:
            self.result_list = self.paginator.page(1).object_list


class LargeAdmin(ScopedAdmin[M]):
    """For millions of rows: newest first, a bounded count, and a search for exact values of indexed columns."""

    # How an unfiltered list finds some tenants' newest rows.
    newest_through: Sequence[Through] = (Through(),)
    # What the console calls that which they are found through, if a row can be much newer than it.
    grouped_by = ""
    # A tenant is `prefetched` instead, since a join would read its settings again for each row.
    list_select_related: ClassVar[Any] = ()
    show_full_result_count = False
    list_per_page = 50
    ordering = ("-pk",)
    sortable_by = ()

    def get_paginator(self, request: HttpRequest, queryset: Any, per_page: int, *args: Any, **kwargs: Any) -> Any:
        most, listed = MOST_COUNTED, None
        if request.GET.keys() <= {PAGE_VAR, TenantFilter.parameter_name}:
            most = min(most, ((parse_id(request.GET.get(PAGE_VAR, "")) or 1) - 1) * per_page + COUNTED_AHEAD)
            scope, key = self.scope(request), request.GET.get(TenantFilter.parameter_name)
            if self.ordering == ("-pk",) and (key is not None or not scope.all_tenants):
                tenants = scope.tenant_ids if key is None else [each.pk for each in scope.tenants().filter(key=key)]
                if 0 < len(tenants) <= MOST_TENANTS:
                    listed = self._newest(queryset, list(tenants), most + 1)
        return QuickPaginator(queryset, per_page, *args, most=most, listed=listed, **kwargs)

    def ids_of_tenants(self, rows: QuerySet[M], tenants: list[int], most: int) -> list[list[int]]:
        """The start of each run of rows that the list merges."""
        return [way.ids(self.model, tenants, most) for way in self.newest_through]

    def _newest(self, rows: QuerySet[M], tenants: list[int], most: int) -> Listed | None:
        """None leaves it to PostgreSQL. Every page must choose the same order, or a row would be on none."""
        if self.grouped_by and len(ids := ids_near_the_end(rows, 4 * COUNTED_AHEAD, most)) > COUNTED_AHEAD:
            return Listed(ids) if len(ids) == most else None
        ids = list(heapq.merge(*self.ids_of_tenants(rows, tenants, most), reverse=True))[:most]
        return Listed(ids, self.grouped_by) if len(ids) > COUNTED_AHEAD else Listed(sorted(ids, reverse=True))

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return _QuickList

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        """The ways in which a row can match a search. Each should have an index."""
        return [Q(**{field: term}) for field in self.search_fields]

    def name_matches(self, request: HttpRequest, term: str) -> Q:
        """For a model that has a `name`: the rows in which that has all the words."""
        return Q(pk__in=list(islice(named_with_words(self.get_queryset(request), term), MOST_COUNTED + 1)))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[M], search_term: str
    ) -> tuple[QuerySet[M], bool]:
        if not (term := search_term.strip()):
            return queryset, False
        found: set[Any] = set()
        # One statement each, since an OR across tables would use no index.
        for match in self.matches(request, term):
            with suppress(ValueError, ValidationError):  # The term is not of this column's type.
                found.update(queryset.filter(match).order_by().values_list("pk", flat=True)[: MOST_COUNTED + 1])
        return queryset.filter(pk__in=found), False


class LedgerAdmin(LargeAdmin[M]):
    """The record of what happened: searched and read, never edited. A repair is an action."""

    # Where a row is a message or a part of one: the attribute that leads to its person.
    reader_path: str | None = None

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> M | None:
        row = super().get_object(request, object_id, from_field)
        if row and self.reader_path and self.has_view_permission(request):
            opened(attrgetter(self.reader_path)(row), row)
        return row

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        page = super().changelist_view(request, extra_context)
        if listing := (getattr(page, "context_data", None) or {}).get("cl"):
            self.note_shown(request, listing.result_list)
        return page

    def note_shown(self, request: HttpRequest, rows: Iterable[M]) -> None:
        """A list that is searched, or narrowed by a link, shows someone's messages too."""
        if self.reader_path and any(map(request.GET.get, (SEARCH_VAR, *self.link_lookups))):
            for person in set(map(attrgetter(self.reader_path), rows)):
                opened(person)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False


class RecordAdmin(LedgerAdmin[M]):
    """Shows a row on a page of its own making, outside the transaction that Django's form would open."""

    record_template: str

    def record_context(self, request: HttpRequest, row: M) -> dict[str, Any]:
        raise NotImplementedError

    def access(self, request: HttpRequest, object_id: str) -> M:
        if request.method not in ("GET", "HEAD"):
            raise PermissionDenied
        return super().access(request, object_id)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> TemplateResponse:
        row = self.access(request, object_id)
        may_here = {each: self.permits(request, each, row) for each in (Permission.SUPPORT, Permission.OPERATE)}
        return self.page(request, self.record_template, self.record_context(request, row) | {"may_here": may_here})
