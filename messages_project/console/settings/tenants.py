"""Tenants' settings, checked and applied as the set-up file's are."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from audiences.models import Tenant
from audiences.names import tenant_key
from messages_project.console.settings.fields import YamlField, as_block
from messages_project.core.admin.base import ScopedAdmin
from messages_project.core.admin.display import links, list_url
from messages_project.core.admin.forms import EditForm, shaped
from messages_project.core.admin.scope import Permission, scope_of
from messages_project.setup.applying import TenantSetup
from messages_project.setup.tenant_settings import set_own_settings

_PLAIN = [
    *("name", "timezone", "language", "mail_from", "reply_to", "unsubscribe", "track_clicks"),
    *("unknown_categories", "sign_in_url"),
]
_STRUCTURED = ["brand", "default", "categories", "digests", "directory", "allowed_origins", "link_schemes", "retention"]


def _without_pull(directory: dict[str, Any]) -> dict[str, Any]:
    """A pull holds a token, and whoever could change its address could have that token sent to them."""
    return {name: value for name, value in directory.items() if name != "pull"}


class TenantForm(EditForm[Tenant]):
    brand = YamlField(empty={}, example='logo_url: https://example.org/logo.png\naccent: "#0a7d4f"')
    default = YamlField(label="Default modes", empty={}, example="inbox: instant\nemail: daily")
    categories = YamlField(
        empty={},
        example="comment.created: {label: Comments, email: batched}\ninvoice.issued: {mail_from: billing@example.org}",
    )
    digests = YamlField(empty={}, example='daily: {at: "08:00"}\nall: {max_buffer_events: 100}')
    directory = YamlField(empty={}, example="ready: true", help_text="A `pull` is set in the set-up file only.")
    allowed_origins = YamlField(empty=[], example="- https://app.example.org", help_text="These may embed the widget.")
    link_schemes = YamlField(empty=[], example="- acme", help_text="Links may have these, beside http and https.")
    retention = YamlField(empty={}, example="items: 365d", help_text="What `messages prune` removes.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["directory"] = _without_pull(self.instance.directory)

    def clean_key(self) -> str:
        try:
            return tenant_key(self.cleaned_data["key"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean_unsubscribe(self) -> str:
        return self.cleaned_data["unsubscribe"] or "all"

    def clean_unknown_categories(self) -> str:
        return self.cleaned_data["unknown_categories"] or "accept"

    def clean_directory(self) -> Any:
        directory = self.cleaned_data["directory"]
        if isinstance(directory, dict) and "pull" in directory:
            raise forms.ValidationError("A `pull` holds a secret. Set it in the set-up file, with `messages apply`.")
        return directory

    def clean(self) -> None:
        super().clean()
        edited = set(self.changed_data) - {"key"}
        values = {name: value for name, value in self.cleaned_data.items() if name in edited}
        if isinstance(values.get("directory"), dict) and (pull := self.instance.directory.get("pull")):
            values["directory"] = values["directory"] | {"pull": pull}
        if setup := shaped(self, TenantSetup, values):
            self.settings = setup.named()


@admin.register(Tenant)
class TenantAdmin(ScopedAdmin[Tenant]):
    tenant_path = "pk"
    form = TenantForm
    list_display = ["key", "name", "timezone", "mail_from", "see_also"]
    search_fields = ["key", "name"]
    ordering = ["key"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and scope_of(request, Permission.OPERATE).all_tenants

    def get_readonly_fields(self, request: HttpRequest, obj: Tenant | None = None) -> list[str]:
        return ["key", "see_also", "settings"] if obj else []

    def get_fieldsets(self, request: HttpRequest, obj: Tenant | None = None) -> Any:
        structured = _STRUCTURED if self.has_change_permission(request) else ["settings"]
        return [
            (None, {"fields": ["key", *_PLAIN, *(["see_also"] if obj else [])]}),
            ("Settings", {"fields": structured, "description": "In YAML, as in the set-up file."}),
        ]

    def save_model(self, request: HttpRequest, obj: Tenant, form: TenantForm, change: bool) -> None:
        # The form has written its raw values to `obj`, which would hide the change from the operation.
        tenant = Tenant.objects.get(pk=obj.pk) if change else Tenant(key=obj.key)
        set_own_settings(tenant, form.settings, as_overlaid=True)
        if kept := sorted(tenant.categories.keys() - form.settings.get("categories", tenant.categories)):
            self.message_user(
                request, f"Some categories come from its template, and stay: {', '.join(kept)}.", "warning"
            )
        obj.pk = tenant.pk

    def settings(self, tenant: Tenant) -> str | None:
        values = {name: getattr(tenant, name) for name in _STRUCTURED} | {"directory": _without_pull(tenant.directory)}
        return as_block({name: value for name, value in values.items() if value})

    def see_also(self, tenant: Tenant) -> str:
        lists = {
            "People": "audiences_person",
            "Enrollments": "publications_enrollment",
            "Publications": "publications_publication",
            "Digests": "digests_digest",
        }
        return links({label: list_url(name, **{"in": tenant.key}) for label, name in lists.items()})
