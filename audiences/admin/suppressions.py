"""The addresses that get nothing because they bounced, or replied STOP."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse

from audiences.directory.lifting import lift_suppression
from audiences.finding import suppressions_matching
from audiences.models import Provider, Suppression
from audiences.routing.channels import EMAIL
from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.confirming import answer_to, ask, counted, done, named
from messages_project.core.admin.display import (
    PERSON_COLUMN,
    badge_column,
    cause_column,
    quoted,
    text_column,
    time_column,
)
from messages_project.core.admin.large import LedgerAdmin
from messages_project.core.admin.scope import scope_of


class ProviderFilter(admin.SimpleListFilter):
    """Django's own would read every row to list them."""

    title = parameter_name = "provider"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        listed = scope_of(request).tenants().values_list("providers", flat=True)
        names = Provider.objects.filter(name__in={name for names in listed for name in names})
        return list(names.exclude(channel=EMAIL.name).order_by("name").values_list("name", "name"))

    def has_output(self) -> bool:
        """Django would otherwise ignore the parameter, and Select all would take too much."""
        return bool(self.lookup_choices or self.value())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Suppression]) -> QuerySet[Suppression]:
        return queryset if (name := self.value()) is None else queryset.filter(provider=name)


@admin.register(Suppression)
class SuppressionAdmin(LedgerAdmin[Suppression]):
    tenant_path = "tenant"
    list_display = [
        text_column("address", "address"),
        "through",
        badge_column("reason", "reason"),
        PERSON_COLUMN,
        text_column("tenant", "tenant"),
        time_column("since", "since"),
        cause_column("detail", "the provider’s words"),
    ]
    fields = ["address", "channel", "provider", "person", "tenant", "reason", "since", "detail"]
    list_select_related, prefetched = ["person"], ["tenant"]
    list_filter = [TenantFilter, ProviderFilter, "reason"]
    search_fields = ["address"]
    search_help_text = "A whole address."
    actions = ["lift"]

    def name_of(self, row: Suppression) -> str:
        return f"the suppression of {quoted(row.address)}"

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        return [suppressions_matching(term)]

    @admin.display(description="channel")
    def through(self, suppression: Suppression) -> str:
        return f"{suppression.channel}, at {suppression.provider}" if suppression.provider else suppression.channel

    @admin.action(description="Lift, so that the address is tried again", permissions=["support"])
    def lift(self, request: HttpRequest, suppressions: QuerySet[Suppression]) -> HttpResponse:
        if (answer := answer_to(request)) is None:
            title = f"Lift {named(self, suppressions)}?"
            return ask(self, request, title, suppressions, suppressions, is_personal=True)
        lifted = sum(map(lift_suppression, suppressions.filter(pk__lte=answer["newest"])))
        words = f"Lifted {counted(lifted, 'suppression', 'suppressions')}."
        return done(request, f"{words} What was skipped meanwhile is not sent again.")
