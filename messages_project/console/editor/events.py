"""The real events that a template is previewed with and tried on."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from audiences.models import Tenant
from messages_project.console.editor.drafts import LABELS
from messages_project.console.editor.languages import english_name
from messages_project.console.editor.places import Place
from messages_project.console.editor.previews import mistakes_with
from messages_project.console.editor.stand_ins import StandIns
from messages_project.core.database.sql import fetch
from publications.content.templates.definitions import Definition
from publications.content.templates.engine import Mistake, Template, Values, compiled
from publications.content.templates.versions import Fallback, recent_fallbacks, values_of
from publications.models import Delivery, Publication

MOST_TRIED = 20
# No index finds events that brought their own title by type, so they are sought among this many of the newest.
MOST_SEARCHED = 10_000

# Relies on publication_templated and publication_in_order. Only the tenants with the newest events are read beyond
# their first. With `= tenant`, the planner would walk the primary key through every other tenant's rows.
_TEMPLATED = """
    SELECT id, parent_id FROM publications_publication
    WHERE type = %(type)s AND tenant_id BETWEEN tenant AND tenant
        AND template_version IS NOT NULL AND sensitive_on IS NULL AND pruned_at IS NULL
    ORDER BY tenant_id DESC, id DESC
"""
_CANDIDATES = f"""
    SELECT max(id) FROM (
        SELECT found.* FROM (
            SELECT tenant FROM unnest(%(tenants)s::bigint[]) tenant, LATERAL ({_TEMPLATED} LIMIT 1) newest
            ORDER BY id DESC LIMIT %(most)s
        ) active, LATERAL ({_TEMPLATED} LIMIT %(most)s) found
        UNION ALL
        SELECT id, parent_id FROM (
            SELECT newest.* FROM unnest(%(tenants)s::bigint[]) tenant, LATERAL (
                SELECT id, parent_id, type FROM publications_publication WHERE tenant_id BETWEEN tenant AND tenant
                ORDER BY tenant_id DESC, id DESC LIMIT %(share)s
            ) newest
        ) searched WHERE type = %(type)s
    ) candidate
    GROUP BY coalesce(parent_id, id) ORDER BY 1 DESC LIMIT %(most)s
"""


def marking_sensitive(type: str) -> QuerySet[Tenant]:
    return Tenant.objects.filter(categories__contains={type: {"sensitive": True}})


def usable_events(place: Place) -> QuerySet[Publication]:
    """The one way by which the editor reaches an event's values."""
    sensitive = marking_sensitive(place.type)
    events = Publication.objects.filter(type=place.type, tenant__in=place.tenants().exclude(pk__in=sensitive))
    events = events.filter(sensitive_on__isnull=True, pruned_at=None, replaces=None, resolves=None)
    if sensitive.exists():  # One tenant's mark conceals a broadcast in all.
        events = events.filter(parent=None)
    retracted = Q(delivery__state=Delivery.State.RETRACTED) | Q(parent__delivery__state=Delivery.State.RETRACTED)
    return events.exclude(retracted).select_related("tenant").defer(*Publication.BULKY)


def values_shown(place: Place, event: Publication) -> Values | None:
    """Someone who may not look people up gets only their shape."""
    values = values_of(event)
    if not (values and event.tenant and place.hides_people_in(event.tenant_id)):
        return values
    stand_ins = StandIns(place.spelled_out, event.tenant.link_schemes)
    return values._replace(**stand_ins.of({name: getattr(values, name) for name in ("attributes", "actor", "subject")}))


def name_shown(place: Place, event: Publication) -> str:
    """A publisher's id, such as `welcome-ada`, can name a person too."""
    return f"Event {event.pk}" if place.hides_people_in(event.tenant_id) else event.origin.event_id


def recent_events(place: Place) -> list[Publication]:
    """Newest first. A broadcast counts once."""
    tenants = list(place.tenants().values_list("pk", flat=True))
    share = max(MOST_SEARCHED // max(len(tenants), 1), 1)
    rows = fetch(_CANDIDATES, type=place.type, tenants=tenants, share=share, most=5 * MOST_TRIED)
    return list(usable_events(place).filter(pk__in=[pk for (pk,) in rows]).order_by("-pk")[:MOST_TRIED])


class Failure(NamedTuple):
    language: str
    field: str
    line: int | None
    detail: str

    @property
    def where(self) -> str:
        return (
            f"{english_name(self.language)}, {LABELS[self.field].lower()}{f', line {self.line}' if self.line else ''}"
        )


class Trial(NamedTuple):
    tried: int
    failures: list[tuple[Failure, dict[int, str]]]  # Each with the events that fail so, and their names.
    have_titles: bool  # They brought their own, so no template was used.
    has_stand_ins: bool

    @property
    def failed(self) -> int:
        return sum(len(events) for _, events in self.failures)


def _not_invented(mistakes: list[Mistake], place: Place, event: Publication, shown: Values) -> list[Mistake]:
    """Without those that the live version makes only with stand-ins. A draft must never run on the real values."""
    if not (mistakes and place.in_force and event.tenant and (real := values_of(event))):
        return mistakes
    live, schemes = compiled(place.in_force.definition), event.tenant.link_schemes
    with_shown, with_real = (
        {(each.language, each.field, each.detail) for each in mistakes_with(live, values, schemes)}
        for values in (shown, real)
    )
    invented = with_shown - with_real
    return [each for each in mistakes if (each.language, each.field, each.detail) not in invented]


def try_on(definition: Definition, place: Place) -> Trial:
    """An event with its own title cannot fail. Such events are tried only while no other has come, as a rehearsal."""
    template, tried, failures = Template(definition), 0, defaultdict[Failure, dict[int, str]](dict)
    events, has_stand_ins = recent_events(place), False
    templated = [event for event in events if event.template_version]
    for event in templated or events:
        # As they are shown, or which events fail would tell what a stand-in hides.
        if event.tenant and (values := values_shown(place, event)):
            tried += 1
            mistakes = mistakes_with(template, values, event.tenant.link_schemes)
            if place.hides_people_in(event.tenant_id):
                mistakes, has_stand_ins = _not_invented(mistakes, place, event, values), True
            for mistake in mistakes[:1]:
                failures[Failure(*mistake.args)][event.pk] = name_shown(place, event)
    return Trial(tried, list(failures.items()), bool(tried and not templated), has_stand_ins)


def in_words(mistake: str) -> str:
    """A stored mistake, with its language and field named as the editor names them."""
    found = re.fullmatch(r"([\w-]+), ([\w.]+)(?:, line (\d+))?: (.*)", mistake, re.DOTALL)
    if not found or found[2] not in LABELS:
        return mistake
    return f"{Failure(found[1], found[2], int(found[3] or 0), found[4]).where}: {found[4]}"


def told_fallbacks(place: Place) -> list[dict[str, Any]]:
    """Of an event that the editor may not show, not even the id is told."""
    fallbacks = fallbacks_in(place)
    pks = [each.publication.pk for each in fallbacks]
    shown = usable_events(place).filter(Q(pk__in=pks) | Q(parent__in=pks)).annotate(whole=Coalesce("parent", "pk"))
    usable = {event.whole: event for event in shown.order_by("whole").distinct("whole")} if pks else {}
    return [
        each._asdict()
        | {"mistake": in_words(each.mistake)}
        | ({"event": event.pk, "name": name_shown(place, event)} if (event := usable.get(each.publication.pk)) else {})
        for each in fallbacks
    ]


def fallbacks_in(place: Place) -> list[Fallback]:
    """Those of the live version, in the operator's tenants."""
    tenant_ids = None if place.scope.all_tenants else place.scope.tenant_ids
    return recent_fallbacks(place.template, tenant_ids=tenant_ids) if place.template and place.template.live else []
