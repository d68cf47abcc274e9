"""Addresses in the console. One is added or removed, and never edited."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse

from audiences.admin.search import people_matching
from audiences.finding import spellings
from audiences.locks import lock_people
from audiences.models import Address, Person
from audiences.suppressions import of_the_address
from digests.addresses.operations import checked_address, register_address, remove_address
from messages_project.core import clock
from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.confirming import answer_to, ask, counted, done, named
from messages_project.core.admin.display import PERSON_COLUMN, text_column, time_column
from messages_project.core.admin.large import LargeAdmin
from messages_project.core.admin.scope import scope_of
from messages_project.core.problems import Invalid


class AddressForm(forms.ModelForm[Address]):
    person_id = forms.CharField(label="Person", help_text="Their id.")
    provider = forms.CharField(help_text="The name of one of the tenant’s providers of push, SMS or chat.")
    address = forms.CharField(help_text="A number such as +44 7700 900123, or an id. A browser registers itself.")

    def clean(self) -> None:
        if self.errors:
            return
        tenant, provider, address = (self.cleaned_data[name] for name in ("tenant", "provider", "address"))
        try:
            self.person = Person.objects.get(tenant=tenant, external_id=self.cleaned_data["person_id"])
            checked_address(tenant, provider, address)
        except Person.DoesNotExist:
            self.add_error("person_id", "This tenant has no person with that id.")
        except Invalid as invalid:
            self.add_error(str(invalid.faults[0].location[0]), invalid.faults[0].detail)
        else:
            if self.person.erasure_id:
                self.add_error("person_id", "This person is being erased, with all their addresses.")


@admin.register(Address)
class AddressAdmin(LargeAdmin[Address]):
    tenant_path = "tenant"
    form = AddressForm
    list_display = [
        "shown",
        PERSON_COLUMN,
        text_column("tenant", "tenant"),
        text_column("channel", "channel"),
        text_column("provider", "provider"),
        time_column("since", "since"),
        "state",
    ]
    list_select_related, prefetched = ["person"], ["tenant"]
    list_filter = [TenantFilter]
    link_lookups = ("person",)
    search_fields = ["address"]
    search_help_text = "A whole address, or a person’s id or mail address."
    autocomplete_fields = ["tenant"]
    actions = ["remove"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Address]:
        # For an EXISTS, PostgreSQL might read every suppression into a hash.
        return super().get_queryset(request).annotate(suppressed=Subquery(of_the_address().values("pk")[:1]))

    def get_fields(self, request: HttpRequest, obj: Address | None = None) -> list[Any]:
        if obj:
            return ["tenant", "person", "channel", "provider", "address", "label", "since"]
        return ["tenant", "person_id", "provider", "address", "label"]

    def has_change_permission(self, request: HttpRequest, obj: Address | None = None) -> bool:
        return False

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        written = Q(tenant__in=scope_of(request).tenants(), address__in=spellings(term))
        return [written, Q(person__in=people_matching(request, term))]

    def save_model(self, request: HttpRequest, obj: Address, form: AddressForm, change: bool) -> None:
        obj.pk = register_address(form.person, obj.provider, obj.address, label=obj.label, now=clock.now()).pk

    @admin.display(description="address")
    def shown(self, address: Address) -> str:
        return str(address)

    def state(self, address: Any) -> str:
        if address.provider not in address.tenant.providers:
            return "The tenant no longer lists its provider."
        return "Suppressed" if address.suppressed else "In use"

    @admin.action(description="Remove", permissions=["operate"])
    def remove(self, request: HttpRequest, addresses: QuerySet[Address]) -> HttpResponse:
        if (answer := answer_to(request)) is None:
            title = f"Remove {named(self, addresses)}?"
            return ask(self, request, title, addresses, addresses, is_personal=True)
        removed = 0
        for address in addresses.filter(pk__lte=answer["newest"]).select_related("person"):
            with transaction.atomic(durable=True):
                if lock_people([address.person_id]) and Address.objects.filter(pk=address.pk).exists():
                    remove_address(address, now=clock.now())
                    removed += 1
        return done(request, f"Removed {counted(removed, 'address', 'addresses')}.")
