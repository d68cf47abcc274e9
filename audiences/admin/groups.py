"""Groups and issuers. Tenants and people are in the project's console, whose forms know the higher apps' settings."""

from collections.abc import Iterable

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest

from audiences.models import Group, Issuer
from messages_project.core.admin.base import LedgerAdmin, TenantFilter
from messages_project.core.admin.display import links, list_url


@admin.register(Group)
class GroupAdmin(LedgerAdmin[Group]):
    """A person's groups and roles are edited on their own page."""

    tenant_path = "tenant"
    list_display = fields = ("name", "kind", "tenant", "members")
    list_select_related = ["tenant"]
    list_filter = [TenantFilter, "kind"]
    search_fields = ["key"]
    search_help_text = "Words of a name."

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        return [self.name_matches(request, term)]

    def members(self, group: Group) -> str:
        return links({"Members": list_url("audiences_person", memberships__group=group.pk)})


@admin.register(Issuer)
class IssuerAdmin(LedgerAdmin[Issuer]):
    """Whoever adds an issuer can speak as anyone, so only the set-up file does."""

    list_display = ["name", "kind", "issuer", "audience"]
    fields = (
        *("name", "kind", "issuer", "audience", "jwks_url", "public_key", "algorithms"),
        *("tenants", "tenant_claim", "person_claim", "trust_unverified", "client"),
    )

    @admin.display(description="OIDC client")
    def client(self, issuer: Issuer) -> str | None:
        return (issuer.oidc or {}).get("client_id")
