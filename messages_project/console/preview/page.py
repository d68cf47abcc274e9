"""Shows who would get an event, and what one of them would see. It changes nothing, so any operator may use it."""

import json
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from audiences.models import Person, Tenant
from audiences.queries import with_address
from audiences.routing.channels import CHANNELS
from messages_project.core import clock, strict_json
from messages_project.core.admin.base import POLICY_FOR_FRAMES
from messages_project.core.admin.scope import scope_of
from messages_project.core.problems import Invalid, Problem
from messages_project.explain.preview.forecast import preview as preview_of
from publications.events import check_size

_HEADERS = {"Content-Security-Policy": POLICY_FOR_FRAMES}
_EXAMPLE = {
    "specversion": "1.0",
    "source": "/billing",
    "id": "invoice-1042",
    "type": "invoice.paid",
    "data": {"title": "Invoice 1042 was paid", "body": "Thank you.", "audience": {"everyone": True}},
}


class EventForm(forms.Form):
    tenant = forms.ModelChoiceField(Tenant.objects.none(), to_field_name="key", empty_label=None)
    person = forms.CharField(label="Address or id, to see their messages", required=False)
    event = forms.CharField(
        label="Event, as JSON",
        initial=json.dumps(_EXAMPLE, indent=2),
        widget=forms.Textarea({"rows": 13, "spellcheck": "false"}),
    )

    def __init__(self, request: HttpRequest) -> None:
        is_sent = request.method == "POST"
        super().__init__(request.POST if is_sent else None, initial=request.GET.dict(), label_suffix="")
        tenants: Any = self.fields["tenant"]
        tenants.queryset = scope_of(request).tenants()

    def clean_person(self) -> Person | None:
        if not ((given := self.cleaned_data["person"]) and "tenant" in self.cleaned_data):
            return None
        people = Person.objects.filter(tenant=self.cleaned_data["tenant"])
        match list(people.filter(external_id=given)) or list(with_address(people, given)[:2]):
            case [person]:
                return person
            case []:
                raise forms.ValidationError("Nobody in this tenant has this address or id.")
        raise forms.ValidationError("Several people have this address. Give the id of one.")


def _answer(form: EventForm) -> dict[str, Any]:
    tenant, person, text = (form.cleaned_data[name] for name in ("tenant", "person", "event"))
    try:
        check_size(len(body := text.encode()))
        answer = preview_of(tenant, strict_json.parse_unchecked(body), person and person.external_id, now=clock.now())
    except Problem as problem:
        for fault in problem.faults if isinstance(problem, Invalid) else [problem.detail]:
            form.add_error("event", str(fault))
        return {}
    return {
        "answer": answer,
        "person": person,
        "totals": [(CHANNELS[name], list(counts.items())) for name, counts in answer.channels.items()],
        "theirs": [(CHANNELS[name], said) for name, said in (answer.person or {}).items()],
    }


def preview(request: HttpRequest) -> HttpResponse:
    if not scope_of(request).covers("tenant"):
        raise PermissionDenied
    form = EventForm(request)
    context = admin.site.each_context(request) | {"title": "Preview an event", "form": form}
    context |= _answer(form) if form.is_valid() else {}
    return TemplateResponse(request, "admin/console/preview.html", context, headers=_HEADERS)
