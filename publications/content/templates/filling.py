"""Gives an event the content of one version of a template, for one tenant."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from django.db.models import Q

from audiences.models import Tenant
from messages_project.core.problems import Invalid, Location
from publications.content import COLUMNS
from publications.content.measuring import check_markdown
from publications.content.templates.engine import SAMPLE_TENANT, Filled, Mistake, Values
from publications.content.translations import translation_rows
from publications.content.wordings import WORDED
from publications.events import Event, app_schemes
from publications.models import Publication

# What a template sees of an actor who has been erased.
ERASED_ACTOR = {"id": "erased", "name": "[erased]"}


class TenantFacts(NamedTuple):
    """All that a tenant adds to a template's result."""

    key: str
    name: str
    timezone: str
    link_schemes: frozenset[str]

    @classmethod
    def of(cls, tenant: Tenant) -> "TenantFacts":
        return cls(tenant.key, tenant.name or tenant.key, tenant.timezone, frozenset(tenant.link_schemes))

    @property
    def variables(self) -> dict[str, str]:
        return {"key": self.key, "name": self.name, "timezone": self.timezone}


# For a broadcast that reaches none.
NO_TENANT = TenantFacts(**SAMPLE_TENANT, link_schemes=frozenset())


def _mistake_at(filled: Filled, location: Location, detail: str) -> Mistake:
    language, *field = location[2:] if location[1] == "translations" else (filled.data["language"], *location[1:])
    return Mistake(str(language), ".".join(map(str, field)), None, detail)


def check_links(filled: Filled, allowed: Collection[str]) -> None:
    """Like any mistake, it does not quote the link, which may hold a secret."""
    for location, scheme in app_schemes(filled.data).items():
        if scheme not in allowed:
            detail = "This makes a link that is not http or https, nor in one of the tenant's `link_schemes`."
            raise _mistake_at(filled, location, detail)


def with_content(event: Event, filled: Filled, allowed_schemes: Collection[str], **members: Any) -> Event:
    """Raises a `Mistake` for what would be refused in an event that brought this content itself."""
    check_links(filled, allowed_schemes)
    event = replace(event, data=event.data | filled.data, is_personal=filled.is_personal, **members)
    try:
        schemes = check_markdown(event).intersection(allowed_schemes)
    except Invalid as invalid:
        raise _mistake_at(filled, invalid.faults[0].location, invalid.faults[0].detail) from None
    return replace(event, link_schemes=sorted(schemes)) if schemes else event


def wording_of(event: Event, *, is_laid_over: bool) -> dict[str, Any]:
    """A `Wording`'s members. An amendment's is laid over it, and has no rows to search: one text has all its words."""
    columns = {name: value for name in WORDED if (value := COLUMNS[name].of_event(event)) is not None}
    translations = translation_rows(event)
    if is_laid_over:
        columns["search_text"] = "\n".join(
            [str(columns["search_text"]), *(row.pop("search_text") for row in translations)]
        )
    main = [{"language": event.language}] if translations else []
    return {"columns": columns, "translations": translations + main}


def latest_actor(source: str, original_id: str, up_to: int | None = None) -> dict[str, Any] | None:
    """Whom readers see as the actor of an original and its corrections. With `up_to`, as of that one of them."""
    family = Publication.objects.filter(Q(event_id=original_id) | Q(replaces=original_id), source=source)
    naming = family.filter(actor__isnull=False).order_by("-pk")
    for actor in (naming.filter(pk__lte=up_to) if up_to else naming).values_list("actor", flat=True)[:1]:
        return actor if actor and "id" in actor else ERASED_ACTOR
    return None


def stored_values(publication: Publication, tenant: TenantFacts) -> Values:
    origin = publication.origin
    actor = latest_actor(origin.source, origin.replaces or origin.event_id, origin.pk)
    return Values(publication.attributes, actor, publication.subject, tenant.variables)
