"""Publishers, and what they may do in each tenant."""

from typing import Any, TypeVar, get_args

from django import forms
from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.shortcuts import redirect

from audiences.models import Issuer, Tenant
from messages_project.core.admin.base import ScopedAdmin, TenantFilter
from messages_project.core.admin.display import links, list_url, moment, page_url
from messages_project.core.admin.forms import EditForm, shaped
from messages_project.core.admin.scope import OperatorScope, scope_of
from messages_project.core.changes import assign
from messages_project.core.problems import Invalid
from messages_project.core.validation import Name
from publications.admin.tokens import TokenPages
from publications.configuration import EnrollmentTerms, PublisherSetup, subscriber_named
from publications.models import Enrollment, Grant, Publisher, Subscriber
from publications.schemas import EnrollmentCapability, GrantCapability

P = TypeVar("P", Enrollment, Grant)

MOST_PERMITS_SHOWN = 8


class _NamedPublisher(PublisherSetup):
    name: Name


_MAY = {
    "publish": "Publish events, and correct or resolve them",
    "receipt": "Read how their delivery went",
    "retract": "Retract them",
    "directory": "Add, change and deactivate people and groups",
    "sign-in": "Sign people in to their inbox, and out",
    "operate": "Preview events, trace people and send failed messages again",
    "erase": "Export and erase people",
    "observe": "Read the activity and the statistics",
}
_SOURCE_HELP = "The source that its events carry, such as /billing. An event’s id must be unique within its source."


def _capabilities(words: Any, label: str = "It may", **options: Any) -> forms.Field:
    choices = [(word, f"{_MAY[word]} ({word})") for word in get_args(words)]
    return forms.MultipleChoiceField(
        choices=choices, widget=forms.CheckboxSelectMultiple({"class": "capabilities"}), label=label, **options
    )


class _OptionalJson(forms.JSONField):
    def prepare_value(self, value: Any) -> Any:
        """Django would show the word null."""
        return "" if value is None else super().prepare_value(value)


class PublisherForm(EditForm[Publisher]):
    class Meta:
        field_classes = {"broadcast": _OptionalJson}
        labels = {"broker_user": "RabbitMQ user", "tokens_valid_after": "Refuse tokens made before"}
        help_texts = {
            "name": "Of the service that will send events, such as billing. It cannot be changed later.",
            "active": "If not, all its tokens are refused.",
            "issuer": "Only if your identity provider gives it tokens. Otherwise they are made here.",
            "subject": "The “sub” claim of the tokens from that issuer.",
            "audit_log": "It may read the whole audit log. Only an administrator can allow that, or then change it.",
            "broker_user": "Only if it publishes through RabbitMQ.",
            "tokens_valid_after": "Revokes all the older ones at once, whoever made them.",
            "broadcast": 'For events to many tenants. JSON, such as {"sources": ["/status"], "tenants": "all"}.',
        }
        widgets = {"broadcast": forms.Textarea({"class": "yaml", "rows": 3})}

    def clean(self) -> None:
        super().clean()
        own = _NamedPublisher.model_fields.keys() - {"issuer"}
        values = {name: value for name, value in self.cleaned_data.items() if name in own}
        setup = shaped(self, _NamedPublisher, {"name": self.instance.name} | values)
        others = Publisher.objects.exclude(pk=self.instance.pk)
        if (user := values.get("broker_user")) and (other := others.filter(broker_user=user).first()):
            self.add_error("broker_user", f"The publisher {other} already has this RabbitMQ user. Choose another.")
        if setup and setup.broadcast:
            try:
                subscriber_named(setup.broadcast.subscriber, ())
                self.cleaned_data["broadcast"] = setup.broadcast.model_dump()
            except Invalid as invalid:
                self.add_error("broadcast", invalid.faults[0].detail)


class NewPublisherForm(PublisherForm):
    """With its first enrollment and grant, without which it could do nothing."""

    tenant = forms.ModelChoiceField(
        Tenant.objects.order_by("key"),
        required=False,
        empty_label="None for now",
        help_text="Whose people its events are for. You can add more tenants afterwards.",
    )
    source = forms.CharField(required=False, help_text=f"{_SOURCE_HELP} By default it is / and the publisher’s name.")
    enrolled = _capabilities(EnrollmentCapability, required=False, initial=get_args(EnrollmentCapability))
    granted = _capabilities(GrantCapability, required=False, label="And it may")

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        if not given.get("tenant") and (given.get("source") or given.get("granted")):
            self.add_error("tenant", "Choose the tenant in which it may do this.")
        elif given.get("tenant") and given.get("enrolled") and not self.errors:
            given["source"] = given["source"] or f"/{given['name']}"
            shaped(self, EnrollmentTerms, {"source": given["source"], "capabilities": []})

    def save_permits(self) -> None:
        given = self.cleaned_data
        both = {"publisher": self.instance, "tenant": given["tenant"]}
        if given["tenant"] and given["enrolled"]:
            assign(Enrollment(), both | {"source": given["source"], "capabilities": sorted(set(given["enrolled"]))})
        if given["granted"]:
            assign(Grant(), both | {"capabilities": sorted(set(given["granted"]))})


@admin.register(Publisher)
class PublisherAdmin(TokenPages):
    form = PublisherForm
    list_display = ["name", "active", "token_ends", "issuer", "broker_user", "its_permits"]
    list_select_related = ["issuer", "token_use__token"]
    list_filter = ["active"]
    search_fields = ["name", "subject", "broker_user"]
    ordering = ["name"]

    def get_readonly_fields(self, request: HttpRequest, obj: Publisher | None = None) -> list[str]:
        """Tokens and receipts carry the name."""
        return ["name"] * bool(obj) + ["audit_log"] * (not self.has_administer_permission(request))

    def has_change_permission(self, request: HttpRequest, obj: Publisher | None = None) -> bool:
        """Whoever could give it another issuer, or undo a revocation, could read the audit log as it."""
        if obj and obj.audit_log:
            return self.has_administer_permission(request)
        return super().has_change_permission(request, obj)

    def get_fieldsets(self, request: HttpRequest, obj: Publisher | None = None) -> Any:
        rare = ["issuer", "subject", "broker_user", "tokens_valid_after", "rate_limit", "broadcast", "audit_log"]
        if obj:
            return [("Settings", {"fields": ["name", "active", *rare]})]
        return [
            (None, {"fields": ["name", "tenant", "source", "enrolled", "granted"]}),
            ("More settings", {"fields": ["active", *rare], "classes": ["collapse"]}),
        ]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, **kwargs | ({} if obj else {"form": NewPublisherForm}))

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        issuers = Issuer.objects.filter(kind=Issuer.Kind.PUBLISHERS)
        return super().formfield_for_foreignkey(db_field, request, queryset=issuers, empty_label="None", **kwargs)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        if not change:
            form.save_permits()

    def response_post_save_add(self, request: HttpRequest, obj: Publisher) -> Any:
        """To its page, where its first token is made."""
        return redirect(page_url(obj))

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if publisher := kwargs.get("obj"):
            for name, model in {"enrollments": Enrollment, "grants": Grant}.items():
                permits: Any = model._default_manager.filter(publisher=publisher).select_related("tenant")
                context[name] = Paginator(permits.order_by("tenant__key", "pk"), MOST_PERMITS_SHOWN).page(1)
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description="its token ends")
    def token_ends(self, publisher: Publisher) -> str:
        use = getattr(publisher, "token_use", None)
        return "renews itself" if use and use.renews and publisher.issuer else moment(use.ends_at if use else None)

    @admin.display(description="what it may do")
    def its_permits(self, publisher: Publisher) -> str:
        lists = {"Enrollments": "publications_enrollment", "Grants": "publications_grant"}
        return links({label: list_url(name, publisher=publisher.pk) for label, name in lists.items()})


class PermitForm(EditForm[Any]):
    identity: tuple[str, ...] = ("publisher", "tenant")
    scope: OperatorScope

    def clean(self) -> None:
        """Django skips the unique constraint, since `from_template` is not on the form."""
        super().clean()
        if not self.errors:
            self.check_terms()
        if not self.errors:
            same = {name: self.cleaned_data[name] for name in self.identity}
            if type(self.instance).objects.filter(**same, from_template=False).exclude(pk=self.instance.pk).exists():
                raise forms.ValidationError("This publisher already has one like it in this tenant. Edit that one.")

    def check_terms(self) -> None:
        self.cleaned_data["capabilities"] = sorted(set(self.cleaned_data["capabilities"]))
        if not self.cleaned_data["capabilities"]:
            self.add_error("capabilities", "This would leave no capability.")


class GrantForm(PermitForm):
    capabilities = _capabilities(GrantCapability)


class EnrollmentForm(PermitForm):
    identity = ("publisher", "tenant", "source")
    capabilities = _capabilities(EnrollmentCapability, initial=get_args(EnrollmentCapability))

    class Meta:
        help_texts = {
            "source": _SOURCE_HELP,
            "subscriber": "Optional: a webhook or a queue that is told when each event’s delivery has ended.",
        }

    def check_terms(self) -> None:
        terms = shaped(self, EnrollmentTerms, {"source": self.cleaned_data.get("source"), "capabilities": []})
        # Identities are global, so a new source could take the ids of another tenant's events.
        in_use = self.scope.confine(Enrollment.objects.all())
        if terms and not (self.scope.all_tenants or in_use.filter(source=terms.source).exists()):
            self.add_error("source", "This source is new to your tenants. Ask an operator of all tenants to add it.")
        super().check_terms()


def _known_to(scope: OperatorScope, model: type[Publisher | Subscriber]) -> QuerySet[Any]:
    """A confined operator chooses among those that already serve their tenants."""
    rows = model.objects.order_by("name")
    if scope.all_tenants:
        return rows
    enrollments, grants = scope.confine(Enrollment.objects.all()), scope.confine(Grant.objects.all())
    if model is Subscriber:
        return rows.filter(pk__in=enrollments.values("subscriber"))
    return rows.filter(Q(pk__in=enrollments.values("publisher")) | Q(pk__in=grants.values("publisher")))


def _explained(description: str, fields: list[str]) -> Any:
    return [(None, {"description": description, "fields": fields})]


class PermitAdmin(ScopedAdmin[P]):
    """One that comes from a tenant template is kept by that template, and is only shown."""

    tenant_path = "tenant"
    list_filter = [TenantFilter]
    link_lookups = ("publisher",)
    autocomplete_fields = ["tenant"]

    class Media:
        css = {"all": ["console/start.css"]}

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and not (obj and obj.from_template)

    def kept_by(self, row: Any) -> str | None:
        return "A tenant template" if row.from_template else None

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if row := context["original"]:  # Its own name is only the end of a phrase.
            context["subtitle"] = f"{self.singular.capitalize()} {row}"
        return super().render_change_form(request, context, *args, **kwargs)

    def has_delete_permission(self, request: HttpRequest, obj: P | None = None) -> bool:
        return self.has_change_permission(request, obj)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)  # A new class for each request.
        form.scope = scope_of(request, self.change_permission)
        return form

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model in (Publisher, Subscriber):
            kwargs["queryset"] = _known_to(scope_of(request, self.change_permission), db_field.related_model)
        return super().formfield_for_foreignkey(db_field, request, **kwargs)


@admin.register(Enrollment)
class EnrollmentAdmin(PermitAdmin[Enrollment]):
    form = EnrollmentForm
    fieldsets = _explained(
        "An enrollment lets a publisher send events from one source to the people of one tenant.",
        ["publisher", "tenant", "source", "capabilities", "subscriber"],
    )
    list_display = ["publisher", "tenant", "source", "capabilities", "subscriber", "kept_by"]
    list_select_related = ["publisher", "tenant", "subscriber"]
    search_fields = ["publisher__name", "source"]
    ordering = ["publisher__name", "tenant__key", "source"]


@admin.register(Grant)
class GrantAdmin(PermitAdmin[Grant]):
    form = GrantForm
    fieldsets = _explained(
        "A grant lets a publisher manage one tenant through the API. To send events, it needs an enrollment instead.",
        ["publisher", "tenant", "capabilities"],
    )
    list_display = ["publisher", "tenant", "capabilities", "kept_by"]
    list_select_related = ["publisher", "tenant"]
    search_fields = ["publisher__name"]
    ordering = ["publisher__name", "tenant__key"]
