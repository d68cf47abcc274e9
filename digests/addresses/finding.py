"""Whom an address stands for: those who have it, and those whose messages went to it."""

from collections.abc import Collection

from django.db.models import Value
from django.db.models.functions import Lower

from audiences.finding import lowered, spellings, suppressions_matching, with_any_address, with_id
from audiences.models import Suppression
from digests.models import TO_AN_ADDRESS, Attempt, address_hash

NOT_KNOWN = (
    "That does not show that none was sent: nothing is kept of a person who was erased, or of a former address once "
    "its digests are pruned. A phone number needs its country code."
)


def sent_to(tenant_ids: Collection[int], typed: str, *, most: int | None = None) -> set[int]:
    """By `most` of its attempts, or all. A suppression may outlive its attempt.

    Relies on attempt_by_address and an_address_is_suppressed_once.
    """
    attempts = Attempt.objects.alias(hash=address_hash("to"), address=Lower("to")).filter(
        TO_AN_ADDRESS,
        hash__in=[address_hash(Value(spelling)) for spelling in spellings(typed)],
        address__in=lowered(typed),
        digest__tenant__in=tenant_ids,
    )
    bounced = Suppression.objects.filter(suppressions_matching(typed), tenant__in=tenant_ids)
    people = attempts.values_list("digest__person", flat=True)
    return {*(people[:most] if most else people.distinct()), *bounced.values_list("person", flat=True)}


def people_at(tenant_ids: Collection[int], address: str) -> set[int]:
    return with_any_address(tenant_ids, address) | sent_to(tenant_ids, address)


def people_known_as(tenant_ids: Collection[int], id_or_address: str) -> set[int]:
    return with_id(tenant_ids, id_or_address) | people_at(tenant_ids, id_or_address)
