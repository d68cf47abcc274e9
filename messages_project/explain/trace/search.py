"""Finds the publications that concern some people.

What reached them is found by index, however old. An index of whom each audience names would slow acceptance, so for
the rest the search reads the tenant's latest publications, and says how far back that went.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from audiences.directory.settings import DirectorySettings
from audiences.models import Person, Tenant
from audiences.routing.channels import INBOX
from digests.models import Entry
from inbox.models import Item
from messages_project.core.database.sql import fetch
from messages_project.core.web import cursors
from messages_project.explain.trace.absence import Mention
from messages_project.explain.trace.schemas import TraceFilter
from publications.models import Batch, Delivery, Publication, Skipped

# How many are read: as a rule, and when the caller says since when.
LATEST, LATEST_SINCE = 500, 20_000
CURSOR_SCOPE = "trace"

# The last column says whether it names these people or everyone, has one of them as its actor or a watcher,
# or has had rows pruned and had them in its audience.
_AUDIENCES = """
    SELECT p.id, pruned_at IS NOT NULL, (SELECT accepted_at FROM publications_receipt WHERE publication_id = p.id),
           ARRAY(SELECT jsonb_array_elements_text(audience -> 'groups')),
           ARRAY(SELECT jsonb_array_elements_text(audience -> 'roles')),
           coalesce(audience -> 'everyone' = 'true', false) OR EXISTS (
               SELECT FROM unnest(ARRAY['people', 'except']) list, jsonb_array_elements_text(audience -> list) name
               WHERE lower(name) IN (SELECT lower(unnest(%(names)s::text[])))
           ) OR coalesce(actor ->> 'id' = ANY(%(names)s::text[]), false) OR audience ? 'watchers' AND EXISTS (
               SELECT FROM publications_watcher watcher
               WHERE watcher.subject = p.subject COLLATE "C" AND person_id = ANY(%(people)s::bigint[])
           ) OR CASE WHEN EXISTS (SELECT FROM publications_prunedtotal WHERE delivery_id = p.id OFFSET 0) THEN EXISTS (
               SELECT FROM publications_batch WHERE delivery_id = p.id AND people && %(people)s::bigint[] OFFSET 0
           ) ELSE false END
    FROM publications_publication p WHERE id = ANY(%(ids)s::bigint[])
"""


class SearchExtent(NamedTuple):
    """How much a search read."""

    publications: int
    pruned: int  # Those whose audience is no longer known.
    back_to: datetime | None
    is_complete: bool


def publications_for(tenant: Tenant) -> QuerySet[Publication]:
    """Its own, and the broadcasts that have yet to make their copy for it."""
    has_copy = Exists(Publication.objects.filter(parent=OuterRef("pk"), tenant=tenant))
    return Publication.objects.filter(
        Q(tenant=tenant) | Q(~has_copy, tenant=None, delivery__tenants__contains=[tenant.pk])
    )


def _reached(people: Sequence[Person], query: TraceFilter) -> list[int]:
    """Enough for the query's page. Where it has a filter, that may be all of them."""
    ids = [person.pk for person in people]
    before = cursors.decode(CURSOR_SCOPE, query.cursor) if query.cursor else 2**63 - 1
    sources: list[tuple[QuerySet[Any], str]] = [
        (Item.objects.filter(person__in=ids), "publication"),
        (Entry.objects.filter(digest__person__in=ids), "publication"),
        (Skipped.objects.filter(channel=INBOX.name, people__overlap=ids), "delivery"),  # skipped_in_inbox
        (Batch.objects.filter(processed_at=None, people__overlap=ids), "delivery"),
    ]
    # As an expression, so that the planner cannot choose to walk an index of everyone's rows in this order.
    first, *others = (
        rows.annotate(key=F(name) + 0).filter(key__lt=before).values_list("key") for rows, name in sources
    )
    newest = first.union(*others).order_by("-key")
    return [key for (key,) in (newest if query.type or query.source or query.since else newest[: query.limit + 1])]


def _latest(tenant: Tenant, since: datetime | None) -> tuple[list[int], bool]:
    """Their ids, and whether there are no more. Relies on publication_in_order."""
    most = LATEST_SINCE if since else LATEST
    newest = Publication.objects.order_by("-pk").values_list("pk", flat=True)
    own = list(newest.filter(tenant=tenant)[: most + 1])
    return own[:most], len(own) <= most


def _waiting(tenant: Tenant, before: int | None) -> list[int]:
    """What is scheduled may have been accepted long ago, and a broadcast is not the tenant's until it is copied."""
    broadcasts = Publication.objects.filter(tenant=None).order_by("-pk").values_list("pk", flat=True)[:LATEST]
    found = list(publications_for(tenant).filter(pk__in=list(broadcasts)).values_list("pk", flat=True))
    if before:
        scheduled = Delivery.objects.filter(step=Delivery.NextStep.DISCOVER, tenant=tenant, pk__lt=before)
        found += scheduled.order_by("due_at").values_list("pk", flat=True)[:LATEST]  # Relies on delivery_due.
    return found


def search(
    tenant: Tenant, people: Sequence[Person], directory: DirectorySettings, query: TraceFilter
) -> tuple[set[int], SearchExtent]:
    """Takes people whose memberships were prefetched."""
    latest, is_all = _latest(tenant, since := query.since)
    names = [name for person in people for name in (person.external_id, person.email) if name]
    ids = latest + _waiting(tenant, None if is_all else latest[-1])
    found, pruned, accepted = [], 0, {}
    for pk, is_pruned, accepted_at, groups, roles, concerns_them in fetch(
        _AUDIENCES, ids=ids, names=names, people=[person.pk for person in people]
    ):
        accepted[pk] = accepted_at
        if since and accepted_at < since:
            continue
        if concerns_them or any(Mention.of({"groups": groups, "roles": roles}, each, directory) for each in people):
            found.append(pk)
        elif is_pruned:
            pruned += 1

    back_to = min(accepted.values(), default=None) if is_all else accepted[latest[-1]]
    if since and (back_to is None or back_to < since):
        back_to, is_all = since, True
    read = sum(not since or at >= since for at in accepted.values())
    return {*found, *_reached(people, query)}, SearchExtent(read, pruned, back_to, is_all)
