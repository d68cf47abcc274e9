"""Takes an erased person out of what others' records say of them: audiences, reply addresses and profiles."""

from collections.abc import Collection
from datetime import datetime
from email.utils import parseaddr
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.db.models.fields.json import KT
from django.db.models.functions import Lower

from audiences.directory.writing import lock_directory
from audiences.models import Address, Person, ScimUser, Tenant
from audiences.scim.user_details import ENTERPRISE
from digests.composing.senders import mailbox
from digests.models import Attempt
from messages_project.core.database.sql import fetch
from messages_project.privacy.actors import remove_copies
from messages_project.privacy.retention import ROWS_AT_A_TIME, in_chunks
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
      AND lower(given) IN (SELECT lower(unnest(%(names)s::text[]))) AND (given = ANY(%(names)s::text[]) OR NOT EXISTS (
          SELECT FROM audiences_person WHERE tenant_id = %(tenant)s AND external_id = given COLLATE "C"
      ))
    GROUP BY id ORDER BY id
"""


def names_of(tenant: Tenant, people: Collection[int]) -> set[str]:
    """Their ids; and the mail addresses and numbers, former ones too, that a publisher may have given for an id."""
    theirs = Person.objects.filter(pk__in=people)
    held = theirs.values_list("email", flat=True).union(
        Address.objects.filter(person__in=people).values("address"),
        Attempt.objects.filter(digest__person__in=people).values("to"),
    )
    # A room's or a topic's name is not theirs alone.
    addresses = {
        each for address in held if "@" in address or address.startswith("+") for each in (address, address.lower())
    }
    others = Person.objects.filter(tenant=tenant).exclude(pk__in=people).annotate(address=Lower("email"))
    taken = others.filter(Q(external_id__in=addresses) | Q(address__in=addresses)).values_list("external_id", "address")
    shared = {name.lower() for names in taken for name in names}
    return {*theirs.values_list("external_id", flat=True), *(each for each in addresses if each.lower() not in shared)}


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


def forget_in_audiences(tenant: Tenant, names: Collection[str]) -> None:
    """Owns its transactions. A name in other letters goes too, unless it is someone else's id."""
    for publication_ids in in_chunks(Publication.objects.filter(tenant=tenant), ROWS_AT_A_TIME):
        found = fetch(_NAMING, publications=publication_ids, tenant=tenant.pk, names=list(names))
        for start in range(0, len(found), AUDIENCES_AT_A_TIME):
            _remove_names(dict(found[start : start + AUDIENCES_AT_A_TIME]))


def forget_as_reply_addresses(among: Q, names: Collection[str], *, now: datetime) -> None:
    """Owns its transactions. Mail that has yet to leave gets its category's or its tenant's `reply_to`."""
    theirs = {name.lower() for name in names}
    for publication_ids in in_chunks(Publication.objects.filter(among), ROWS_AT_A_TIME):
        given = Publication.objects.filter(pk__in=publication_ids, reply_to__isnull=False)
        for each in given.only("source", "event_id", "replaces", "reply_to"):
            if (address := parseaddr(each.reply_to or "")[1]).lower() in theirs:
                spellings = {address, parseaddr(mailbox(address))[1]}
                # Before, since an interrupted erasure could not find them again; and after, for any made meanwhile.
                remove_copies([each], spellings, now=now)
                _remove_reply_address(each.pk)
                remove_copies([each], spellings, now=now)


@transaction.atomic(durable=True)
def _remove_reply_address(publication_id: int) -> None:
    with rewriting([publication_id], "reply_to") as events:
        for publication, data in events:
            publication.reply_to = None
            data.pop("reply_to", None)
            publication.children.update(reply_to=None)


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
