"""What the console calls an event, and how a list marks one that corrects or resolves another."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, Prefetch, QuerySet, Subquery
from django.utils.html import format_html

from messages_project.core.admin.display import Column, badge, link, page_url, shortened
from publications.models import Publication

TITLE_COLUMNS = ("title", "personal", "sensitive_on", "type")


def title_of(publication: Publication) -> str:
    """Its category tells apart those whose words are sensitive or have been removed."""
    title = publication.title_for_operators
    return title if title and not publication.is_sensitive else f"{publication.type} {title}".strip()


def with_originals(publications: QuerySet[Publication]) -> QuerySet[Publication]:
    """Relies on an_identity_means_one_content."""
    original = Publication.objects.filter(event_id=OuterRef("replaces"), source=OuterRef("source"))
    return publications.annotate(original_id=Subquery(original.values("pk")))


# A list fetches what its rows point at afterwards, since joins can lead the planner away from its index.
WITH_TITLES = Prefetch(
    "publication",
    with_originals(Publication.objects.only(*TITLE_COLUMNS, "source", "event_id", "replaces", "resolves")),
)


def _amends(publication: Any) -> str:
    if publication.replaces:
        original = page_url(Publication(pk=publication.original_id))
        kind, target = "correction", link(original, f"of {shortened(publication.replaces, 40)}")
    elif publication.resolves:
        kind, target = "resolution", link(f"{page_url(publication)}#resolved", "what it resolved")
    else:
        return ""
    return format_html('<div class="quiet">{} {}</div>', badge(kind), target)


def event_column(publication_of: Callable[[Any], Publication | None]) -> Column:
    """The publications must have been read `with_originals`."""

    def event(row: Any) -> str:
        if (publication := publication_of(row)) is None:
            return "A summary of several"
        return format_html("{}{}", link(page_url(publication), title_of(publication)), _amends(publication))

    return admin.display(description="event")(event)
