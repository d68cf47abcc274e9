"""The one search box. A single exact match leads to its page, and anything else is listed by kind."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.html import format_html

from audiences.models import Person
from messages_project.console.people import finding
from messages_project.core.admin.display import list_url, page_url
from messages_project.core.admin.scope import Permission, scope_of
from messages_project.core.audit_log.recording import opened

MOST_SHOWN = 20
LONGEST = 1000


def people_shown(found: finding.People, typed: str) -> dict[str, Any]:
    people = Person.objects.select_related("tenant").in_bulk(found.matched)
    return {
        "people": [(people[pk], match) for pk, match in found.matched.items() if pk in people],
        "more_people": found.has_more and list_url("audiences_person", q=typed),
        "local_part": finding.local_part(typed),
    }


def results(request: HttpRequest, typed: str, **context: Any) -> HttpResponse:
    context |= {"title": "Search", "q": typed, "most": MOST_SHOWN, "longest": LONGEST}
    return TemplateResponse(request, "people/search.html", admin.site.each_context(request) | context)


def search(request: HttpRequest) -> HttpResponse:
    scope, typed = scope_of(request), request.GET.get("q", "").strip()
    if not scope.covers("tenant"):
        raise PermissionDenied
    if not typed or len(typed) > LONGEST:
        return results(request, "", is_too_long=bool(typed))

    tenants = scope.ids()
    people = finding.find_people(tenants, typed, most=MOST_SHOWN)
    events = finding.find_events(scope, typed, most=MOST_SHOWN)
    sent = finding.find_messages(scope, typed, most=MOST_SHOWN)
    exact: list[Model] = [*(Person(pk=pk) for pk in people.exact), *events, *sent]
    if len(exact) == 1 and "all" not in request.GET:
        if len(people.matched) > len(people.exact):
            others = '“<bdi>{}</bdi>” also matches other people. <a href="{}&amp;all=">See all results</a>'
            messages.info(request, format_html(others, typed, request.get_full_path()))
        return redirect(page_url(exact[0]))

    for person in {each.person for each in sent}:
        opened(person)
    suppressions = finding.find_suppressions(tenants, typed, most=MOST_SHOWN)
    lifting = scope.to(Permission.SUPPORT)
    return results(
        request,
        typed,
        **people_shown(people, typed),
        events=events,
        sent=sent,
        suppressions=[(each, lifting.includes(each.tenant_id)) for each in suppressions],
    )
