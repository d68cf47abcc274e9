"""The list of what a person has muted, and the page that a mail's "Mute this thread" opens."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from audiences.models import Person
from inbox.frame import READ, notice, page
from inbox.languages import speaking_to
from inbox.links import own_preferences_url, person_with_key, proves_subject
from inbox.pages.listing import Listing
from inbox.sign_in.visitors import Reader, see_other, signed_in
from inbox.threads.queries import own_mutes
from inbox.threads.titles import first_items, titles_of
from messages_project.core import clock
from messages_project.core.problems import Invalid, Problem
from messages_project.core.validation import validate
from messages_project.core.web.callers import PersonCaller
from messages_project.core.web.cursors import Paging
from publications.models import Mute
from publications.subjects.mutes import set_mute
from publications.subjects.schemas import MuteChoice


def mutes_of(person: PersonCaller, cursor: str | None = None) -> dict[str, Any]:
    """What `inbox/threads/mute_list.html` takes. A thread that came only by mail has no page to lead to."""
    found = own_mutes(person, Paging(cursor=cursor))
    in_inbox = first_items(person.id, [mute.subject for mute in found.items])
    listed = [dict(mute, url=mute.subject in in_inbox and Listing(subject=mute.subject).url()) for mute in found.items]
    return {"mutes": listed, "cursor": cursor, "next": found.next}


@page(*READ, "POST")
@signed_in
def mutes(request: HttpRequest, reader: Reader) -> HttpResponse:
    """The preferences page lists the newest. This page has the older ones, and takes the buttons of both."""
    cursor, newest = request.GET.get("cursor") or None, f"{reverse('preferences')}#mutes"
    try:
        if request.method == "POST":
            choice = validate(MuteChoice, {"subject": request.POST.get("unmute"), "muted": False})
            set_mute(reader.caller.id, choice, now=clock.now())
            return see_other(request.get_full_path() if cursor else newest)
        return render(request, "inbox/threads/mutes.html", reader.context | mutes_of(reader.caller, cursor))
    except Problem:
        return see_other(newest)


@page(*READ, "POST", checks_csrf=False)
def mute_from_mail(request: HttpRequest, person: str, key: str) -> HttpResponse:
    """As for unsubscribing, the key in the address is the only proof. Opening the page changes nothing."""
    found = person_with_key(person, key)
    try:
        wanted = {"subject": request.GET.get("subject"), "muted": request.POST.get("do") != "unmute"}
        choice = validate(MuteChoice, wanted)
    except Invalid:
        choice = None
    if not (found and choice):
        text = _("It may have been cut short. Open it again from the mail, or copy all of it.")
        return notice(request, 404, _("This link does not work"), text)
    with speaking_to(request, found.tenant, found.own_language, found.name):
        return _offer_or_mute(request, found, choice)


def _offer_or_mute(request: HttpRequest, found: Person, choice: MuteChoice) -> HttpResponse:
    preferences_url = own_preferences_url(found)
    if request.method == "POST":
        try:
            set_mute(found.pk, choice, now=clock.now())
        except Invalid:
            onward = (_("Choose what you get"), preferences_url) if preferences_url else None
            return notice(request, 422, _("Nothing was muted"), too_many_mutes(), tenant=found.tenant, link=onward)
    is_proven = proves_subject(request.GET.get("proof", ""), found.pk, choice.subject)
    values = {
        "tenant": found.tenant,
        "thread_title": titles_of(found.pk, [choice.subject]).get(choice.subject) if is_proven else None,
        "is_muted": Mute.objects.filter(person=found, subject=choice.subject).exists(),
        "has_unmuted": not choice.muted,
        "preferences_url": preferences_url,
    }
    return render(request, "inbox/threads/mute.html", values)


def too_many_mutes() -> str:
    return _("You have muted too many threads. Unmute some in your preferences first.")
