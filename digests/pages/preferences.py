"""The page where a person chooses what reaches them, and when."""

from datetime import datetime, time
from urllib.parse import urlencode, urlsplit

from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from audiences.languages.conventions import written
from audiences.models import Person
from audiences.preferences import patch_preferences
from audiences.routing.channels import EMAIL
from audiences.routing.rules import PublicationFacts, route
from digests.buffering.buffers import last_closed
from digests.buffering.upcoming import leaves_at, waiting_for
from digests.cutoffs import SCHEDULED_MODES
from digests.pages.devices import address_notes, device_values, remove_device
from digests.pages.preferences_form import THEIR_DEFAULT, PreferencesForm
from digests.profiles import profile_for
from digests.queries import categories_in_digests_of, upcoming_periods
from inbox.frame import READ, page
from inbox.pages.listing import categories_known_to
from inbox.pages.mutes import mutes
from inbox.sign_in.visitors import Reader, see_other, signed_in
from messages_project.core import clock
from messages_project.core.problems import Invalid
from messages_project.core.zones import zone_names

# With more channels than this, each category folds into one line.
MOST_COLUMNS = 2


def next_digest(reader: Reader, now: datetime) -> datetime | None:
    """The earliest of the digests that hold something for them, and of those that their choices lead to."""
    cohort, person = reader.cohort, reader.caller.id
    names = {THEIR_DEFAULT, *cohort.tenant.choices.categories, *(cohort.preferences.categories or {})}
    channels = cohort.choices.channels
    routes = {
        (channel.name, route(PublicationFacts.of_category(name, cohort.choices), cohort, channel))
        for name in names
        for channel in channels
    }
    moments = [max(leaves_at(digest, cohort), now) for digest in waiting_for(person)]
    for channel, (mode, _rule, _skip, wait) in routes:
        if mode in SCHEDULED_MODES:
            closed, after = last_closed([person], channel, mode).get(person, ""), wait.pause_at(now) or now
            moments += [
                each.send_at for each in upcoming_periods(cohort, mode, after=after, count=1, later_than=closed)
            ]
    return min(moments, default=None)


@page("POST")
@signed_in
def _end_pause(request: HttpRequest, reader: Reader) -> HttpResponse:
    patch_preferences(reader.caller.id, {"paused_until": None}, now=clock.now())
    return see_other(f"{reverse('preferences')}?saved")


# The page's buttons that do something else than save, by their names. Each view redirects back to the page.
_OTHER_BUTTONS = {"end_pause": _end_pause, "unmute": mutes, "device": remove_device}


def _signer(reader: Reader) -> signing.Signer:
    return signing.Signer(salt=f"unsaved:{reader.caller.id}")


def _keeping_unsaved(answer: HttpResponse, form: PreferencesForm, reader: Reader) -> HttpResponse:
    """They travel in the address, so they belong to one tab, and outlast a reload."""
    if answer.status_code == 303 and (changes := form.typed_changes()):
        query = urlencode({"unsaved": _signer(reader).sign_object(changes, compress=True)})
        answer["Location"] = urlsplit(answer["Location"])._replace(query=query).geturl()
    return answer


def _unsaved(request: HttpRequest, reader: Reader) -> dict[str, str]:
    try:
        return dict(_signer(reader).unsign_object(request.GET.get("unsaved", "")))
    except signing.BadSignature:
        return {}


@page(*READ, "POST")
@signed_in
def preferences(request: HttpRequest, reader: Reader) -> HttpResponse:
    cohort, now = reader.cohort, clock.now()
    others = [*(cohort.preferences.categories or {}), *categories_in_digests_of(reader.caller.id)]
    categories = categories_known_to(reader, *others)
    person = Person.objects.get(pk=reader.caller.id)
    form = PreferencesForm(request.POST if request.method == "POST" else None, person, cohort, categories)
    if pressed := _OTHER_BUTTONS.keys() & request.POST.keys():
        return _keeping_unsaved(_OTHER_BUTTONS[min(pressed)](request), form, reader)
    if not form.is_bound:
        form.show_unsaved(_unsaved(request, reader))
    elif form.is_valid():
        try:
            patch_preferences(reader.caller.id, form.patch(), now=now)
            return see_other(f"{reverse('preferences')}?saved")
        except Invalid:
            form.add_error(None, _("You have choices for too many categories. Set some back to their default."))

    upcoming = next_digest(reader, now)
    values = {
        "form": form,
        "rows": list(form.rows(address_notes(person, cohort))),
        "is_folded": len(cohort.choices.channels) > MOST_COLUMNS,
        **device_values(person),
        "is_saved": "saved" in request.GET,
        "address": person.email,
        "address_bounces": EMAIL.name in cohort.suppressed,
        "zones": sorted(zone_names()),
        "usual_zone": form.usual_zone,
        "usual_time": {
            mode: written(time.fromisoformat(profile_for(cohort.tenant.digests, mode).at), "clock")
            for mode in SCHEDULED_MODES
        },
        "next_digest": upcoming,
        "is_due": upcoming == now,
    }
    return render(request, "digests/preferences.html", reader.context | values, status=422 if form.errors else 200)
