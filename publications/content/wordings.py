"""A broadcast whose template gives tenants different content. Each such tenant has a `Wording`.

A child is made with its tenant's wording in its own rows. A broadcast's correction or resolution has no children, so
readers get a copy of it with their tenant's wording laid over it.
"""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from functools import reduce
from operator import or_
from typing import cast

from django.db.models import Q

from publications.models import Publication, Translation, Wording

# The columns of a translation, beside its language.
TRANSLATED = ("title", "body", "url", "actions", "search_text", "mail_subject", "short")
# The columns of a publication that a template decides.
WORDED = (
    *(*TRANSLATED, "language", "translated_into", "largest_translation", "largest_rendering", "format"),
    *("link_schemes", "personal", "template_id", "template_version", "template_fallback"),
)
UNWORDED = dict.fromkeys(WORDED)


def _may_differ(publication: Publication, tenant_id: int | None) -> bool:
    return bool(publication.tenant_id is None and tenant_id and publication.template_version)


def _laid_over(publication: Publication, wording: Wording) -> Publication:
    worded = copy(publication)
    vars(worded).update(UNWORDED | wording.columns, composed={("wording", wording.tenant_id): worded})
    worded.loaded_translations = {row["language"]: Translation(**row) for row in wording.translations}
    return worded


def fetch_wordings(wanted: Iterable[tuple[Publication, int | None]]) -> None:
    """Takes each with a reader's tenant. One query, and none unless a template gave a broadcast its content."""
    waiting: dict[int, dict[int | None, list[Publication]]] = defaultdict(lambda: defaultdict(list))
    for publication, tenant_id in wanted:
        if _may_differ(publication, tenant_id) and ("wording", tenant_id) not in publication.composed:
            publication.composed["wording", tenant_id] = publication
            waiting[publication.pk][tenant_id].append(publication)
    if waiting:
        found = reduce(or_, (Q(publication=pk, tenant__in=list(tenants)) for pk, tenants in waiting.items()))
        for wording in Wording.objects.filter(found):
            for publication in waiting[wording.publication_id][wording.tenant_id]:
                publication.composed["wording", wording.tenant_id] = _laid_over(publication, wording)


def as_worded_for(publication: Publication, tenant_id: int | None) -> Publication:
    """Itself, unless it is a broadcast with other content for that tenant. Never save the result."""
    if not _may_differ(publication, tenant_id):
        return publication
    fetch_wordings([(publication, tenant_id)])
    return cast(Publication, publication.composed["wording", tenant_id])
