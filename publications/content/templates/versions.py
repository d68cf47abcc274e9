"""Saving and removing templates, and what their editor needs to know of real events."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery

from audiences.models import Tenant
from messages_project.core.audit_log.recording import record
from messages_project.core.caching import forget_configuration
from messages_project.core.problems import Fault, IdentityConflict, Invalid
from publications.content.templates.definitions import Definition
from publications.content.templates.engine import Mistake, Values, compiled, sample_values
from publications.content.templates.filling import TenantFacts, check_links, stored_values
from publications.models import MessageTemplate, Publication, TemplateVersion, Wording


class EditConflict(IdentityConflict):
    """Someone else has saved or removed the template since this edit began."""

    def __init__(self, live: int) -> None:
        change = f"saved version {live} of" if live else "removed"
        super().__init__(f"Someone else has {change} this template meanwhile. Look at that first.")
        self.live = live


class Fallback(NamedTuple):
    """An event on which the live version failed."""

    publication: Publication
    failed: int
    used: int
    mistake: str  # It quotes no value, so operators may see it even if the event is sensitive.


class TemplateUse(NamedTuple):
    template: MessageTemplate | None  # None once the content is pruned, and for a broadcast that has no one text.
    version: int
    explanation: str


def as_json(definition: Definition) -> str:
    return definition.model_dump_json(exclude_defaults=True)


def _fault(mistake: Mistake) -> Fault:
    field = (int(part) if part.isdigit() else part for part in mistake.field.split("."))
    line = f"Line {mistake.line} of this text: " if mistake.line else ""
    return Fault(("languages", mistake.language, *field), f"{line}{mistake.detail}", mistake.line)


def check_sample(tenant: Tenant | None, definition: Definition) -> None:
    """Each fault's location is within the definition."""
    facts = TenantFacts.of(tenant) if tenant else None
    template, values = compiled(as_json(definition)), sample_values(definition, facts.variables if facts else None)
    if mistakes := template.mistakes(values):
        raise Invalid(map(_fault, mistakes))
    try:
        if facts:  # Which schemes the installation's template may use depends on each event's tenant.
            check_links(template.fill(values), facts.link_schemes)
    except Mistake as mistake:
        raise Invalid([_fault(mistake)]) from None


def lock_template(tenant: Tenant | None, type: str, based_on: int | None = None) -> MessageTemplate:
    """Joins the caller's transaction."""
    MessageTemplate.objects.bulk_create([MessageTemplate(tenant=tenant, type=type)], ignore_conflicts=True)
    template = MessageTemplate.objects.select_for_update(no_key=True).get(tenant=tenant, type=type)
    if based_on not in (None, template.live):
        raise EditConflict(template.live)
    return template


def _put_in_force(template: MessageTemplate, number: int) -> None:
    before, template.live = template.live or None, number
    if before or number:
        versions = {"version": {"before": before, "after": number or None}}
        record("template.saved" if number else "template.removed", template, versions)
    template.save(update_fields=["live"])
    transaction.on_commit(forget_configuration)


def save_version(
    tenant: Tenant | None, type: str, definition: Definition, *, by: str, now: datetime, based_on: int | None
) -> TemplateVersion:
    """Joins the caller's transaction, or owns one.

    `based_on` is the number that was live when the edit began, or 0 if none was. None overwrites whatever is live.
    """
    check_sample(tenant, definition)
    with transaction.atomic():
        template = lock_template(tenant, type, based_on)
        number = 1 + (template.versions.order_by("-number").values_list("number", flat=True).first() or 0)
        _put_in_force(template, number)
        return template.versions.create(number=number, definition=as_json(definition), saved_by=by, saved_at=now)


@transaction.atomic
def remove_template(tenant: Tenant | None, type: str, *, based_on: int | None) -> None:
    """Joins the caller's transaction, or owns one. Its versions stay, and a later save goes on from their numbers."""
    _put_in_force(lock_template(tenant, type, based_on), 0)


def values_of(publication: Publication) -> Values | None:
    """What a template would see of it. None if it is pruned or sensitive, or a broadcast: take one of its children."""
    if publication.pruned_at or publication.is_sensitive or publication.tenant is None:
        return None
    return stored_values(publication, TenantFacts.of(publication.tenant))


def template_use(publication: Publication) -> TemplateUse | None:
    """For operators: which version gave its content."""
    if not (version := publication.template_version):
        return None
    template = MessageTemplate.objects.filter(pk=publication.template_id).first() if publication.template_id else None
    if template is None and not publication.pruned_at:
        return TemplateUse(None, version, "A template gave each tenant its own content.")
    whose = "a" if template is None else "the tenant's own" if template.tenant_id else "the installation's"
    said = f"Version {version} of {whose} template gave the content."
    if fallback := publication.template_fallback:
        said += f" Version {fallback['version']} was live, but failed in {fallback['mistake']}"
    return TemplateUse(template, version, said)


def _fallback(publication: Publication, columns: dict[str, Any]) -> Fallback:
    stored = columns["template_fallback"]
    return Fallback(publication, stored["version"], columns["template_version"], stored["mistake"])


def _fallen_back(tenant_ids: Collection[int] | None) -> tuple[QuerySet[Publication], QuerySet[Wording]]:
    """Newest first. Relies on publication_fallbacks and wording_fallbacks."""
    within = Q() if tenant_ids is None else Q(tenant__in=tenant_ids)
    own = Publication.objects.filter(within, template_fallback__isnull=False, parent=None).order_by("-pk")
    worded = Wording.objects.filter(within, columns__has_key="template_fallback").order_by("-publication_id")
    return own.defer(*Publication.BULKY), worded.select_related("publication").defer("translations")


def recent_fallbacks(
    template: MessageTemplate, limit: int = 20, *, tenant_ids: Collection[int] | None = None
) -> list[Fallback]:
    """The last events on which its live version failed, newest first. Without `tenant_ids`, those of any tenant."""
    own, worded = _fallen_back(tenant_ids)
    worded = worded.filter(columns__template_id=template.pk).distinct("publication_id")
    found = {each.publication.pk: _fallback(each.publication, each.columns) for each in worded[:limit]}
    found |= {each.pk: _fallback(each, vars(each)) for each in own.filter(template_id=template.pk)[:limit]}
    return [found[pk] for pk in sorted(found, reverse=True) if found[pk].failed == template.live][:limit]


def failing_templates(tenant_ids: Collection[int] | None, *, since: datetime) -> dict[MessageTemplate, Fallback]:
    """Those whose live version has failed lately, each with the last event that it failed on."""
    own, worded = _fallen_back(tenant_ids)
    last_of_each = MessageTemplate.objects.values_list(
        Subquery(own.filter(template_id=OuterRef("pk")).values("pk")[:1])
    )
    found = [(each, vars(each)) for each in own.filter(pk__in=[pk for (pk,) in last_of_each if pk])]
    worded = worded.filter(publication__effective_at__gte=since).order_by("columns__template_id", "-publication_id")
    found += [(each.publication, each.columns) for each in worded.distinct("columns__template_id")]
    last = {columns["template_id"]: _fallback(each, columns) for each, columns in sorted(found, key=lambda f: f[0].pk)}
    return {
        template: fallback
        for template in MessageTemplate.objects.filter(pk__in=last).select_related("tenant").order_by("type", "pk")
        if (fallback := last[template.pk]).failed == template.live and fallback.publication.effective_at >= since
    }
