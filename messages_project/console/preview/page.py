"""Shows who would get an event, and what one of them would see. An administrator can then send it."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from audiences.routing.channels import CHANNELS
from messages_project.console.preview.forms import EventForm, FieldsForm, JsonForm, as_fields, as_json
from messages_project.console.preview.sending import Sending
from messages_project.core import clock
from messages_project.core.admin.base import POLICY_FOR_FRAMES
from messages_project.core.admin.confirming import counted, done
from messages_project.core.admin.display import page_url
from messages_project.core.admin.scope import Permission, scope_of
from messages_project.core.problems import Problem
from messages_project.explain.preview.forecast import Forecast, forecast


def _page(request: HttpRequest, name: str, title: str, **context: Any) -> HttpResponse:
    context |= admin.site.each_context(request) | {"title": title}
    headers = {"Content-Security-Policy": POLICY_FOR_FRAMES}
    return TemplateResponse(request, f"preview/{name}.html", context, headers=headers)


def _compose(request: HttpRequest, form: EventForm, **context: Any) -> HttpResponse:
    return _page(request, "compose", "Preview an event", form=form, is_json=isinstance(form, JsonForm), **context)


def _shown(seen: Forecast) -> dict[str, Any]:
    return {
        "answer": seen.view,
        "person": seen.person,
        "draft": seen.draft.publication,
        "totals": [(CHANNELS[name], list(counts.items())) for name, counts in seen.view.channels.items()],
        "theirs": [(CHANNELS[name], said) for name, said in (seen.view.person or {}).items()],
    }


def _ask_or_send(request: HttpRequest, form: EventForm, seen: Forecast) -> HttpResponse:
    tenant, nonce, now = form.cleaned_data["tenant"], form.cleaned_data["nonce"], clock.now()
    if not scope_of(request, Permission.ADMINISTER).includes(tenant.pk):
        form.add_error("tenant", f"Only an administrator of {tenant} can send to it.")
        refusal = _compose(request, form)
        refusal.status_code = 403
        return refusal
    if not nonce:
        raise BadRequest("Send from the preview's form.")
    sending = Sending.of(tenant, form.value(), nonce)
    if sent := sending.already_sent():
        messages.info(request, "You have sent this already. It was not sent again.")
        return redirect(page_url(sent))
    publishers, people = sending.publishers(), counted(seen.view.audience, "person", "people")
    chosen = next((each for each in publishers if each.name == request.POST.get("publisher")), None)
    if request.POST["do"] == "send" and chosen:
        sent = sending.send(chosen, audience=seen.view.audience, now=now)
        return done(request, f"The event is accepted, for {people} in {tenant.display_name}.", page_url(sent))
    context = {"form": form, "tenant": tenant, "publishers": publishers, "twin": sending.twin(now), "people": people}
    is_later = seen.draft.publication.effective_at > now
    return _page(
        request, "send", f"Send to {people} in {tenant.display_name}?", later=is_later, **context, **_shown(seen)
    )


def _answer(request: HttpRequest, form: EventForm) -> HttpResponse:
    given, event, wanted = form.cleaned_data, form.value(), request.POST.get("do")
    if wanted == "switch":
        other, values = (FieldsForm, as_fields(event)) if isinstance(form, JsonForm) else (JsonForm, as_json(event))
        common = {name: form.data[name] for name in EventForm.base_fields if form.data.get(name)}
        return _compose(request, other(form.tenants, initial=common | values))
    whom = given["person"] and given["person"].external_id
    seen = forecast(given["tenant"], event, whom, now=clock.now(), or_anyone=True, language=given["language"])
    if wanted in ("ask", "send"):
        return _ask_or_send(request, form, seen)
    form.offer_languages(seen.draft.publication.loaded_translations)
    return _compose(request, form, **_shown(seen))


def preview(request: HttpRequest) -> HttpResponse:
    if not (scope := scope_of(request)).covers("tenant"):
        raise PermissionDenied
    if request.method != "POST":
        initial = {"names": request.GET.get("person")} | request.GET.dict()
        initial.pop("nonce", None)
        kind = JsonForm if "event" in initial else FieldsForm
        return _compose(request, kind(scope.tenants(), initial=initial))
    form = (JsonForm if "event" in request.POST else FieldsForm)(scope.tenants(), request.POST)
    if form.is_valid():
        try:
            return _answer(request, form)
        except Problem as problem:
            form.refuse(problem)
    return _compose(request, form)
