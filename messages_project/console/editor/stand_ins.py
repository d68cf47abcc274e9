"""The shape of a real event's values, for someone who may not see whom they are about."""

import re
import unicodedata
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

from babel.core import get_global

from messages_project.core.zones import zone_names
from publications.content.templates.definitions import Definition
from publications.content.templates.syntax import straightened

_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_QUOTED = re.compile(r"""(["'])(.*?)\1""", re.DOTALL)
_ZERO_OR_TIME = re.compile(r"0(\.0+)?|[0-2]\d:[0-5]\d(:[0-5]\d)?")
# With more digits than `iso3166` has, it is more likely someone's id.
_VARIABLE_NAME = re.compile(r"(?!(\D*\d){5})[^\W\d][\w-]*")
_HOST = re.compile(r"(?<=://)[^\s/?#]+")


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.items() if isinstance(value, dict) else [value]:
            for each in member:
                yield from _texts_in(each)


def spelled_out_in(definition: Definition) -> set[str]:
    """What its sample holds and its tags quote, whole or as one of a list such as "paid,sent"."""
    sources = (source for text in definition.languages.values() for source in text.sources().values())
    tags = (tag for source in sources for tag in _TAG.findall(straightened(source)))
    quoted = {text for tag in tags for _, text in _QUOTED.findall(tag)}
    return {*_texts_in(definition.sample), *quoted, *(each.strip() for text in quoted for each in text.split(","))}


@cache
def _stand_in(character: str) -> str:
    kind = unicodedata.category(character)
    if kind[0] in "PZ" or kind in ("Cc", "Sc", "Sk", "Sm"):
        return character
    return {"Nd": "1", "Lu": "X"}.get(kind, "x")


def _is_date(text: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.fromisoformat(text.upper()))
    return False


def is_plainly_a_zone(text: str) -> bool:
    """Israel and Japan are zones too, but are more likely something else."""
    return text in zone_names() and ("/" in text or text.isupper())


def _is_for_a_filter(text: str, key: str) -> bool:
    """Narrower than what the filters take: 20270314 may be a phone number, and Bob a name."""
    if text.upper() in get_global("all_currencies"):
        return "currency" in key.lower() or (text.isupper() and "name" not in key.lower())
    if is_plainly_a_zone(text):
        return True
    return bool(_ZERO_OR_TIME.fullmatch(text)) or (text[4:5] == "-" == text[7:8] and _is_date(text))


class StandIns:
    """`known` must not come from a draft, or a writer could test guesses and leave no trace."""

    def __init__(self, known: Collection[str], link_schemes: Collection[str]) -> None:
        self._known = known
        schemes = "|".join(map(re.escape, ("http", "https", "mailto", "tel", *link_schemes)))
        self._scheme = re.compile(rf"\b((?:{schemes}):)", re.IGNORECASE)

    def of(self, value: Any, key: str = "") -> Any:
        if isinstance(value, list):
            return [self.of(each, key) for each in value]
        if not isinstance(value, dict):
            return self._text(value, key) if isinstance(value, str) else value
        members: dict[str, Any] = {}
        for name, member in value.items():
            shown = name if _VARIABLE_NAME.fullmatch(name) else self._text(name, "")
            members[f"{shown} {len(members)}" if shown in members else shown] = self.of(member, name)
        return members

    def _text(self, text: str, key: str) -> str:
        if text in self._known or _is_for_a_filter(text, key):
            return text
        with suppress(ValueError):  # So that `base64_decode` works where it did. Many a short word decodes by chance.
            if len(text) > 4 and (plain := b64decode(text, validate=True)).decode().isprintable():
                return b64encode(b"x" * len(plain)).decode()
        parts = self._scheme.split(text)
        parts[::2] = ("".join(map(_stand_in, part)) for part in parts[::2])
        # A test mail's links must lead nowhere, and .xxx is a real domain.
        shown = _HOST.sub(lambda host: host[0].replace(".", "-"), "".join(parts))
        # 1111-11-11 is a date, which 2027-13-45 was not.
        return shown.replace("1", "9") if _is_date(shown) and not _is_date(text) else shown
