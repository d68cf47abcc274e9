from collections.abc import Iterable

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse

from audiences.models import Observation, ScimGroup, ScimUser, Tenant
from audiences.names import fold
from audiences.scim.pull.pulling import pull_soon, pulled_directories
from messages_project.core import clock
from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.confirming import answer_to, ask, counted, done, listed
from messages_project.core.admin.display import badge_column, time_column
from messages_project.core.admin.large import LedgerAdmin


@admin.register(Observation)
class ObservationAdmin(LedgerAdmin[Observation]):
    singular, plural = "directory pull", "directory pulls"
    tenant_path = "tenant"
    list_display = [
        time_column("started_at", "started"),
        "tenant",
        badge_column("outcome", "outcome"),
        "detail",
        "users",
        "groups",
        "left_something_out",
    ]
    list_filter = [TenantFilter, "outcome"]
    prefetched = ["tenant"]
    fields = ["tenant", "url", "outcome", "detail", "notes", "started_at", "ended_at", "pages", "users", "groups"]
    actions = ["pull_again"]

    @admin.display(description="left something out")
    def left_something_out(self, observation: Observation) -> str:
        return "yes" if observation.notes else ""

    @admin.action(description="Pull these tenants' directories again now", permissions=["operate"])
    def pull_again(self, request: HttpRequest, observations: QuerySet[Observation]) -> HttpResponse:
        pulled = observations.filter(tenant__in=pulled_directories().values("tenant"))
        tenants = list(Tenant.objects.filter(pk__in=pulled.values("tenant")))
        directories = counted(len(tenants), "directory", "directories")
        if answer_to(request) is None:
            keys = sorted({tenant.key for tenant in tenants} or set(observations.values_list("tenant__key", flat=True)))
            title = f"Pull the directory of {listed(keys, len(keys), 'tenants') or 'no tenant'} now?"
            return ask(self, request, title, observations, pulled)
        pull_soon([tenant.pk for tenant in tenants], now=clock.now())
        return done(request, f"{directories} will be pulled now.")


@admin.register(ScimUser)
class ScimUserAdmin(LedgerAdmin[ScimUser]):
    tenant_path = "tenant"
    list_display = [
        "__str__",
        "tenant",
        "person",
        "external_id",
        "deleted",
        time_column("modified_at", "modified"),
        "notes",
    ]
    list_filter = [TenantFilter, "deleted", ("notes", admin.EmptyFieldListFilter)]
    list_select_related, prefetched = ["person"], ["tenant"]
    search_fields = ["scim_id", "external_id", "claim"]
    search_help_text = "A SCIM id, an externalId, or the attribute that is a person's id."
    fields = ["tenant", "person", "scim_id", "external_id", "deleted", "notes", "document", "created_at", "modified_at"]

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        return [*super().matches(request, term), Q(claim=fold(term))]


@admin.register(ScimGroup)
class ScimGroupAdmin(LedgerAdmin[ScimGroup]):
    tenant_path = "tenant"
    list_display = ["group", "tenant", "external_id", time_column("modified_at", "modified"), "notes"]
    list_filter = [TenantFilter, ("notes", admin.EmptyFieldListFilter)]
    list_select_related, prefetched = ["group"], ["tenant"]
    search_fields = ["scim_id", "external_id", "key"]
    search_help_text = "A name, a SCIM id or an externalId."
    fields = ["tenant", "group", "scim_id", "external_id", "notes", "document", "created_at", "modified_at"]

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        return [*super().matches(request, term), Q(key=fold(term))]
