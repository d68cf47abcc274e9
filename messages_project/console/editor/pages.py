"""What the editor's pages show."""

from itertools import zip_longest
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, QueryDict

from audiences.languages.catalogues import catalogues
from audiences.languages.speaking import installation_language
from audiences.routing.channels import CHANNELS
from messages_project.console.editor.answers import described
from messages_project.console.editor.differences import differences
from messages_project.console.editor.drafts import BUTTONS, LABELS, Draft, sample_text
from messages_project.console.editor.events import (
    marking_sensitive,
    name_shown,
    recent_events,
    told_fallbacks,
    values_shown,
)
from messages_project.console.editor.languages import known_languages, wanted_languages
from messages_project.console.editor.places import Place, live_version, url_of
from messages_project.console.editor.variables import with_variables
from messages_project.core.admin.scope import OperatorScope, Permission
from messages_project.core.audit_log.models import history_of
from messages_project.core.validation import CONTROL_CHARACTERS
from publications.events import RECEIPT_TYPE_PREFIX
from publications.models import MessageTemplate, Publication

MOST_OFFERED, VERSIONS_ON_A_PAGE = 500, 20


class PlaceForm(forms.Form):
    type = forms.CharField(
        label="Type of event",
        max_length=255,
        help_text="Exactly as your product sends it, such as invoice.issued.",
        widget=forms.TextInput(
            {"list": "types", "autocomplete": "off", "autocapitalize": "off", "spellcheck": "false"}
        ),
    )
    tenant: forms.Field = forms.ModelChoiceField(
        None,
        label="For",
        required=False,
        to_field_name="key",
        empty_label="All tenants",
        help_text="A tenant’s own template starts as a copy of the one for all tenants, and takes its place there.",
    )

    def __init__(self, scope: OperatorScope, data: QueryDict | None, **options: Any) -> None:
        super().__init__(data, label_suffix="", **options)
        self.scope = scope
        tenants: Any = self.fields["tenant"]
        tenants.queryset = scope.tenants()

    def clean_type(self) -> str:
        given: str = self.cleaned_data["type"]
        if CONTROL_CHARACTERS.search(given) or given.startswith(RECEIPT_TYPE_PREFIX):
            raise forms.ValidationError("No event can have this type.")
        return given

    @property
    def place(self) -> Place:
        return Place(self.scope, self.cleaned_data["tenant"], self.cleaned_data["type"])

    def known_types(self) -> list[str]:
        categories = self.scope.tenants().values_list("categories", flat=True)[:MOST_OFFERED]
        shared = MessageTemplate.objects.filter(tenant=None, live__gt=0).values_list("type", flat=True)
        return sorted({*shared, *(name for each in categories for name in each)})[:MOST_OFFERED]


def _first_draft(place: Place, events: list[Publication]) -> Draft:
    """For a place that has no live version."""
    if version := place.in_force or (place.template and place.template.versions.order_by("number").last()):
        return Draft.of(version)
    sample: dict[str, Any] = {}
    for values in filter(None, (values_shown(place, event) for event in events)):
        sample = with_variables(sample, values.attributes)
    tenant = place.reading_tenant()
    language = (place.tenant and tenant.language) or installation_language()
    return Draft(languages={language: {"title": tenant.choices.label(place.type)}}, sample=sample_text(sample))


def editor_page(request: HttpRequest, place: Place) -> dict[str, Any]:
    live, events = live_version(place.template), recent_events(place)
    start = {
        "draft": (Draft.of(live) if live else _first_draft(place, events)).model_dump(),
        "live": described(live),
        "key": f"{request.user.pk} {place.url('editor')}",
        "mayEdit": place.may_edit,
        "labels": LABELS,
        "wanted": wanted_languages(place.tenants()),
        "catalogues": sorted(catalogues()),
        "urls": {name: place.url(name) for name in ("preview", "save", "test", "language")},
    }
    may_copy = live and not place.tenant and place.scope.to(Permission.EDIT).covers("tenant")
    return {
        "title": place.type,
        "start": start,
        "place": place,
        "may_edit": place.may_edit,
        "copy_url": may_copy and url_of("add", type=place.type, copy=1),
        "events": {event: name_shown(place, event) for event in events},
        "is_sensitive": (place.tenants() & marking_sensitive(place.type)).exists(),
        "fallbacks": told_fallbacks(place),
        "tenants": place.tenants()[:MOST_OFFERED],
        "reader": getattr(request.user, "first_name", "") or "Grace",
        "buttons": BUTTONS,
        "channels": [(name, channel.label) for name, channel in CHANNELS.items()],
        "known_languages": known_languages(),
    }


def history_page(template: MessageTemplate, number: str | None) -> dict[str, Any]:
    versions = template.versions.order_by("-number")
    page = Paginator(versions, VERSIONS_ON_A_PAGE).get_page(number)
    shown = list(page)
    earlier = [*shown[1:], *versions[page.end_index() : page.end_index() + 1]]
    return {
        "title": "History",
        "page": page,
        "versions": [
            (version, differences(Draft.of(before) if before else None, Draft.of(version)))
            for version, before in zip_longest(shown, earlier)
        ],
        "records": history_of(template)[:VERSIONS_ON_A_PAGE],
    }
