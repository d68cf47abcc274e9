"""Finds people by what an operator types. Each look-up names its tenants, and has an index."""

import re
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import unquote

from django.db.models import Q, Value
from django.db.models.functions import Lower

from audiences.models import Address, Person
from audiences.names import phone_number, visible
from audiences.routing.channels import CHANNELS, EMAIL
from messages_project.core.domains import both_forms

PHONE_NUMBER = re.compile(r"(?:tel:)?[+\d\s()./\-\u2010-\u2015]{7,}")
# As in `Bob [mailto:bob@acme.example]`, or the line above a quoted mail.
_IN_BRACKETS = re.compile(r"[<\[(]([^\s@<>\[\]()]+@[^\s@<>\[\]()]+)[>\])](?!\S*@)")


def bare_address(text: str) -> str:
    """The address in `Bob <bob@acme.example>`. Mail programs copy names with commas unquoted, which parsers refuse."""
    found = re.search(r"<([^<>]+)>[;,\s]*$", text) or _IN_BRACKETS.search(text)
    text = (found[1] if found else text).strip()
    link = re.fullmatch(r"mailto:([^?]+).*", text, re.IGNORECASE)
    return unquote(link[1]).strip() if link else text


def _as_e164(text: str) -> set[str]:
    """A search forgives a missing plus. It also tries the digits as they are, which older releases stored."""
    if not PHONE_NUMBER.fullmatch(text := visible(text)):
        return set()
    number = "+" + "".join(str(int(digit)) for digit in re.findall(r"\d", text)).removeprefix("00")
    with suppress(ValueError):
        return {number, phone_number(number)}
    return {number}


def spellings(typed: str) -> list[str]:
    """The ways in which this address may be stored."""
    bare = bare_address(typed)
    local, at, domain = bare.lower().rpartition("@")
    # A bounce quotes the encoded domain.
    encodings = (f"{local}@{form}" for form in both_forms(domain)) if at else ()
    return sorted({bare, bare.lower(), *encodings, *_as_e164(bare)})


def lowered(typed: str) -> list[Lower]:
    """Its spellings, to compare with what PostgreSQL has lowered."""
    return [Lower(Value(spelling)) for spelling in spellings(typed)]


def suppressions_matching(typed: str) -> Q:
    """The channels are named for the sake of an_address_is_suppressed_once."""
    exact = [bare := bare_address(typed), *_as_e164(bare)]
    return Q(channel=EMAIL.name, address__in=lowered(typed)) | Q(channel__in=CHANNELS, address__in=exact)


def with_id(tenant_ids: Collection[int], *ids: str) -> set[int]:
    """Relies on an_id_names_one_person."""
    return set(Person.objects.filter(tenant__in=tenant_ids, external_id__in=ids).values_list("pk", flat=True))


def with_any_address(tenant_ids: Collection[int], typed: str) -> set[int]:
    """Those who have it now, on any channel. Relies on person_by_address and address_in_any_tenant."""
    by_mail = Person.objects.alias(address=Lower("email")).filter(tenant__in=tenant_ids, address__in=lowered(typed))
    registered = Address.objects.filter(tenant__in=tenant_ids, address__in=spellings(typed))
    return {*by_mail.exclude(email="").values_list("pk", flat=True), *registered.values_list("person", flat=True)}
