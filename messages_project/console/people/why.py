"""Answers "why didn't this person get it?" with their page, or with a choice if several people are meant."""

from urllib.parse import urlencode

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse

from messages_project.console.people.access import access_person
from messages_project.console.people.finding import Match, People, find_people
from messages_project.console.people.page import person_page
from messages_project.console.people.search import LONGEST, MOST_SHOWN, people_shown, results
from messages_project.console.people.sent import Narrowing
from messages_project.core.admin.scope import scope_of
from messages_project.core.web.cursors import parse_id


def why(request: HttpRequest) -> HttpResponse:
    scope, typed = scope_of(request), request.GET.get("person", "").strip()[:LONGEST]
    if not scope.covers("tenant"):
        raise PermissionDenied
    if only := parse_id(request.GET.get("only", "")):
        return person_page(request, access_person(request, only))
    found = find_people(scope.ids(), typed, most=MOST_SHOWN) if typed else People({})
    former = [pk for pk, match in found.matched.items() if match is Match.FORMER_ADDRESS]
    if len(meant := found.exact + former) == 1:
        return person_page(request, access_person(request, meant[0]), former_address=typed if former else "")
    filters = Narrowing(request.GET).filters()
    return results(request, typed, **people_shown(found, typed), carried=f"?{urlencode(filters)}" if filters else "")
