"""An event as an operator gives it: in fields, or as JSON."""

import json
from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from django import forms
from django.db.models import Q, QuerySet

from audiences.languages.catalogues import SOURCE_LANGUAGE, catalogues
from audiences.languages.tags import language_tag, tags_among
from audiences.models import Person, Tenant
from audiences.queries import with_address
from messages_project.console.editor.languages import english_name
from messages_project.core import strict_json
from messages_project.core.problems import Invalid, Problem
from publications.events import check_size
from publications.models import Enrollment, MessageTemplate

MOST_SUGGESTED = 200
# Stands for the id, which only sending gives, and for the source in a tenant that has none.
PLACEHOLDER = "preview"
_NAMED = {"people": "These people", "groups": "These groups", "roles": "These roles"}


def enrolled_in(tenants: Iterable[Tenant]) -> QuerySet[Enrollment]:
    """The enrollments under which an event could be sent."""
    found = Enrollment.objects.filter(tenant__in=tenants, publisher__active=True, capabilities__contains=["publish"])
    return found.order_by("source", "publisher__name")


def _lines(rows: int, **attributes: str) -> forms.Widget:
    return forms.Textarea({"rows": rows, **attributes})


def _parsed(text: str) -> Any:
    check_size(len(body := text.encode()))
    strict_json.check(value := strict_json.parse_unchecked(body))
    return value


class EventForm(forms.Form):
    tenant = forms.ModelChoiceField(Tenant.objects.none(), to_field_name="key", empty_label=None)
    person = forms.CharField(label="Show it as this person gets it", required=False)
    language = forms.CharField(label="In the language", required=False, widget=forms.Select)
    # It goes into the id of what is sent, so that one form sends one content once.
    nonce = forms.UUIDField(initial=uuid4, required=False, widget=forms.HiddenInput)

    def __init__(self, tenants: QuerySet[Tenant], data: Any = None, initial: dict[str, Any] | None = None) -> None:
        super().__init__(data, initial=initial, label_suffix="")
        self.tenants = tenants
        field: Any = self.fields["tenant"]
        field.queryset = tenants
        self.fields["person"].widget.attrs["placeholder"] = "An address or an id"
        self.offer_languages([])

    def offer_languages(self, of_the_event: Iterable[str]) -> None:
        tags = tags_among([SOURCE_LANGUAGE, *catalogues(), *of_the_event, self["language"].value() or SOURCE_LANGUAGE])
        named = sorted({tag: english_name(tag) for tag in tags}.items(), key=lambda each: each[1])
        self.fields["language"].widget.choices = [("", "Their own"), *named]

    def clean_language(self) -> str:
        try:
            return language_tag(given) if (given := self.cleaned_data["language"]) else ""
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean_person(self) -> Person | None:
        if not ((given := self.cleaned_data["person"]) and "tenant" in self.cleaned_data):
            return None
        if person := self.find(given):
            return person
        raise forms.ValidationError("Nobody in this tenant has this address or id.")

    def find(self, given: str) -> Person | None:
        people = Person.objects.filter(tenant=self.cleaned_data["tenant"])
        found = list(people.filter(external_id=given)) or list(with_address(people, given)[:2])
        if found[1:]:
            raise forms.ValidationError(f"Several people have the address {given}. Give the id of one.")
        return found[0] if found else None

    def value(self) -> Any:
        """Of a valid form. Raises `Problem`."""
        raise NotImplementedError

    def place_of(self, location: tuple[Any, ...]) -> str | None:
        """The field that gave this member of the event."""
        return None

    def refuse(self, problem: Problem) -> None:
        if not isinstance(problem, Invalid):
            self.add_error(None, problem.detail)
            return
        for fault in problem.faults:
            field = self.place_of(fault.location)
            self.add_error(field, fault.detail if field else str(fault))


class JsonForm(EventForm):
    event = forms.CharField(label="Event, as JSON", widget=_lines(18, spellcheck="false"))

    def value(self) -> Any:
        return _parsed(self.cleaned_data["event"])


class FieldsForm(EventForm):
    source = forms.CharField(
        required=False, widget=forms.TextInput({"list": "sources", "placeholder": "The tenant’s first"})
    )
    type = forms.CharField(label="Type or template", initial="hello", widget=forms.TextInput({"list": "types"}))
    audience = forms.ChoiceField(label="To", choices={**_NAMED, "everyone": "Everyone", "watchers": "Its watchers"})
    names = forms.CharField(
        label="Who, one to a line", required=False, widget=_lines(1, placeholder="Ids, addresses or names of groups")
    )
    title = forms.CharField(
        required=False, help_text="Leave the title, body and link empty to use the type’s template."
    )
    body = forms.CharField(required=False, widget=_lines(4))
    markdown = forms.BooleanField(label="The body is Markdown", required=False)
    urgent = forms.BooleanField(label="Urgent: it waits for no digest", required=False)
    url = forms.CharField(label="Link", required=False, widget=forms.TextInput({"inputmode": "url"}))
    subject = forms.CharField(
        label="What it is about",
        required=False,
        widget=forms.TextInput({"placeholder": "A subject: invoice/1042"}),
    )
    attributes = forms.CharField(
        label="Data for a template, as JSON",
        required=False,
        widget=_lines(2, spellcheck="false", placeholder='{"total": 12.5}'),
    )

    def sources(self) -> list[str]:
        sources = enrolled_in(self.tenants).order_by("source").values_list("source", flat=True)
        return list(sources.distinct()[:MOST_SUGGESTED])

    def types(self) -> list[str]:
        templates = MessageTemplate.objects.filter(Q(tenant=None) | Q(tenant__in=self.tenants), live__gt=0)
        types = set(templates.values_list("type", flat=True).distinct()[:MOST_SUGGESTED])
        types.update(*self.tenants.values_list("categories", flat=True)[:MOST_SUGGESTED])
        return sorted(types)[:MOST_SUGGESTED]

    def clean_names(self) -> list[str]:
        names = list(filter(None, map(str.strip, self.cleaned_data["names"].splitlines())))
        if self.cleaned_data.get("audience") != "people" or "tenant" not in self.cleaned_data:
            return names
        if sum("@" in name for name in names) > MOST_SUGGESTED:
            raise forms.ValidationError(f"Give at most {MOST_SUGGESTED} addresses. For more, give ids or a group.")
        return [person.external_id if "@" in name and (person := self.find(name)) else name for name in names]

    def clean_attributes(self) -> Any:
        try:
            return _parsed(text) if (text := self.cleaned_data["attributes"]) else None
        except Problem as problem:
            raise forms.ValidationError(problem.detail) from None

    def clean(self) -> None:
        if self.cleaned_data.get("names") and self.cleaned_data.get("audience") not in (*_NAMED, None):
            self.add_error("names", "It would not go only to these. Empty this, or choose people, groups or roles.")

    def value(self) -> dict[str, Any]:
        given, kind = self.cleaned_data, self.cleaned_data["audience"]
        data = {
            "title": given["title"],
            "body": given["body"].replace("\r\n", "\n"),
            "format": "markdown" if given["markdown"] and given["body"] else "",
            "url": given["url"],
            "priority": "urgent" if given["urgent"] else "",
            "attributes": given["attributes"],
            "audience": {kind: given["names"] if kind in _NAMED else True},
        }
        source = given["source"] or enrolled_in([given["tenant"]]).values_list("source", flat=True).first()
        envelope = {"specversion": "1.0", "source": source or PLACEHOLDER, "id": PLACEHOLDER, "type": given["type"]}
        return _given(envelope | {"subject": given["subject"], "data": _given(data)})

    def place_of(self, location: tuple[Any, ...]) -> str | None:
        member = next((str(part) for part in location if part != "data"), "")
        return "names" if member == "audience" else member if member in self.fields else None


def _given(members: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value not in ("", None)}


def as_json(event: Any) -> dict[str, Any]:
    return {"event": json.dumps(event, indent=2, ensure_ascii=False)}


def as_fields(event: Any) -> dict[str, Any]:
    """Raises `Invalid` if the fields would lose some of it."""
    try:
        data = dict(event["data"])
        [(kind, names)] = data.pop("audience").items()
        fields = {name: event.get(name) for name in ("source", "type", "subject")}
        fields |= {name: data.pop(name, None) for name in ("title", "body", "url")}
        fields |= {"markdown": data.pop("format", "") == "markdown", "urgent": data.pop("priority", "") == "urgent"}
        fields |= {"audience": kind, "names": "\n".join(names) if kind in _NAMED else ""}
        if attributes := data.pop("attributes", None):
            fields["attributes"] = json.dumps(attributes, ensure_ascii=False)
        if not data and (kind in _NAMED or (kind in ("everyone", "watchers") and names is True)):
            return fields
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    raise Invalid.at(detail="The form has no place for some of this event, so it stays JSON.")
