"""Takes an erased actor out of what templates wrote, by applying the same versions again without them."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from django.db import transaction
from django.db.models import Q

from audiences.models import Tenant
from publications.content.templates.definitions import Definition
from publications.content.templates.engine import Mistake, compiled
from publications.content.templates.filling import ERASED_ACTOR, NO_TENANT, TenantFacts, stored_values, wording_of
from publications.content.wordings import TRANSLATED, UNWORDED
from publications.delivery.ownership import lock
from publications.events import Event
from publications.models import Delivery, Publication, TemplateVersion, Translation, Wording

_ACTOR = re.compile(r"\bactor\b")
_KEPT = ("link_schemes", "template_id", "template_version", "template_fallback")


def _if_it_names_the_actor(template_id: int | None, number: int) -> str | None:
    found = TemplateVersion.objects.filter(template=template_id or 0, number=number)
    for text in found.values_list("definition", flat=True):
        languages = Definition.model_validate_json(text).languages.values()
        if any(_ACTOR.search(source) for language in languages for source in language.sources().values()):
            return text
    return None


def _a_tenant_that_shares(broadcast: Publication) -> Tenant | None:
    """A broadcast's own row names no tenant, but its dates are in the zone of those that have no wording."""
    original = broadcast.original()
    reaching = Q(publication__amended__resolution=original.pk) if original.resolves else Q(pk=original.pk)
    reached = Delivery.objects.filter(reaching).values_list("tenants", flat=True).distinct()
    tenants = Tenant.objects.filter(pk__in={pk for each in reached for pk in each or ()})
    return tenants.exclude(pk__in=broadcast.wordings.values("tenant")).first()


class _Rewording:
    """Of one publication, with its wordings and its children."""

    def __init__(self, publication: Publication) -> None:
        self._publication, self._values = publication, stored_values(publication, NO_TENANT)
        self._definition = cache(_if_it_names_the_actor)
        self._has_changed = False

    def run(self) -> bool:
        if self._values.actor != ERASED_ACTOR:  # A correction between them named someone else.
            return False
        publication = self._publication
        self._rewrite(publication, publication.tenant or _a_tenant_that_shares(publication))
        for wording in publication.wordings.select_related("tenant").iterator(100):
            if new := self._anew(wording.columns, wording.tenant):
                Wording.objects.filter(pk=wording.pk).update(**new)
        with transaction.atomic(durable=True):  # Waits out children that are being made from the old content.
            lock(Delivery.objects.filter(pk=publication.pk))
        children = publication.children.filter(pruned_at=None).select_related("tenant").defer(*Publication.BULKY)
        for child in children.iterator(100):
            self._rewrite(child, child.tenant)
        return self._has_changed

    def _anew(self, old: dict[str, Any], tenant: Tenant | None) -> dict[str, Any] | None:
        """Takes the old columns. If the version fails without the actor, only a title is left in each language."""
        if not (definition := self._definition(old["template_id"], old["template_version"])):
            return None
        bare, is_personal = {"title": ERASED_ACTOR["name"]}, False
        data = bare | {"language": old["language"], "translations": dict.fromkeys(old["translated_into"], bare)}
        values = self._values._replace(tenant=TenantFacts.of(tenant).variables) if tenant else self._values
        # A template may print their picture's link without testing for one.
        for actor in (ERASED_ACTOR, ERASED_ACTOR | {"avatar_url": ""}):
            with suppress(Mistake):
                data, is_personal = compiled(definition).fill(values._replace(actor=actor))
                break
        self._has_changed = True
        content = Event(None, "", "", "", None, data, None, None, b"", "", is_personal=is_personal)
        is_laid_over = "id" not in old and bool(self._publication.replaces or self._publication.resolves)
        kept: dict[str, Any] = {name: old.get(name) for name in _KEPT}
        return wording_of(replace(content, **kept), is_laid_over=is_laid_over)

    def _rewrite(self, row: Publication, tenant: Tenant | None) -> None:
        """It locks in the order that pruning does, and brings back nothing that is pruned."""
        if not (new := self._anew(vars(row), tenant)):
            return
        # A broadcast's also bounds its wordings.
        columns = UNWORDED | new["columns"] | {"largest_translation": row.largest_translation}
        with transaction.atomic(durable=True):
            for text in new["translations"]:
                translation = Translation.objects.filter(publication=row, language=text["language"])
                translation.update(**{name: text.get(name) for name in TRANSLATED})
            del columns["template_version"]
            Publication.objects.filter(pk=row.pk, pruned_at=None).update(**columns)


def reword(act: Publication) -> bool:
    """Owns its transactions. Takes an event whose actor is hidden, and says whether a template had named them.

    Corrections that took their actor from it are written again too.
    """
    inheriting = act.original().corrections().filter(pk__gt=act.pk, actor__isnull=True)
    family = (Publication.objects.filter(pk=act.pk) | inheriting).filter(template_version__isnull=False, pruned_at=None)
    changed = [_Rewording(each).run() for each in family.defer(*Publication.BULKY)]
    return any(changed)
