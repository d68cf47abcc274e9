"""Publishers, and what they may do in each tenant."""

from typing import Any, TypeVar, get_args

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from audiences.models import Issuer
from messages_project.core.admin.base import ScopedAdmin, TenantFilter
from messages_project.core.admin.display import links, list_url
from messages_project.core.admin.forms import EditForm, shaped
from messages_project.core.admin.scope import OperatorScope, scope_of
from messages_project.core.problems import Invalid
from messages_project.core.validation import Name
from publications.configuration import EnrollmentTerms, PublisherSetup, subscriber_named
from publications.models import Enrollment, Grant, Publisher, Subscriber
from publications.schemas import EnrollmentCapability, GrantCapability

P = TypeVar("P", Enrollment, Grant)


class _NamedPublisher(PublisherSetup):
    name: Name


class PublisherForm(EditForm[Publisher]):
    class Meta:
        help_texts = {"broadcast": 'In JSON, such as {"sources": ["/status"], "tenants": "all"}.'}
        widgets = {"broadcast": forms.Textarea({"class": "yaml", "rows": 3})}

    def clean(self) -> None:
        super().clean()
        values = {name: value for name, value in self.cleaned_data.items() if name != "issuer"}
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


@admin.register(Publisher)
class PublisherAdmin(ScopedAdmin[Publisher]):
    form = PublisherForm
    list_display = ["name", "active", "issuer", "broker_user", "its_permits"]
    list_select_related = ["issuer"]
    list_filter = ["active"]
    search_fields = ["name", "subject", "broker_user"]
    ordering = ["name"]

    def get_readonly_fields(self, request: HttpRequest, obj: Publisher | None = None) -> list[str]:
        """Tokens and receipts carry the name."""
        return ["name", "its_permits"] if obj else []

    def get_fields(self, request: HttpRequest, obj: Publisher | None = None) -> list[Any]:
        return ["name", *(field for field in super().get_fields(request, obj) if field != "name")]

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        issuers = Issuer.objects.filter(kind=Issuer.Kind.PUBLISHERS)
        return super().formfield_for_foreignkey(db_field, request, queryset=issuers, **kwargs)

    @admin.display(description="permits")
    def its_permits(self, publisher: Publisher) -> str:
        lists = {"Enrollments": "publications_enrollment", "Grants": "publications_grant"}
        return links({label: list_url(name, publisher=publisher.pk) for label, name in lists.items()})


def _capabilities(words: Any) -> forms.Field:
    return forms.MultipleChoiceField(choices=[(w, w) for w in get_args(words)], widget=forms.CheckboxSelectMultiple)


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
    capabilities = _capabilities(EnrollmentCapability)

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


class PermitAdmin(ScopedAdmin[P]):
    """One that comes from a tenant template is kept by that template, and is only shown."""

    tenant_path = "tenant"
    list_filter = [TenantFilter]
    link_lookups = ("publisher",)
    autocomplete_fields = ["tenant"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and not (obj and obj.from_template)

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
    fields = ["publisher", "tenant", "source", "capabilities", "subscriber"]
    list_display = ["publisher", "tenant", "source", "capabilities", "subscriber", "from_template"]
    list_select_related = ["publisher", "tenant", "subscriber"]
    search_fields = ["publisher__name", "source"]
    ordering = ["publisher__name", "tenant__key", "source"]


@admin.register(Grant)
class GrantAdmin(PermitAdmin[Grant]):
    form = GrantForm
    fields = ["publisher", "tenant", "capabilities"]
    list_display = ["publisher", "tenant", "capabilities", "from_template"]
    list_select_related = ["publisher", "tenant"]
    search_fields = ["publisher__name"]
    ordering = ["publisher__name", "tenant__key"]
