"""BCP 47 tags: how one is written, and which of several is closest to a reader's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from babel.core import get_global
from pydantic import AfterValidator, Field

LONGEST_TAG = 64
_TAG = re.compile(
    r"""
    (?:(?:ar|sgn|zh)-(?=[a-z]{3}(?:-|\Z)))?  # zh-yue is an older way to write yue.
    (?P<language>[a-z]{2,3})
    (?:-(?P<script>[a-z]{4}))?
    (?:-(?P<region>[a-z]{2}|\d{3}))?
    (?P<rest>(?:-(?:[a-z\d]{5,8}|\d[a-z\d]{3}))* (?:-[tu](?:-[a-z\d]{2,8})+)? (?:-x(?:-[a-z\d]{1,8})+)?)
    """,
    re.ASCII | re.VERBOSE,
)
# Norwegian has two written forms, and `no` nearly always means the first.
_NORWEGIAN = {"no": "nb", "nb": "nb", "nn": "nn"}
_RIGHT_TO_LEFT_SCRIPTS = {"Adlm", "Arab", "Aran", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa"}


class _Parts(NamedTuple):
    language: str
    script: str
    region: str
    rest: str

    def __str__(self) -> str:
        return "-".join(filter(None, self[:3])) + self.rest


def _parts(text: str) -> _Parts:
    is_short_ascii = len(text) <= LONGEST_TAG and text.isascii()
    if not (found := is_short_ascii and _TAG.fullmatch(text.lower().replace("_", "-"))):
        raise ValueError("Give a BCP 47 language tag, such as de, pt-BR or zh-Hant.")
    return _Parts(found["language"], (found["script"] or "").title(), (found["region"] or "").upper(), found["rest"])


@lru_cache(maxsize=4096)
def language_tag(text: str) -> str:
    """As it is stored: `pt_br` gives `pt-BR`, and an outdated code its successor. Raises `ValueError` for no tag."""
    given = _parts(text)
    modern = _parts(get_global("language_aliases").get(given.language, given.language))
    tag = str(_Parts(modern.language, given.script or modern.script, given.region or modern.region, given.rest))
    if len(tag) > LONGEST_TAG:  # A successor can be longer: sh is sr-Latn.
        raise ValueError(f"Give a language tag of at most {LONGEST_TAG} characters in its modern form.")
    return tag


def tags_among(texts: Iterable[str]) -> Iterator[str]:
    """Leaves out what is no tag."""
    for text in texts:
        try:
            yield language_tag(text)
        except ValueError:
            continue


def repeats_among(texts: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each that means the same as an earlier one, with that one."""
    first_of: dict[str, str] = {}
    for text in texts:
        for tag in tags_among([text]):
            if tag in first_of:
                yield text, first_of[tag]
            first_of.setdefault(tag, text)


Language = Annotated[str, AfterValidator(language_tag), Field(examples=["pt-BR"])]
LanguageOrNone = Annotated[str, AfterValidator(lambda text: text and language_tag(text)), Field(examples=["pt-BR"])]


def _likely(tag: _Parts) -> _Parts:
    """With the script and the region that it most likely means: zh-TW is zh-Hant-TW."""
    known = get_global("likely_subtags")
    keys = (f"{tag.language}_{tag.script}", f"{tag.language}_{tag.region}", tag.language)
    usual = next((_parts(known[key]) for key in keys if key in known), tag)
    return tag._replace(script=tag.script or usual.script, region=tag.region or usual.region)


def likely_region(tag: str) -> str:
    """`fr-US` gives `US`, and `ja` gives `JP`. Empty for an unknown language that names none."""
    return _likely(_parts(tag)).region


def kindred(tag: str) -> tuple[str, ...]:
    """The languages whose tags can stand in for it, its own among them."""
    language = tag.partition("-")[0]
    return tuple(_NORWEGIAN) if language in _NORWEGIAN else (language,)


@lru_cache(maxsize=16_384)
def _distance(wanted: str, offered: str) -> tuple[bool, ...]:
    """Between kindred tags, and least for the closest. What matters most comes first."""
    want, offer = _parts(wanted), _parts(offered)
    likely = _likely(want)
    return (
        _likely(offer).script != likely.script,
        _NORWEGIAN.get(offer.language) != _NORWEGIAN.get(want.language),
        offered != wanted,
        offer.region != want.region,
        bool(offer.region),
        offer.region != _likely(likely._replace(region="")).region,
        offer.rest != want.rest,
    )


def by_closeness(wanted: Sequence[str], offered: Iterable[str]) -> list[str]:
    """Those that a reader of the `wanted` languages can read, closest first. All tags are as `language_tag` gives."""
    first_of = {kindred(tag): (place, tag) for place, tag in reversed(list(enumerate(wanted)))}
    ranked = []
    for tag in offered:
        if match := first_of.get(kindred(tag)):
            ranked.append((match[0], _distance(match[1], tag), tag))
    return [tag for *_, tag in sorted(ranked)]


def closest(wanted: Sequence[str], offered: Iterable[str]) -> str | None:
    return next(iter(by_closeness(wanted, offered)), None)


@lru_cache(maxsize=4096)
def direction(tag: str) -> Literal["ltr", "rtl"]:
    return "rtl" if _likely(_parts(tag)).script in _RIGHT_TO_LEFT_SCRIPTS else "ltr"
