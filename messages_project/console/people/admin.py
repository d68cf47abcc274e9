"""People, written through the directory's operations so that their buffers and waiting deliveries follow."""

from collections.abc import Iterable
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.views.main import ALL_VAR
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from audiences.directory.writing import lock_directory, write_people
from audiences.locks import lock_people
from audiences.models import Person
from audiences.preferences import patch_preferences
from audiences.queries import person_named
from audiences.routing.modes import Preferences
from audiences.schemas import PersonRecord, PersonView
from messages_project.console.people.finding import find_people
from messages_project.console.settings.fields import NamesField, YamlField, as_block
from messages_project.core import clock
from messages_project.core.admin.base import MOST_COUNTED, LargeAdmin, TenantFilter
from messages_project.core.admin.display import links, list_url, moment
from messages_project.core.admin.forms import EditForm, shaped
from messages_project.core.admin.merging import merge_patch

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
    preferences = YamlField(empty={}, example="default: {email: weekly}")
    patch: Any = None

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
        if "preferences" in self.changed_data and "preferences" in self.cleaned_data:
            preferences = shaped(self, Preferences, self.cleaned_data["preferences"], under="preferences")
            self.patch = preferences and merge_patch(self.instance.preferences, preferences.named())


@admin.register(Person)
class PersonAdmin(LargeAdmin[Person]):
    tenant_path = "tenant"
    form = PersonForm
    list_display = ["external_id", "name", "email", "tenant", "timezone", "active"]
    list_select_related = ["tenant"]
    list_filter = [TenantFilter, "active", "guest"]
    link_lookups = ("memberships__group",)
    search_fields = ["external_id"]
    search_help_text = "An id, or any part of a name, an address or a phone number."
    autocomplete_fields = ["tenant"]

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
        return ["tenant", "external_id", "being_erased", "see_also", "member_of", "chosen"] if obj else []

    def get_fields(self, request: HttpRequest, obj: Person | None = None) -> list[Any]:
        rest = ["groups", "roles", "preferences"] if self.has_change_permission(request) else ["member_of", "chosen"]
        about = [*(["being_erased"] if obj.erasure_id else []), "see_also"] if obj else []
        return ["tenant", "external_id", *about, *_PROFILE, *rest]

    def lock(self, row: Person) -> None:
        lock_directory(row.tenant_id)
        lock_people([row.pk])

    def save_model(self, request: HttpRequest, obj: Person, form: PersonForm, change: bool) -> None:
        write_people(obj.tenant, [form.record])
        obj.pk = person_named(obj.tenant, form.record.id).pk
        if form.patch:  # That operation owns its transaction, and the admin's is still open.
            transaction.on_commit(partial(patch_preferences, obj.pk, form.patch, now=clock.now()))

    def being_erased(self, person: Person) -> str | None:
        if not (erasure := person.erasure):
            return None
        return format_html("Asked for by {} at {}", erasure.requested_by, moment(erasure.requested_at))

    def member_of(self, person: Person) -> str | None:
        return as_block(PersonView.of(person).model_dump(include={"groups", "roles"}))

    @admin.display(description="preferences")
    def chosen(self, person: Person) -> str | None:
        return as_block(person.preferences)

    def see_also(self, person: Person) -> str:
        question = urlencode({"person": person.external_id, "only": person.pk})
        whom = urlencode({"tenant": person.tenant.key, "person": person.external_id})
        return links(
            {
                "What they were sent": f"{reverse('admin:why')}?{question}",
                "Preview an event for them": f"{reverse('admin:preview')}?{whom}",
                "Addresses": list_url("audiences_address", person=person.pk),
                "Digests": list_url("digests_digest", person=person.pk),
                "Inbox": list_url("inbox_item", person=person.pk),
                "Watching": list_url("publications_watcher", person=person.pk),
                "Muted": list_url("publications_mute", person=person.pk),
            }
        )
