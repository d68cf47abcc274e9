"""Publications, receipts and deliveries. The three share one key, and one page."""

import json
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse

from messages_project.core import clock
from messages_project.core.admin.base import M, TenantFilter
from messages_project.core.admin.confirming import actor_of, answer_to, ask, counted, done, named
from messages_project.core.admin.display import (
    badge_column,
    cause_column,
    page_url,
    quoted,
    shortened,
    text_column,
    time_column,
    two_lines,
)
from messages_project.core.admin.large import MOST_COUNTED, RecordAdmin
from messages_project.core.admin.paging import Through
from messages_project.core.admin.scope import scope_of
from messages_project.core.search import has_words
from publications.admin.titles import WITH_TITLES, event_column, title_of, with_originals
from publications.content import content_of
from publications.content.sensitive import conceal
from publications.content.templates.versions import template_use
from publications.content.translations import text_in
from publications.content.wordings import as_worded_for, fetch_wordings
from publications.delivery import retraction
from publications.models import Delivery, Publication, Receipt, Translation
from publications.receipts import deliveries_of, outcomes_of, read_receipt

MOST_LISTED = 50

PERSON_OR_EVENT = "A person’s id or address, or an event’s id."
PUBLICATION_COLUMN = event_column(attrgetter("publication"))


def publications_called(event_id: str) -> list[int]:
    """A broadcast's id also names its children."""
    named = list(Publication.objects.filter(event_id=event_id).values_list("pk", flat=True))
    return [*named, *Publication.objects.filter(parent__in=named).values_list("pk", flat=True)]


@admin.action(description="Retract", permissions=["operate"])
def retract(model_admin: Any, request: HttpRequest, publications: QuerySet[Publication]) -> HttpResponse:
    standing = publications.filter(delivery__withdrawn_at=None)
    if (answer := answer_to(request)) is None:
        title = f"Retract {named(model_admin, standing, otherwise=publications)}?"
        return ask(model_admin, request, title, publications, standing)
    ids = list(standing.filter(pk__lte=answer["newest"]).values_list("pk", flat=True))
    for pk in ids:
        retraction.retract(pk, now=clock.now(), by=actor_of(request))
    page = page_url(Publication(pk=ids[0])) if len(ids) == 1 else None
    return done(request, f"Retracted {counted(len(ids), 'event', 'events')}.", page)


def _amendments_of(publication: Publication) -> dict[str, Any]:
    """An operator of one tenant sees what a broadcast's amendments say, but may not open their pages."""
    original = publication.origin.original()
    corrections = original.corrections().select_related("delivery").defer(*Publication.BULKY).order_by("-pk")
    resolved = (
        Publication.objects.filter(amended__resolution=original.pk)
        .only("title", "personal", "sensitive_on")
        .order_by("-pk")
    )
    listed = list(corrections[:MOST_LISTED])
    fetch_wordings((each, publication.tenant_id) for each in listed)
    return {
        "original": original,
        "corrections": [as_worded_for(each, publication.tenant_id) for each in listed],
        "amended": original.amendments,
        "resolved": content_of(publication)["resolved"],
        "resolved_by_it": resolved[:MOST_LISTED] if original.resolves else (),
    }


def _translations_of(publication: Publication) -> QuerySet[Translation]:
    tags = publication.translated_into or []
    rows = Translation.objects.filter(publication=publication.translations_owner, language__in=tags)
    return rows.defer("search_text").order_by("language")


class _ByPublication(RecordAdmin[M]):
    record_template = "admin/console/publication.html"
    search_fields = ["pk"]
    list_display_links = None
    search_help_text = (
        f"An event’s id. Among the newest {MOST_COUNTED:,}, also a source, a type, a subject or words of the text."
    )

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        newest = scope_of(request).confine(Publication.objects.order_by("-pk")).values("pk")[:MOST_COUNTED]
        says_it = Q(Q(subject=term) | has_words("search_text", term), sensitive_on__isnull=True)
        mentions = Q(source=term) | Q(type=term) | says_it
        recent = Publication.objects.filter(mentions, pk__in=newest).values_list("pk", flat=True)
        return [Q(pk__in=[*publications_called(term), *recent])]

    def record_context(self, request: HttpRequest, row: M) -> dict[str, Any]:
        publication = Publication.objects.defer("canonical", "search_text").get(pk=row.pk)
        use, has_fallen_back = template_use(publication), publication.template_fallback is not None
        conceal(publication)
        text = text_in(publication, publication)
        has_people = not (publication.replaces or publication.resolves)
        return {
            "title": title_of(publication) if publication.is_sensitive else text["title"] or publication.type,
            "text": text,
            "publication": publication,
            **_amendments_of(publication),
            "template_use": use,
            "has_fallen_back": has_fallen_back,
            "receipt": read_receipt(publication.pk),
            "outcomes": outcomes_of(deliveries_of(publication)).model_dump() if has_people else None,
            "translations": [text_in(publication, each) for each in _translations_of(publication)],
            "audience": json.dumps(publication.audience, ensure_ascii=False),
            "attributes": publication.attributes and json.dumps(publication.attributes, ensure_ascii=False, indent=2),
        }


@admin.register(Publication)
class PublicationAdmin(_ByPublication[Publication]):
    singular, plural = "event", "events"
    tenant_path = "tenant"
    list_display = [
        event_column(lambda publication: publication),
        badge_column("delivery.state", "delivery"),
        text_column("tenant", "tenant"),
        text_column("type", "type", 40),
        "identity",
        time_column("receipt.accepted_at", "accepted"),
    ]
    prefetched = ["tenant", "delivery", "receipt", "parent"]
    list_filter = [TenantFilter]
    link_lookups = ("parent",)
    actions = [retract]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Publication]:
        return with_originals(super().get_queryset(request).defer(*Publication.BULKY, "body", "attributes_json"))

    def name_of(self, row: Publication) -> str:
        return (
            f"the {'correction' if row.replaces else 'resolution' if row.resolves else 'event'} {quoted(title_of(row))}"
        )

    @admin.display(description="id and source")
    def identity(self, publication: Publication) -> str:
        return two_lines(shortened(publication.origin.event_id, 40), shortened(publication.origin.source, 40))


@admin.register(Receipt)
class ReceiptAdmin(_ByPublication[Receipt]):
    tenant_path = "publication__tenant"
    newest_through = [Through("publication")]
    list_display = [
        PUBLICATION_COLUMN,
        "receipt_id",
        "publisher",
        text_column("hash_for_operators", "content hash", 24),
        time_column("accepted_at", "accepted"),
    ]
    prefetched = [WITH_TITLES]
    list_filter = [TenantFilter]


@admin.register(Delivery)
class DeliveryAdmin(_ByPublication[Delivery]):
    newest_through = [Through("publication")]
    tenant_path = "tenant"
    list_display = [
        PUBLICATION_COLUMN,
        badge_column("state", "state"),
        text_column("reason", "reason"),
        text_column("tenant", "tenant"),
        "reached",
        text_column("step", "next step"),
        cause_column("error", "error"),
    ]
    prefetched = ["tenant", WITH_TITLES]
    list_filter = [TenantFilter, "state", "reason"]

    def name_of(self, row: Delivery) -> str:
        return f"the delivery of {quoted(title_of(row.publication))}"

    def reached(self, delivery: Delivery) -> str:
        return f"{delivery.processed:,} of {delivery.audience:,}"
