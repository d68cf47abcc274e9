"""Tenants' settings, and the pages of their categories."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.urls import path, reverse
from django.utils.http import urlencode

from audiences.models import Provider, Tenant
from audiences.names import TenantKey
from audiences.routing.channels import CHANNELS
from digests.profiles import DEFAULTS
from messages_project.console.settings import categories
from messages_project.console.settings.form import ShapeForm
from messages_project.console.settings.members import Member, value_at
from messages_project.console.settings.pages import SettingsAdmin
from messages_project.core.admin.confirming import done
from messages_project.core.admin.display import links, list_url, page_url
from messages_project.core.admin.scope import Permission, scope_of
from messages_project.core.problems import Location
from messages_project.core.validation import Shape, validate
from messages_project.setup.applying import Setup, TenantSetup, apply_sections
from messages_project.setup.tenant_settings import lock_settings
from publications.models import TenantTemplate


class _Naming(Shape):
    key: TenantKey


class TenantForm(ShapeForm):
    shape, naming, topics = TenantSetup, _Naming, ("tenant",)
    layout = {
        "sending": ["providers"],
        "default": [],
        "brand": [],
        "handling": ["unknown_categories", "unsubscribe", "track_clicks"],
        "embedding": ["sign_in_url", "allowed_origins", "link_schemes"],
        "digests.all": [],
        "digests.instant": [],
        "digests.batched": ["digests.batched.window"],
        "digests.daily": ["digests.daily.at", "digests.daily.weekdays", "digests.daily.skip_dates"],
        "digests.weekly": ["digests.weekly.weekday", "digests.weekly.at", "digests.weekly.skip_dates"],
    }
    unfolded = ["sending"]

    def __init__(self, data: QueryDict | None, tenant: Tenant, *, administers: bool) -> None:
        self._administers = administers
        super().__init__(data, tenant.key or None, {name: getattr(tenant, name) for name in TenantSetup.model_fields})
        if not administers:
            self.disable(["providers"])

    def offered(self) -> Iterable[Member]:
        """Categories have their own pages. A pull holds a token, and its address says where that goes."""
        left_out = [("categories",), *([] if self._administers else [("directory", "pull")])]
        return (member for member in super().offered() if member.path[:2] not in left_out)

    def options(self, member: Member) -> Mapping[str, str] | None:
        if member.name != "providers":
            return super().options(member)
        providers = Provider.objects.order_by("channel", "name")
        if not self._administers:
            providers = providers.filter(name__in=self.stored["providers"])
        return {name: f"{name} ({channel})" for name, channel in providers.values_list("name", "channel")}

    def default(self, member: Member) -> Any:
        match member.path:
            case ("default", channel):
                return CHANNELS[channel].built_in_mode
            case ("digests", "all", key):
                return DEFAULTS["all"][key]
            case ("digests", mode, key):
                return (DEFAULTS["all"] | DEFAULTS[mode] | (value_at(self.stored, ("digests", "all")) or {})).get(key)
        return super().default(member)

    def is_taken(self, name: str) -> bool:
        return Tenant.objects.filter(key=name).exists()

    def entry(self) -> Location:
        return "tenants", self.name

    def setup(self, values: dict[str, Any]) -> dict[str, Any]:
        """Only the keys that were edited, so that the others go on following its template."""
        edited = {name: values.get(name, getattr(Tenant(), name)) for name in self.stored}
        return {"tenants": {self.name: {name: value for name, value in edited.items() if value != self.stored[name]}}}


@admin.register(Tenant)
class TenantAdmin(SettingsAdmin[Tenant]):
    tenant_path = "pk"
    change_permission = Permission.OPERATE
    settings_template = "settings/tenant.html"
    name_field = "key"
    list_display = ["key", "name", "timezone", "mail_from", "see_also"]
    search_fields = ["key", "name"]
    ordering = ["key"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return scope_of(request, Permission.OPERATE).all_tenants

    def lock(self, row: Tenant) -> None:
        lock_settings(row)

    def make_form(self, request: HttpRequest, data: QueryDict | None, row: Tenant | None) -> ShapeForm:
        return TenantForm(data, row or Tenant(), administers=scope_of(request, Permission.ADMINISTER).all_tenants)

    def more(self, request: HttpRequest, row: Tenant) -> dict[str, Any]:
        template = TenantTemplate.objects.filter(provisionedtenant__tenant=row).first()
        return {"categories": categories.listed(row), "see_also": self.see_also(row), "tenant_template": template}

    def see_also(self, tenant: Tenant) -> str:
        lists = {
            "People": "audiences_person",
            "Enrollments": "publications_enrollment",
            "Events": "publications_publication",
            "Messages": "digests_digest",
        }
        return links({label: list_url(name, **{"in": tenant.key}) for label, name in lists.items()})

    def get_urls(self) -> list[Any]:
        """A category's name may hold anything, so it is in the query."""
        views = {"category/": (self.category_view, ""), "category/remove/": (self.remove_category_view, "_remove")}
        own = [
            path(f"<object_id>/{route}", self.admin_site.admin_view(view), name=f"audiences_tenant_category{suffix}")
            for route, (view, suffix) in views.items()
        ]
        return [*own, *super().get_urls()]

    def _category_asked_for(self, request: HttpRequest, tenant: Tenant) -> str | None:
        if (name := request.GET.get("name")) is not None and name not in tenant.categories:
            raise Http404
        return name

    def category_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        tenant = self.access(request, object_id)
        name, may_change = self._category_asked_for(request, tenant), self.has_change_permission(request, tenant)
        if not may_change and (name is None or request.method == "POST"):
            raise PermissionDenied

        def make(current: Tenant) -> ShapeForm:
            data = request.POST if request.method == "POST" else None
            return categories.CategoryForm(data, current, self._category_asked_for(request, current))

        form, changes = self.submit(tenant, make) if request.method == "POST" else (make(tenant), None)
        if changes is not None:
            return self.saved(request, f"category {form.name}", changes, page_url(tenant))
        context = {"title": f"Category {name}" if name else "New category", "parent": tenant}
        if name and may_change:
            remove = reverse("admin:audiences_tenant_category_remove", args=[tenant.pk])
            context["remove_url"] = f"{remove}?{urlencode({'name': name})}"
        return self.form_page(request, "settings/form.html", form, context, may_change=may_change)

    def remove_category_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        tenant = self.access(request, object_id)
        if not self.has_change_permission(request, tenant):
            raise PermissionDenied
        if (name := self._category_asked_for(request, tenant)) is None:
            raise Http404
        is_inherited = name in categories.inherited_categories(tenant)
        uses = [] if name in categories.own_categories(tenant) else ["It comes from the tenant’s template."]
        if request.method == "POST" and not uses:
            with transaction.atomic():
                tenant = self.locked(tenant)
                kept = {key: each for key, each in categories.own_categories(tenant).items() if key != name}
                apply_sections(validate(Setup, categories.with_categories(tenant, kept), from_text=True))
            words = (
                f"The category {name} follows the template again." if is_inherited else f"Removed the category {name}."
            )
            return done(request, words, page_url(tenant))
        if is_inherited:
            effect = "The tenant’s own settings for it are dropped, and its template’s apply again."
        elif tenant.unknown_categories == "refuse":
            effect = "Events of this type are refused from now on."
        else:
            effect = "Events of this type then follow the tenant’s default modes and people’s own choices."
        if tenant.categories[name].get("sensitive"):
            effect += " It is sensitive now: without that, what new events say is stored and shown like any other’s."
        return self.ask_to_remove(request, f"category {name}", effect, uses, back=page_url(tenant))
