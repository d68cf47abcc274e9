"""Which template a tenant uses for a type, and which of its versions works on an event."""

from collections.abc import Collection, Hashable, Iterator
from time import thread_time
from typing import Any, NamedTuple

from django.db.models import F, Q

from messages_project.core.caching import briefly_cached
from messages_project.core.problems import Invalid
from publications.content.templates.engine import Mistake, Values, compiled
from publications.content.templates.filling import TenantFacts, with_content
from publications.events import Event
from publications.models import TemplateVersion

EARLIER_VERSIONS = 10
# Once failures have taken this much of the processor, no earlier version is begun. So a refusal takes under a second.
SECONDS_TO_FAIL = 0.7


class Version(NamedTuple):
    template_id: int
    number: int
    definition: str
    is_own: bool


def _versions(*conditions: Q) -> list[tuple[int | None, Version]]:
    found = TemplateVersion.objects.filter(*conditions).order_by("-number")
    rows = found.values_list("template__tenant", "template", "number", "definition")
    return [(tenant, Version(pk, number, text, tenant is not None)) for tenant, pk, number, text in rows]


def live_versions(type: str, tenant_ids: Collection[int]) -> dict[int | None, Version]:
    """By tenant, and the installation's under None."""
    whose = Q(template__tenant__in=tenant_ids) | Q(template__tenant=None)
    return dict(_versions(whose, Q(template__type=type, number=F("template__live"))))


@briefly_cached
def _earlier(template_id: int, number: int) -> list[Version]:
    before = Q(template=template_id, number__lt=number, number__gte=number - EARLIER_VERSIONS)
    return [version for _, version in _versions(before)]


def _newest_first(live: Version) -> Iterator[Version]:
    yield live
    yield from _earlier(live.template_id, live.number)


def live_for(versions: dict[int | None, Version], type: str, tenant_id: int | None, tenant: TenantFacts) -> Version:
    if live := versions.get(tenant_id) or versions.get(None):
        return live
    where = f", in the tenant {tenant.key} or in the installation" if tenant_id else " in the installation"
    detail = f"This is required, since the type {type} has no template{where}. Give a title, or add a template."
    raise Invalid.at("data", "title", detail=detail)


class Filler:
    """Fills one event, for any number of tenants. Those that a version cannot tell apart share its result."""

    def __init__(self, event: Event, actor: dict[str, Any] | None) -> None:
        self._event, self._actor = event, actor
        self._results: dict[Hashable, Event | Mistake] = {}
        self._general: set[int] = set()

    def is_general(self, filled: Event) -> bool:
        """Whether a result of `fill` holds nothing of one tenant's: neither its own template's words, nor its name."""
        return id(filled) in self._general

    def fill(self, live: Version, tenant: TenantFacts) -> Event:
        """With the newest version that works. Raises `Invalid` if none does."""
        mistakes: list[Mistake] = []
        seconds = 0.0
        for version in _newest_first(live):
            compiled(version.definition)  # A process does that once, so it must not count against one event.
            began = thread_time()
            if isinstance(result := self._result(version, tenant, live, mistakes), Event):
                return result
            mistakes.append(result)
            if (seconds := seconds + thread_time() - began) > SECONDS_TO_FAIL:
                break
        whose = f"the template of the tenant {tenant.key}" if live.is_own else "the installation's template"
        others = f" The {len(mistakes) - 1} before it failed too." if mistakes[1:] else ""
        detail = f"Version {live.number} of {whose} for {self._event.type} fails in {mistakes[0]}{others}"
        raise Invalid.at("data", "attributes", detail=detail)

    def _result(self, version: Version, tenant: TenantFacts, live: Version, mistakes: list[Mistake]) -> Event | Mistake:
        template, event = compiled(version.definition), self._event
        fallback = {"version": live.number, "mistake": str(mistakes[0])} if mistakes else None
        seen = tenant if template.names_tenant else (template.reads_tenant and tenant.timezone, tenant.link_schemes)
        if (key := (version.template_id, version.number, seen, fallback and fallback["mistake"])) not in self._results:
            values = Values(event.data.get("attributes", {}), self._actor, event.subject, tenant.variables)
            used = {"template_id": version.template_id, "template_version": version.number}
            try:
                self._results[key] = with_content(
                    event, template.fill(values), tenant.link_schemes, **used, template_fallback=fallback
                )
            except Mistake as mistake:
                self._results[key] = mistake.with_traceback(None)
            if not (version.is_own or template.names_tenant):
                self._general.add(id(self._results[key]))
        return self._results[key]
