"""Takes an erased person out of what others' records say of them: events' audiences, and their reports' profiles."""

from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models.fields.json import KT
from django.db.models.functions import Lower

from audiences.directory.writing import lock_directory
from audiences.models import Person, ScimUser, Tenant
from audiences.scim.user_details import ENTERPRISE
from messages_project.core.sql import fetch
from messages_project.lifecycle.retention import ROWS_AT_A_TIME, in_chunks
from publications.models import Delivery, Publication
from publications.pruning import rewriting

# An audience can hold half a megabyte of names.
AUDIENCES_AT_A_TIME = 20
_LISTS = ("people", "except")

# No index has the names, since that would slow every acceptance.
_NAMING = """
    SELECT id, array_agg(given)
    FROM publications_publication,
         jsonb_array_elements_text(coalesce(audience -> 'people', '[]') || coalesce(audience -> 'except', '[]')) given
    WHERE id = ANY(%(publications)s::bigint[])
      AND (given = ANY(%(ids)s::text[]) OR lower(given) = ANY(%(addresses)s::text[]) AND NOT EXISTS (
          SELECT FROM audiences_person WHERE tenant_id = %(tenant)s AND external_id = given COLLATE "C"
      ))
    GROUP BY id ORDER BY id
"""


def _without(names: Collection[str], audience: dict[str, Any]) -> dict[str, Any]:
    return audience | {key: [name for name in audience[key] if name not in names] for key in _LISTS if key in audience}


@transaction.atomic(durable=True)
def _remove_names(names: dict[int, list[str]]) -> None:
    """Takes them by publication."""
    with rewriting(names, "audience") as events:
        for publication, data in events:
            publication.audience = data["audience"] = _without(set(names[publication.pk]), publication.audience)
    for pk, unknown in Delivery.objects.filter(pk__in=names, unknown__isnull=False).values_list("pk", "unknown"):
        Delivery.objects.filter(pk=pk).update(unknown=_without(set(names[pk]), unknown or {}))


def forget_in_audiences(tenant: Tenant, people: Collection[int]) -> None:
    """Owns its transactions. Also where a publisher gave their address for an id, unless it is someone else's id."""
    theirs = Person.objects.filter(pk__in=people)
    given = {
        "ids": list(theirs.values_list("external_id", flat=True)),
        "addresses": list(theirs.exclude(email="").values_list(Lower("email"), flat=True)),
    }
    for publication_ids in in_chunks(Publication.objects.filter(tenant=tenant), ROWS_AT_A_TIME):
        found = fetch(_NAMING, publications=publication_ids, tenant=tenant.pk, **given)
        for start in range(0, len(found), AUDIENCES_AT_A_TIME):
            _remove_names(dict(found[start : start + AUDIENCES_AT_A_TIME]))


def forget_as_managers(tenant: Tenant, people: Collection[int]) -> None:
    """Owns its transaction. A directory may push a user's manager by any of their ids, and with their name."""
    known_as = Person.objects.filter(pk__in=people).values_list(
        "external_id", "email", "scim_user__scim_id", "scim_user__external_id"
    )
    users = ScimUser.objects.filter(tenant=tenant).alias(manager=KT(f"document__{ENTERPRISE}__manager__value"))
    reports = users.filter(manager__in={name for names in known_as for name in names if name})
    if found := list(reports.values_list("pk", flat=True)):
        with transaction.atomic(durable=True):
            lock_directory(tenant.pk)
            for user in reports.filter(pk__in=found):
                del user.document[ENTERPRISE]["manager"], user.folded[ENTERPRISE]["manager"]
                user.save(update_fields=["document", "folded"])
