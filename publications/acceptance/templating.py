"""Applies the templates of one request's events, and reads their Markdown, in a bounded time."""

from collections import Counter
from dataclasses import replace
from time import thread_time
from typing import Any

from pydantic_core import to_json

from audiences.models import Tenant
from messages_project.core.caching import briefly_cached
from messages_project.core.problems import Invalid, Unavailable
from messages_project.core.web.callers import PublisherCaller
from publications.acceptance.access import Permission
from publications.acceptance.tenant_rules import is_stored, tenants_reached, with_link_schemes
from publications.content.markdown import MARKDOWN
from publications.content.templates.choosing import Filler, Version, live_for, live_versions
from publications.content.templates.filling import NO_TENANT, TenantFacts, latest_actor, wording_of
from publications.events import Event
from publications.models import Publication

# Of the processor, so that a busy machine refuses nothing. After the first, a request begins no other event.
REQUEST_SECONDS, BROADCAST_SECONDS = 3.0, 20.0
QUICK_SECONDS = 0.25
LARGEST_WORDINGS = 64 * 1024 * 1024


class Postponed(Unavailable):
    """So are all that follow it in its request, since they may depend on it."""


def _tenants(tenant_ids: list[int]) -> dict[int, TenantFacts]:
    tenants = Tenant.objects.filter(pk__in=tenant_ids).only("key", "name", "timezone", "link_schemes")
    return {tenant.pk: TenantFacts.of(tenant) for tenant in tenants.order_by("pk")}


@briefly_cached
def _in_force(tenant_id: int, type: str) -> tuple[Version, TenantFacts]:
    tenant = _tenants([tenant_id])[tenant_id]
    return live_for(live_versions(type, [tenant_id]), type, tenant_id, tenant), tenant


def _filler(event: Event) -> Filler:
    """A correction that names no actor keeps the one that readers see."""
    actor = event.data.get("actor")
    return Filler(event, actor or (latest_actor(event.source, event.replaces) if event.replaces else None))


def fill(event: Event, tenant_id: int) -> Event:
    """Raises `Invalid` if the tenant has no template for it, or no version works."""
    return _filler(event).fill(*_in_force(tenant_id, event.type))


def _readers_tenants(caller: PublisherCaller, event: Event, permission: Permission) -> list[int]:
    """A resolution, or a correction of one, is read in the tenants of the broadcasts that it covers."""
    broadcasts = Publication.objects.filter(tenant=None, publisher=caller.id, source=event.source)
    types = event.data.get("resolves")
    if event.replaces:
        types = broadcasts.filter(event_id=event.replaces).values_list("resolves", flat=True).first()
    if not types:
        return tenants_reached(event, permission)
    covered = broadcasts.filter(subject=event.subject, type__in=types, delivery__tenants__isnull=False)
    return list(
        {pk for tenants in covered.values_list("delivery__tenants", flat=True).distinct() for pk in tenants or ()}
    )


def _too_much(what: str) -> Invalid:
    detail = f"For so many tenants, the templates of this type {what}. Broadcast to fewer at a time, or shorten them."
    return Invalid.at("data", "tenants", detail=detail)


def _fill_broadcast(event: Event, tenant_ids: list[int]) -> Event:
    """Its own row gets the content that most tenants share, unless that is one tenant's own or names it."""
    versions, filler = live_versions(event.type, tenant_ids), _filler(event)
    if not (tenants := _tenants(tenant_ids)):
        return filler.fill(live_for(versions, event.type, None, NO_TENANT), NO_TENANT)
    deadline, room = thread_time() + BROADCAST_SECONDS, LARGEST_WORDINGS
    # By `id()`, since tenants that share content get the same object.
    made: dict[int, tuple[Event, dict[str, Any], int]] = {}
    chosen: dict[int, int] = {}
    for tenant_id, tenant in tenants.items():
        filled = filler.fill(live_for(versions, event.type, tenant_id, tenant), tenant)
        chosen[tenant_id] = id(filled)
        if id(filled) not in made:
            made[id(filled)] = (
                filled,
                (wording := wording_of(filled, is_laid_over=event.is_amendment)),
                len(to_json(wording)),
            )
            if (room := room - made[id(filled)][2]) < 0:
                raise _too_much("make too much text")
        if thread_time() > deadline:
            raise _too_much("take too long")

    shared = next((key for key, _ in Counter(chosen.values()).most_common() if filler.is_general(made[key][0])), None)
    differing = {tenant_id: made[key] for tenant_id, key in chosen.items() if key != shared}
    if sum(size for *_, size in differing.values()) > LARGEST_WORDINGS:
        raise _too_much("make too much text")
    wordings = [{"tenant_id": tenant_id, **wording} for tenant_id, (_, wording, _) in differing.items()]
    if shared:
        return replace(made[shared][0], wordings=wordings)
    # Its receipt has one version: that of the installation's template if any tenant uses it.
    general = versions[None].template_id if None in versions else None
    version = min(
        (filled for filled, *_ in made.values()), key=lambda each: each.template_id != general
    ).template_version
    return replace(event, data=event.data | {"title": event.type}, template_version=version, wordings=wordings)


class Templating:
    """One for each request."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def check_time(self) -> None:
        if self._seconds > REQUEST_SECONDS:
            raise Postponed("Earlier events' templates or Markdown took all the batch's time. Send it again.")

    def content_if_new(self, caller: PublisherCaller, event: Event, permission: Permission) -> Event | None:
        """None if its identity is found to be taken, so that a replay never depends on a template.

        While the work is quick, an event that passes is not looked up: storing it finds that out.
        """
        if "title" in event.data and event.data.get("format") != MARKDOWN:
            return event
        tenant_id = permission.tenant_id
        if (tenant_id is None or self._seconds > QUICK_SECONDS) and is_stored(event):
            return None
        began = thread_time()
        try:
            if "title" in event.data:
                return with_link_schemes(event, lambda: tenants_reached(event, permission))
            if tenant_id:
                return fill(event, tenant_id)
            return _fill_broadcast(event, _readers_tenants(caller, event, permission))
        except Invalid:
            if is_stored(event):
                return None
            raise
        finally:
            self._seconds += thread_time() - began
