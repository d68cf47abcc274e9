"""Answers "why didn't this person get it?" from an address alone, in every tenant that the operator reaches."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from audiences.admin.search import people_matching
from audiences.models import Person
from digests.addresses.finding import NOT_KNOWN, people_known_as
from messages_project.core.admin.forms import shaped
from messages_project.core.admin.scope import scope_of
from messages_project.core.problems import CursorExpired, Invalid
from messages_project.explain.trace.schemas import TraceFilter
from messages_project.explain.trace.tracing import trace

MOST_PEOPLE = 20


class Question(forms.Form):
    person = forms.CharField(label="Address or id", widget=forms.TextInput({"placeholder": "ada@example.org"}))
    id = forms.CharField(label="Event id", required=False)
    source = forms.CharField(required=False)
    type = forms.CharField(required=False)
    since = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    # Both are set by the link to one person's older events.
    only = forms.IntegerField(required=False, widget=forms.HiddenInput)
    cursor = forms.CharField(required=False, widget=forms.HiddenInput)

    def clean(self) -> None:
        given = {name: value for name, value in self.cleaned_data.items() if value and name != "only"}
        if "since" in given:
            given["since"] = f"{given['since']}T00:00:00Z"
        self.query = shaped(self, TraceFilter, given)


def _answers(request: HttpRequest, question: Question, query: TraceFilter) -> dict[str, Any]:
    found, current = people_known_as(scope_of(request).ids(), query.person), people_matching(request, query.person)
    people = Person.objects.filter(pk__in=found).select_related("tenant")
    if only := question.cleaned_data["only"]:
        people = people.filter(pk=only)
    return {
        "people_found": people.count(),
        "former": found.difference(current),
        "not_known": NOT_KNOWN,
        "answers": [
            (person, trace(person.tenant, query.model_copy(update={"person": person.external_id})))
            for person in people.order_by("tenant__key", "external_id")[:MOST_PEOPLE]
        ],
    }


def why(request: HttpRequest) -> HttpResponse:
    if not scope_of(request).covers("tenant"):
        raise PermissionDenied
    question = Question(request.GET or None, label_suffix="")
    context = admin.site.each_context(request) | {"title": "Why didn’t this person get it?", "form": question}
    if question.is_valid() and question.query:
        try:
            context |= _answers(request, question, question.query)
        except CursorExpired:
            question.add_error(None, "This link is from before Messages was restored from a backup. Search again.")
        except Invalid as invalid:
            question.add_error(None, invalid.faults[0].detail)
    return TemplateResponse(request, "admin/console/why.html", context)
