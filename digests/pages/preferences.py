"""The page where a person chooses what reaches them, and when."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode, urlsplit

from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from audiences.models import Person
from digests.pages.devices import device_values, remove_device
from digests.preferences.forms import GridForm, change_in, typed_changes
from digests.preferences.grid import grid_of
from digests.preferences.operations import change_grid
from digests.preferences.schemas import GridChange
from inbox.frame import READ, page
from inbox.pages.mutes import mutes
from inbox.sign_in.visitors import Reader, see_other, signed_in
from messages_project.core import clock
from messages_project.core.problems import Fault, Invalid

# The page's buttons that change no preference, by their names. Each view redirects back to the page.
_OTHER_BUTTONS = {"unmute": mutes, "device": remove_device}


def _signed(value: Mapping[str, Any], name: str, reader: Reader) -> str:
    """What one request leaves to the next travels in the address, so that it belongs to one tab."""
    return signing.Signer(salt=f"{name}:{reader.caller.id}").sign_object(value, compress=True)


def _read_signed(given: Mapping[str, Any], name: str, reader: Reader) -> dict[str, Any]:
    try:
        return dict(signing.Signer(salt=f"{name}:{reader.caller.id}").unsign_object(given.get(name, "")))
    except signing.BadSignature:
        return {}


def _save(request: HttpRequest, reader: Reader, typed: dict[str, str]) -> tuple[HttpResponse, dict[str, str]]:
    """Returns the redirect, and what was typed and has not been saved. Raises `Invalid`."""
    if pressed := _OTHER_BUTTONS.keys() & request.POST.keys():
        return _OTHER_BUTTONS[min(pressed)](request), typed
    if is_undo := "undo" in request.POST:
        if not (undo := _read_signed(request.POST, "undo", reader)):
            return see_other(reverse("preferences")), typed
        change = GridChange(**undo)
    elif "end_pause" in request.POST:
        change = GridChange(set={"paused_until": ""})
        typed = {name: value for name, value in typed.items() if not name.startswith("paused_")}
    else:
        change, typed = change_in(request.POST.dict()), {}
    outcome, way_back = change_grid(reader.caller.id, change, now=clock.now())
    said = {
        "word": "conflict" if outcome == "conflict" else "undone" if is_undo else "saved",
        "keys": list(change.set),
        "undo": way_back.model_dump() if way_back and not is_undo else None,
    }
    return see_other(f"{reverse('preferences')}?{urlencode({'said': _signed(said, 'said', reader)})}"), typed


def _keeping(unsaved: dict[str, str], answer: HttpResponse, reader: Reader) -> HttpResponse:
    if answer.status_code == 303 and unsaved:
        target = urlsplit(answer["Location"])
        query = "&".join(filter(None, [target.query, urlencode({"unsaved": _signed(unsaved, "unsaved", reader)})]))
        answer["Location"] = target._replace(query=query).geturl()
    return answer


def _said(request: HttpRequest, reader: Reader, form: GridForm) -> dict[str, Any] | None:
    """What became of the change that led here."""
    if not (said := _read_signed(request.GET, "said", reader)):
        return None
    fields = [form.fields[key] for key in said["keys"] if key in form.fields]
    settings = {tuple(form.saved_as(field.setting.key)) for field in fields}
    return {
        "text": form.grid.strings[said["word"]],
        "is_bad": said["word"] == "conflict",
        "field": fields[0] if fields else None,
        "about": settings.pop() if len(settings) == 1 else (),
        "undo": said["undo"] and _signed(said["undo"], "undo", reader),
    }


@page(*READ, "POST")
@signed_in
def preferences(request: HttpRequest, reader: Reader) -> HttpResponse:
    """The page's script sends the same form, one change at a time, and redraws the page from the answer."""
    is_script = "X-Requested-With" in request.headers
    typed = typed_changes(request.POST.dict()) or _read_signed(request.GET, "unsaved", reader)
    faults: Sequence[Fault] = ()
    if request.method == "POST":
        try:
            answer, unsaved = _save(request, reader, typed)
            return _keeping(unsaved, answer, reader)
        except Invalid as refusal:
            faults = refusal.faults

    person = Person.objects.get(pk=reader.caller.id)
    grid = grid_of(person, reader.cohort, clock.now(), all_zones=not is_script)
    form = GridForm(grid, {} if is_script else typed, faults)
    values = {
        "form": form,
        "grid": grid,
        "fields": form.fields,
        "words": grid.strings,
        "said": _said(request, reader, form),
        "usual_zone": person.timezone or reader.cohort.tenant.timezone,
        **device_values(person),
    }
    return render(request, "digests/preferences.html", reader.context | values, status=422 if faults else 200)
