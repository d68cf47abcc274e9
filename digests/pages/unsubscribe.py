"""One-click unsubscribe (RFC 8058). The key in the address is the only proof, so no cookie is read or set."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from audiences.models import Person
from audiences.preferences import own_mail_mode, patch_preferences, subscribe_again, unsubscribe_from
from audiences.routing.channels import EMAIL
from inbox.frame import READ, notice, page
from inbox.languages import speaking_to
from inbox.links import category_query, own_preferences_url, person_with_key
from messages_project.core import clock
from messages_project.core.problems import Invalid
from messages_project.core.web.cursors import parse_id


def _does_not_work(request: HttpRequest) -> HttpResponse:
    text = _("It may have been cut short. Open it again from the mail, or copy all of it.")
    return notice(request, 404, _("This unsubscribe link does not work"), text)


def _change(person: Person, category: str, digest_id: int | None, *, is_for_all: bool, unsubscribed: bool) -> None:
    if not unsubscribed:
        subscribe_again(person.pk, category, to_all=is_for_all, now=clock.now())
    elif is_for_all:
        patch_preferences(person.pk, {"unsubscribed": True}, digest_id=digest_id, now=clock.now())
    else:
        unsubscribe_from(person.pk, category, digest_id=digest_id, now=clock.now())
    person.refresh_from_db(fields=["preferences", "modes_before_unsubscribe"])


def _answer_to(
    request: HttpRequest, person: Person, digest_id: int | None, key: str, *, unsubscribed: bool
) -> HttpResponse:
    """The link's category stays in every address, so that subscribing again takes back both ways of stopping."""
    choices, category = person.tenant.choices, request.GET.get("category", "")
    is_for_all = not category or "all" in request.GET
    if request.method == "POST":
        try:
            _change(person, category, digest_id, is_for_all=is_for_all, unsubscribed=unsubscribed)
        except Invalid:
            return _does_not_work(request)

    def url(name: str, *, for_all: bool) -> str:
        query = category_query(category) + ("&all" if category and for_all else "")
        return reverse(name, args=[f"{person.pk}-{digest_id}" if digest_id else person.pk, key]) + query

    is_all_off = bool(person.preferences.get("unsubscribed"))
    shows_all = is_for_all or is_all_off
    is_unsubscribed = is_all_off if shows_all else own_mail_mode(person.preferences, category) == "off"
    values = {
        "tenant": person.tenant,
        "address": person.email,
        "category": not shows_all and choices.label(category),
        "is_unsubscribed": is_unsubscribed,
        # No link turned it off, so there is nothing for one to take back.
        "is_own_choice": is_unsubscribed and not shows_all and category not in person.modes_before_unsubscribe,
        "has_resubscribed": not unsubscribed and not is_unsubscribed,
        "still_sent": sorted(
            choices.label(name)
            for name, category in choices.categories.items()
            if category.locks(EMAIL) and category.on(EMAIL) != "off"
        ),
        "form_url": url("resubscribe" if is_unsubscribed else "unsubscribe", for_all=shows_all),
        "everything_url": url("unsubscribe", for_all=True),
        "preferences_url": own_preferences_url(person),
    }
    return render(request, "digests/unsubscribe.html", values)


@page(*READ, "POST", checks_csrf=False)
def unsubscribe(request: HttpRequest, person: str, key: str, unsubscribed: bool = True) -> HttpResponse:
    person_id, _hyphen, digest_id = person.partition("-")
    if not (found := person_with_key(person_id, key)):
        return _does_not_work(request)
    with speaking_to(request, found.tenant, found.own_language):
        return _answer_to(request, found, parse_id(digest_id), key, unsubscribed=unsubscribed)
