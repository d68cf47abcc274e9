"""What an operator's words stand for, in their tenants. Each look-up has an index and a limit."""

import re
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Q

from audiences.finding import PHONE_NUMBER, bare_address, suppressions_matching, with_any_address, with_id
from audiences.models import Address, Person, Suppression
from audiences.models.addresses import ADDRESS_TEXT
from audiences.models.people import PERSON_TEXT
from digests.addresses.finding import sent_to
from digests.models import Attempt, Digest
from messages_project.console.people.parts import with_parts
from messages_project.core.admin.scope import OperatorScope
from messages_project.core.search import searchable
from publications.models import Publication

# Of the attempts to an address, to learn who had it before.
MOST_ATTEMPTS = 200
_AROUND = "\"'“”‘’<>,;*"
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"


class Match(StrEnum):
    ID = "Their id"
    ADDRESS = "Their address"
    FORMER_ADDRESS = "An address that they had before"
    NUMBER = "Part of their phone number"
    NAME = "Their name"
    PART_OF_ADDRESS = "Part of their address"
    DOMAIN = "The domain of their address"
    NAME_AND_ADDRESS = "Their name and address"


class People(NamedTuple):
    matched: dict[int, Match]  # The likeliest first.
    has_more: bool = False

    @property
    def exact(self) -> list[int]:
        return [pk for pk, match in self.matched.items() if match in (Match.ID, Match.ADDRESS)]


def _unwrapped(typed: str) -> str:
    """Without what comes along when it is copied from a mail, a spreadsheet or a sentence."""
    visible = re.sub("[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]", "", typed)
    text = bare_address(re.sub(r"(?i)^\s*(message-id|to|from):\s*", "", visible)).strip(f"{_AROUND} ")
    return re.sub(r"\s*@\s*", "@", text).rstrip(".") if "@" in text else text


def local_part(typed: str) -> str:
    """Of what looks like an address, less a `+tag`."""
    local, at, _ = _unwrapped(typed).partition("@")
    return local.partition("+")[0] if at else ""


def _forms(typed: str) -> set[str]:
    """In which an id may be stored."""
    return {typed, text := _unwrapped(typed), text.lower(), text.upper()} - {""}


def _words(typed: str) -> list[str]:
    """Two letters are too few for the index, unless they begin a word."""
    words = [word for each in searchable(_unwrapped(typed)).split() if (word := each.strip(_AROUND))]
    return [f" {word}" if len(word.encode()) < 3 else word for word in words]


def _respelled(words: list[str]) -> list[str]:
    """With what people leave out of a name: the space in a Chinese, Japanese or Korean one, or O'Brien's apostrophe."""
    parts = [part for word in words for part in re.split(f"({_UNSPACED})", word) if part]
    return [re.sub(r"^([od])([a-z]{3,})$", r"\1'\2", part) for part in parts]


def _digits(typed: str) -> list[str]:
    """A national number begins with a zero, and an international one may begin with two. Neither is stored."""
    text = searchable(_unwrapped(typed))
    digits = "".join(str(int(each)) for each in re.findall(r"\d", text.replace("(0)", "")))
    if PHONE_NUMBER.fullmatch(text):
        return [digits.lstrip("0")]
    return [digits] if text.removeprefix("+").isdecimal() else []


def _what_matched(text: str, words: list[str]) -> Match:
    name, _, address = text.rpartition(" ")
    if all(word in name for word in words):
        return Match.NAME
    if all(word in f"@{address.partition('@')[2]}" for word in words):
        return Match.DOMAIN
    return Match.PART_OF_ADDRESS if all(word in f" {address}" for word in words) else Match.NAME_AND_ADDRESS


def _likeliest_first(texts: dict[int, str], words: list[str]) -> list[int]:
    """Whole words, then the starts of words, then the rest."""

    def rank(pk: int) -> tuple[int, int, str]:
        text = texts[pk].replace("@", " ") + " "
        starts = [f" {word.strip()}" for word in words]
        return -sum(f"{start} " in text for start in starts), -sum(start in text for start in starts), text

    return sorted(texts, key=rank)


def find_exactly(tenants: Collection[int], typed: str) -> People:
    """An id as it was typed beats the same in another case."""
    text = _unwrapped(typed)
    named = with_id(tenants, typed) or with_id(tenants, *_forms(typed))
    addressed = with_any_address(tenants, text)
    return People(dict.fromkeys(sorted(addressed), Match.ADDRESS) | dict.fromkeys(sorted(named), Match.ID))


def find_people(tenants: Collection[int], typed: str, *, most: int) -> People:
    """A whole address is not also looked for within longer ones."""
    matched = find_exactly(tenants, typed).matched
    for pk in sorted(sent_to(tenants, _unwrapped(typed), most=MOST_ATTEMPTS)):
        matched.setdefault(pk, Match.FORMER_ADDRESS)
    has_more = False
    if not {Match.ADDRESS, Match.FORMER_ADDRESS} & set(matched.values()):
        numbers = with_parts(Address, ADDRESS_TEXT, _digits(typed), tenants, most=most)
        for pk in Address.objects.filter(pk__in=list(numbers.by_id)).order_by("pk").values_list("person", flat=True):
            matched.setdefault(pk, Match.NUMBER)
        texts = with_parts(Person, PERSON_TEXT, words := _words(typed), tenants, most=most)
        if not (matched or texts.by_id) and _respelled(words) != words:
            texts = with_parts(Person, PERSON_TEXT, words := _respelled(words), tenants, most=most)
        for pk in _likeliest_first(texts.by_id, words):
            matched.setdefault(pk, _what_matched(texts.by_id[pk], words))
        has_more = numbers.has_more or texts.has_more
    return People(dict(list(matched.items())[:most]), has_more or len(matched) > most)


def find_suppressions(tenants: Collection[int], typed: str, *, most: int) -> list[Suppression]:
    """Up to one more than `most`."""
    rows = Suppression.objects.select_related("tenant", "person")
    if whole := list(rows.filter(suppressions_matching(_unwrapped(typed)), tenant__in=tenants)[: most + 1]):
        return whole
    # PostgreSQL has lowered these, and taken no accent away.
    parts = _digits(typed) or _unwrapped(typed).lower().split()
    found = with_parts(Suppression, ADDRESS_TEXT, parts, tenants, most=most + 1)
    return list(rows.filter(pk__in=list(found.by_id)).order_by("address"))


def find_events(scope: OperatorScope, typed: str, *, most: int) -> list[Publication]:
    """Up to one more than `most`. An operator of some tenants gets their copies of a broadcast."""
    named = Q(event_id__in=_forms(typed))
    if not scope.all_tenants:
        broadcasts = Publication.objects.filter(named, tenant=None).values_list("pk", flat=True)
        named |= Q(parent__in=list(broadcasts[: most + 1]))
    found = scope.confine(Publication.objects.filter(named)).select_related("tenant", "parent", "receipt", "delivery")
    return list(found.defer(*Publication.BULKY)[: most + 1])


def find_messages(scope: OperatorScope, typed: str, *, most: int) -> list[Digest]:
    """Up to one more than `most`. A mail service may put its own id in the `Message-ID`, before the @."""
    text = _unwrapped(typed)
    local = text.partition("@")[0]
    ids = {text, text.lower(), f"<{text}>", local} - {""}
    attempts = Attempt.objects.filter(~Q(provider_id=""), provider_id__in=ids)
    theirs = list(scope.confine(attempts, "digest__tenant").values_list("digest", flat=True)[: most + 1])
    found = scope.confine(Digest.objects.filter(Q(send_token=local.lower()) | Q(pk__in=theirs)))
    return list(found.select_related("tenant", "person")[: most + 1])
