"""A person's page: all that is known of them, in one place."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse

from audiences.models import Group, Person
from audiences.routing.channels import CHANNELS
from audiences.routing.cohorts import cohort_of
from audiences.suppressions import is_suppressed, suppressions_about
from messages_project.console.people.access import name_of, page_about
from messages_project.console.people.preferences import modes_in_words, timing_in_words
from messages_project.console.people.sent import Narrowing, sent_to
from messages_project.core import clock
from messages_project.core.admin.display import page_url
from messages_project.core.audit_log.models import history_of
from messages_project.core.audit_log.recording import opened

# Of each of their short lists. One more is read, to show that there are more.
MOST_LISTED = 20
LATEST_RECORDS = 5


def _addresses(person: Person) -> list[dict[str, Any]]:
    """A device is known by its label. Its address and its keys would let the reader push to it."""
    rows = person.addresses.annotate(suppressed=is_suppressed()).defer("details").order_by("channel", "-pk")
    return [
        {
            "row": row,
            "shown": "" if CHANNELS[row.channel].reaches_devices else row.address,
            "is_unused": row.provider not in person.tenant.providers,
        }
        for row in rows[: MOST_LISTED + 1]
    ]


def _suppressions(person: Person) -> list[dict[str, Any]]:
    rows = suppressions_about(person.tenant, [person.pk]).order_by("-pk")[:MOST_LISTED]
    labels = dict(person.addresses.values_list("address", "label")) if rows else {}
    return [
        {
            "row": row,
            "shown": labels.get(row.address) or "a device" if CHANNELS[row.channel].reaches_devices else row.address,
            "is_former": row.address not in labels and row.address.lower() != person.email.lower(),
        }
        for row in rows
    ]


def person_page(request: HttpRequest, person: Person, *, former_address: str = "") -> HttpResponse:
    opened(person)
    cohort, narrowing = cohort_of(person.pk), Narrowing(request.GET)
    groups = Group.objects.filter(memberships__person=person).order_by("-kind", "key")
    pause, filters = cohort.preferences.paused_until, narrowing.filters()
    place = filters | ({"cursor": cursor} if (cursor := request.GET.get("cursor")) else {})
    return page_about(
        request,
        person,
        "person",
        title=name_of(person),
        most=MOST_LISTED,
        former_address=former_address,
        back=page_url(person) + (f"?{urlencode(place)}" if place else ""),
        narrowing=narrowing,
        filters=urlencode(filters),
        **sent_to(person, narrowing),
        groups=list(groups[: MOST_LISTED + 1]),
        pause=pause if pause and pause > clock.now() else None,
        channels=cohort.choices.channels,
        modes=list(modes_in_words(cohort)),
        timing=timing_in_words(person, cohort),
        addresses=_addresses(person),
        suppressions=_suppressions(person),
        records=list(history_of(person)[:LATEST_RECORDS]),
        mutes=list(person.mutes.order_by("-pk")[: MOST_LISTED + 1]),
    )
