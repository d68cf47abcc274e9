"""A publication's outcomes in the operator's tenants, and the people who had one of them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, get_args
from urllib.parse import urlencode

from django.contrib import admin
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse

from audiences.models import Person
from audiences.routing.channels import CHANNELS
from audiences.routing.rules import Skip
from messages_project.console.outcomes.listing import OUTCOMES, Listed, Listing, Place
from messages_project.console.people.finding import find_people
from messages_project.core.admin.display import page_url
from messages_project.core.admin.large import MOST_COUNTED
from messages_project.core.admin.scope import scope_of
from messages_project.core.audit_log.recording import opened
from messages_project.core.database.sql import snapshot
from messages_project.explain.trace.explanations import explain_skip
from publications.models import Delivery, Publication
from publications.receipts import deliveries_of, outcomes_of

PAGE_SIZE = 50


def _access(request: HttpRequest, pk: int) -> tuple[QuerySet[Delivery], dict[str, Any]]:
    """The deliveries that the operator may see, and what both pages say of their publication."""
    scope = scope_of(request)
    if not scope.covers("tenant"):
        raise PermissionDenied
    publications = Publication.objects.defer(*Publication.BULKY)
    publication = publications.filter(pk=pk, replaces=None, resolves=None).first()
    if publication is None:
        raise Http404
    deliveries = scope.confine(deliveries_of(publication))
    # A broadcast's own page is closed to an operator of some tenants, and its words may be another tenant's.
    shown = publication if scope.all_tenants else publications.filter(delivery__in=deliveries).first()
    if shown is None:
        raise Http404
    return deliveries, admin.site.each_context(request) | {
        "opts": Publication._meta,
        "publication": publication,
        "publication_title": shown.title_for_operators or "(Its content has been pruned.)",
        "publication_url": page_url(shown) if shown == publication else reverse("admin:outcomes", args=[pk]),
    }


def outcomes(request: HttpRequest, pk: int) -> HttpResponse:
    deliveries, context = _access(request, pk)
    context |= {"title": "Outcomes", "outcomes": outcomes_of(deliveries).model_dump(), "tenants": deliveries.count()}
    return TemplateResponse(request, "admin/outcomes/counts.html", context)


def _place(text: str) -> Place:
    if text and not re.fullmatch(r"[0-9](-[0-9]{1,18}){2}", text):
        raise BadRequest("This is no place in the list. Go back to its first page.")
    return Place(*map(int, text.split("-"))) if text else Place()


def _rows(listed: Sequence[Listed], outcome: str, trace_url: str) -> Iterator[dict[str, Any]]:
    people = Person.objects.select_related("tenant").in_bulk([each.place.person for each in listed])
    for place, rule in listed:
        person = people[place.person]
        yield {
            "person": person,
            "rule": rule,
            "explanation": explain_skip(outcome, rule) if outcome == "off" else "",
            "trace_url": f"{trace_url}&{urlencode({'person': person.external_id, 'only': person.pk})}",
        }


def people(request: HttpRequest, pk: int, channel: str, outcome: str) -> HttpResponse:
    reached, context = _access(request, pk)
    if channel not in CHANNELS or outcome not in OUTCOMES:
        raise Http404
    after, term = _place(request.GET.get("after", "")), request.GET.get("q", "").strip()
    origin, is_skip = context["publication"].origin, outcome in get_args(Skip)
    trace_url = f"{reverse('admin:why')}?{urlencode({'source': origin.source, 'id': origin.event_id})}"
    with snapshot():
        deliveries = list(reached.only("tenant", "state", "withdrawn_at"))
        listing = Listing(deliveries, channel, outcome, origin.is_resolved)
        tenants = [each.tenant_id for each in deliveries if each.tenant_id]
        found = find_people(tenants, term, most=MOST_COUNTED) if term else None
        among = (found.exact or list(found.matched)) if found else None
        is_too_broad = found and found.has_more and not found.exact
        listed = [] if is_too_broad else listing.page(after, PAGE_SIZE + 1, among)
        rows = list(_rows(listed[:PAGE_SIZE], outcome, trace_url))
        # Counting reads the whole audience, so only the first page does it.
        totals = None if term or any(after) else listing.totals()
    for row in rows if term else ():
        opened(row["person"])
    context |= {
        "title": f"{CHANNELS[channel].label}: {outcome.replace('_', ' ')}",
        "outcome": outcome,
        "is_skip": is_skip,
        "explanation": explain_skip(outcome, "") if is_skip and outcome != "off" else "",
        "totals": totals,
        "term": term,
        "is_too_broad": is_too_broad,
        "most_searched": MOST_COUNTED,
        "trace_url": trace_url,
        "rows": rows,
        "is_first": not any(after),
        "next": "-".join(map(str, listed[PAGE_SIZE - 1].place)) if listed[PAGE_SIZE:] else None,
    }
    return TemplateResponse(request, "admin/outcomes/people.html", context)
