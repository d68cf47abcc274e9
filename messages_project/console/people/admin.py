"""People, written through the directory's operations so that their buffers and waiting deliveries follow."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.views.main import ALL_VAR
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import path
from django.utils.html import format_html

from audiences.directory.writing import lock_directory, write_people
from audiences.locks import lock_people
from audiences.models import Person
from audiences.queries import person_named
from audiences.schemas import PersonRecord, PersonView
from messages_project.console.people.access import access_person, name_of
from messages_project.console.people.finding import find_people
from messages_project.console.people.page import person_page
from messages_project.console.people.preferences import edit_preferences
from messages_project.console.people.privacy import erase, export, finished_erasure
from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.confirming import done
from messages_project.core.admin.display import page_url
from messages_project.core.admin.forms import EditForm, NamesField, shaped
from messages_project.core.admin.large import MOST_COUNTED, LargeAdmin
from messages_project.core.admin.scope import Permission
from messages_project.core.web.cursors import parse_id

_PROFILE = ["email", "name", "timezone", "language", "active", "guest"]
MOST_LISTED = 200


def _too_many(request: HttpRequest, listed: int) -> str:
    words = f"Only {listed:,} of the people who match are listed. Type more to narrow the search."
    if ALL_VAR in request.GET:
        return words
    return format_html('{} <a href="{}&amp;{}=">List more</a>', words, request.get_full_path(), ALL_VAR)


class PersonForm(EditForm[Person]):
    groups = NamesField()
    roles = NamesField()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial.update(PersonView.of(self.instance).model_dump(include={"groups", "roles"}))

    def clean_active(self) -> bool:
        if self.instance.erasure_id and self.cleaned_data["active"] and "active" in self.changed_data:
            raise forms.ValidationError("They are being erased, which cannot be undone, so they stay deactivated.")
        return bool(self.cleaned_data["active"])

    def clean(self) -> None:
        super().clean()
        if tenant := self.cleaned_data.get("tenant"):
            lock_directory(tenant.pk)  # So that the id is still free when it is written.
        values = {name: self.cleaned_data[name] for name in (*_PROFILE, "groups", "roles") if name in self.cleaned_data}
        if self.instance.pk:
            values = {name: value for name, value in values.items() if name in self.changed_data}
        values["id"] = self.cleaned_data.get("external_id", self.instance.external_id)
        if record := shaped(self, PersonRecord, values, id="external_id"):
            self.record = record


@admin.register(Person)
class PersonAdmin(LargeAdmin[Person]):
    tenant_path = "tenant"
    form = PersonForm
    list_display = ["external_id", "name", "email", "tenant", "timezone", "active"]
    prefetched = ["tenant"]
    list_filter = [TenantFilter, "active", "guest"]
    link_lookups = ("memberships__group",)
    search_fields = ["external_id"]
    search_help_text = "An id, or any part of a name, an address or a phone number."
    autocomplete_fields = ["tenant"]
    fields = ["tenant", "external_id", *_PROFILE, "groups", "roles"]

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        tenants = self.scope(request).tenants()
        if key := request.GET.get(TenantFilter.parameter_name):
            tenants = tenants.filter(key=key)
        most = MOST_COUNTED if ALL_VAR in request.GET else MOST_LISTED
        found = find_people(list(tenants.values_list("pk", flat=True)), term, most=most)
        if found.has_more:
            messages.warning(request, _too_many(request, len(found.matched)))
        return [Q(pk__in=list(found.matched))]

    def get_readonly_fields(self, request: HttpRequest, obj: Person | None = None) -> list[str]:
        return ["tenant", "external_id"] if obj else []

    def lock(self, row: Person) -> None:
        lock_directory(row.tenant_id)
        lock_people([row.pk])

    def save_model(self, request: HttpRequest, obj: Person, form: PersonForm, change: bool) -> None:
        write_people(obj.tenant, [form.record])
        obj.pk = person_named(obj.tenant, form.record.id).pk

    def get_urls(self) -> list[Any]:
        """Django's `change` is the person's page, so that every link to a person leads there."""
        pages = {"edit": self.edit_view, "preferences": edit_preferences, "export": export, "erase": erase}
        own = [
            path(f"<int:pk>/{name}/", self.admin_site.admin_view(view), name=f"audiences_person_{name}")
            for name, view in pages.items()
        ]
        return [*own, *super().get_urls()]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if erased := finished_erasure(request):
            return erased
        person = access_person(request, parse_id(object_id) or 0)
        if request.method == "POST":
            raise PermissionDenied
        return person_page(request, person)

    def edit_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        person = access_person(request, pk, Permission.OPERATE)
        only_save = {"show_save_and_continue": False, "show_save_and_add_another": False}
        context = {"title": f"Edit {name_of(person)}", "subtitle": None, **only_save}
        return super().change_view(request, str(pk), extra_context=context)

    def response_change(self, request: HttpRequest, obj: Person) -> HttpResponse:
        return done(request, f"Saved {name_of(obj)}.", page_url(obj))

    def response_post_save_add(self, request: HttpRequest, obj: Person) -> HttpResponseRedirect:
        return HttpResponseRedirect(page_url(obj))
