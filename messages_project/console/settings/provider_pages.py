"""Adding, changing and removing a provider."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, QueryDict
from django.urls import reverse

from audiences.models import Address, Provider
from digests.lines import naming
from digests.models import Attempt, Digest
from digests.providers.registry import provider_named, tenants_using
from messages_project.console.settings.form import ShapeForm, words_for
from messages_project.console.settings.pages import SettingsAdmin, named
from messages_project.console.settings.provider_forms import ProviderForm, new_providers, provider_form
from messages_project.console.settings.providers import test_form_of
from messages_project.core.admin.confirming import counted
from publications.models import TenantTemplate


@admin.register(Provider)
class ProviderAdmin(SettingsAdmin[Provider]):
    list_display = ["name", "channel"]
    ordering = ["name"]
    settings_template = "settings/provider.html"
    removal = "Its settings and secrets are deleted. What it has sent stays on record."

    def has_module_permission(self, request: HttpRequest) -> bool:
        """The menu has the page of their states in place of this list."""
        return False

    def list_url(self) -> str:
        return reverse("admin:providers")

    def kinds(self) -> Mapping[str, Mapping[str, tuple[str, str]]]:
        groups: dict[str, dict[str, tuple[str, str]]] = {"Mail": {}, "Push, SMS and chat": {}}
        for name, given in new_providers().items():
            is_mail = given["kind"] in ("smtp", "anymail")
            groups["Mail" if is_mail else "Push, SMS and chat"][name] = words_for(name, "kinds")
        return groups

    def make_form(self, request: HttpRequest, data: QueryDict | None, row: Provider | None) -> ShapeForm:
        if row is None:
            form = provider_form(data, None, new_providers()[request.GET["kind"]])
            # A link may tick tenants. They count as an edit, since the form's own `initial` is what is stored.
            ticks: Any = form["tenants"]
            ticks.initial = form.controls["tenants"].show(request.GET.getlist("tenants"))
            return form
        # The plain form does not open a secret to show its parts, such as the host and the user of an SMTP URL.
        make = provider_form if self.has_change_permission(request) else ProviderForm
        return make(data, row.name, row.settings)

    def more(self, request: HttpRequest, row: Provider) -> dict[str, Any]:
        kind = words_for(row.settings.get("service") or row.settings["kind"], "kinds")[0]
        return {"card": test_form_of(provider_named(row.name)), "kind": kind}

    def uses(self, row: Provider) -> Iterator[str]:
        yield from named("Tenants that send through it", tenants_using(provider_named(row.name)).order_by("key"))
        templates = TenantTemplate.objects.filter(settings__providers__contains=[row.name])
        yield from named("Tenant templates that list it", templates)
        yield from named("Providers that fall back on it", Provider.objects.filter(settings__fallback=row.name))
        if count := Address.objects.filter(provider=row.name).count():
            yield f"People have {counted(count, 'address', 'addresses')} at it."
        if count := Digest.objects.filter(finished_at=None, line__regex=naming(row.name)).count():
            yield f"{counted(count, 'message waits', 'messages wait')} for it."
        if row.settings["kind"] == "file" and Attempt.objects.filter(provider=row.name).exists():
            yield "It has written files, which erasure and pruning find only through it."
