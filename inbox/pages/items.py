"""The inbox page, and the one form that changes its items. Its script uses the same two views."""

from datetime import datetime

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from pydantic import ValidationError

from inbox.colours import category_colours
from inbox.frame import READ, allow_avatars, notice, page
from inbox.items.operations import patch_items
from inbox.items.queries import counts_of, feed_position
from inbox.items.schemas import EntryName, OneItemPatch
from inbox.items.undo import edit_named, make_edit, undo_edit
from inbox.models import Edit, Item
from inbox.pages import edits
from inbox.pages.listing import Listing, in_plain_words
from inbox.pages.mutes import too_many_mutes
from inbox.pages.rows import items_named, rows_of, subject_of, thread_title
from inbox.sign_in.visitors import Reader, see_other, signed_in
from messages_project.core import clock
from messages_project.core.problems import CursorExpired, Invalid, Problem
from messages_project.core.web.api import API_PREFIX
from messages_project.core.web.cursors import parse_id
from publications.subjects.mutes import set_mute
from publications.subjects.schemas import MuteChoice

MOST_COUNTED = 10_000
# By a button's value, less the item's id: whether it mutes.
_MUTING = {"mute": True, "unmute": False, "undo:mute": False, "undo:unmute": True}


@page(*READ)
@signed_in
def inbox(request: HttpRequest, reader: Reader) -> HttpResponse:
    listing, now = Listing.of(request), clock.now()
    try:
        (rows, found), fault = rows_of(reader.caller, listing), ""
    except CursorExpired:
        return see_other(listing.url(cursor="", up_to=""))
    except Invalid as invalid:
        rows, found, fault = [], None, in_plain_words(invalid)
    title = thread_title(reader.caller, listing.subject, found) if found and listing.subject else ""
    filters = listing.filter_names(reader, title) if found else []
    up_to = listing.seen_up_to(reader.caller, found) if found else ""
    edit = edit_named(reader.caller, request.GET["did"]) if "did" in request.GET else None
    categories = listing.category_links(reader)
    values = {
        "listing": listing,
        "found": found,
        "rows": rows,
        "fault": fault,
        "filters": filters,
        "total": listing.items(reader.caller)[: MOST_COUNTED + 1].count() if filters else None,
        "most_counted": MOST_COUNTED,
        "up_to": up_to,
        "unread": counts_of(reader.caller).unread,
        "statuses": listing.status_links(),
        "categories": categories,
        "colours": category_colours(reader.cohort.tenant.categories, (link["value"] for link in categories[1:])),
        "snoozes": edits.snoozes(now),
        "suggested_snooze": edits.suggested_snooze(now),
        "edit": edit and edit.button and {"name": edit.pk, "report": edits.report(edit), "reversals": edit.reversals},
        "muting": _muting_report(request),
        "is_snooze_refused": request.GET.get("refused") == "snooze",
        "urls": {
            "here": listing.url(),
            "edit": listing.url("edit-items"),
            "newest": listing.url(cursor="", up_to=""),
            "older": found and found.next and listing.url(cursor=found.next, up_to=up_to),
            "unfiltered": Listing(listing.status).url(),
            "unsearched": Listing(listing.status, listing.type, subject=listing.subject).url(),
            "stream": f"/{API_PREFIX}inbox/stream",
        },
    }
    allow_avatars(request)
    return render(request, "inbox/inbox.html", reader.context | values, status=422 if fault else 200)


def _chosen(request: HttpRequest, reader: Reader, which: str) -> QuerySet[Item]:
    """Never what has arrived, or come back from a snooze, since the page was shown."""
    up_to = request.POST.get("up_to", "")
    listed = Listing.of(request).items(reader.caller)
    if drawn_at := request.POST.get("drawn_at", up_to):
        listed = listed.filter(arrival__lte=feed_position(reader.caller, drawn_at))
    if which == "all":
        return listed.filter(arrival__lte=feed_position(reader.caller, up_to))
    return items_named(reader.caller, listed, request.POST.getlist("item") if which == "selected" else [which])


def _carry_out(request: HttpRequest, reader: Reader, now: datetime) -> Edit:
    verb, _colon, which = request.POST.get("do", "").partition(":")
    if verb == "undo":
        return undo_edit(reader.caller, which, button=f"undo:{parse_id(which)}", now=now)
    patch = edits.patch_for(verb, now, until=request.POST.get(f"until:{which}", ""))
    if patch is None:
        raise Invalid.at("do", detail="No button does this.")
    button = f"{verb}:{which if which in ('all', 'selected') else parse_id(which.rpartition('-')[2])}"
    return make_edit(reader.caller, _chosen(request, reader, which), patch, button=button, now=now)


def _click(request: HttpRequest, reader: Reader, item_id: str) -> HttpResponse:
    entry = {name: request.POST[name] for name in EntryName.model_fields if name in request.POST}
    try:
        patch = OneItemPatch.model_validate({"clicked": True, "entry": entry or None})
        patch_items(reader.caller, [parse_id(item_id) or 0], patch, now=clock.now())
    except (ValidationError, Invalid):
        return HttpResponse(status=422)
    return HttpResponse(status=204)


def _mute(request: HttpRequest, reader: Reader, verb: str, item_id: str) -> HttpResponse:
    if (subject := subject_of(reader.caller, item_id)) is None:
        return _out_of_date(request, reader)
    try:
        set_mute(reader.caller.id, MuteChoice(subject=subject, muted=_MUTING[verb]), now=clock.now())
    except Invalid:
        return see_other(Listing.of(request).url(refused="mute"))
    return see_other(Listing.of(request).url(muting=f"{verb}:{item_id}"))


def _muting_report(request: HttpRequest) -> dict[str, str] | None:
    if request.GET.get("refused") == "mute":
        return {"report": too_many_mutes()}
    verb, _colon, item_id = request.GET.get("muting", "").rpartition(":")
    if verb not in _MUTING:
        return None
    report = _("Thread muted.") if _MUTING[verb] else _("Thread unmuted.")
    return {"report": report, "undo": "" if verb.startswith("undo") else f"{verb}:{item_id}"}


def _out_of_date(request: HttpRequest, reader: Reader) -> HttpResponse:
    text, onward = _("Nothing was changed."), (_("Go to your inbox"), reverse("inbox"))
    return notice(request, 422, _("This page was out of date"), text, tenant=reader.cohort.tenant, link=onward)


@page("POST")
@signed_in
def edit_items(request: HttpRequest, reader: Reader) -> HttpResponse:
    """The button's value is a verb and its object: `archive:42`, `read:selected`, `mute:42` or `undo:NAME`."""
    verb, _colon, item_id = request.POST.get("do", "").rpartition(":")
    if verb in _MUTING:
        return _mute(request, reader, verb, item_id)
    if verb == "click":  # No button does this: the script reports that a link was followed.
        return _click(request, reader, item_id)
    try:
        edit = _carry_out(request, reader, clock.now())
    except edits.NoFutureTime:
        return see_other(Listing.of(request).url(refused="snooze"))
    except Problem:
        return _out_of_date(request, reader)
    request.session.modified = True  # Its two weeks begin again.
    return see_other(Listing.of(request).url(did=edit.pk))
