"""A short message, and how it is cut to fit. No character and no link is ever cut in two."""

import re
from bisect import bisect_left
from collections.abc import Callable
from datetime import datetime
from itertools import accumulate
from typing import Any, NamedTuple

import regex
from pydantic import BaseModel

from digests.tracked_links import untracked, untracked_json

_LINK = r"(?:[a-z][a-z0-9+.-]{0,30}://|\bwww\.)\S+"
# A link, or one character as a reader sees it: a flag or a family is one, though it is several code points.
_UNIT = regex.compile(rf"{_LINK}|\X", regex.IGNORECASE)
_ANY_LINK = regex.compile(_LINK, regex.IGNORECASE)
_LAST_LINK = regex.compile(rf"{_LINK}$", regex.IGNORECASE)
# The default alphabet of GSM 03.38, and the characters of its extension, which take two places each.
_GSM = frozenset(
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
_GSM_EXTENSION = frozenset("\f^{}\\[~]|€")
# Three full stops, since "…" is not in that alphabet, and would more than halve what an SMS holds.
CUT = "..."
_LINE_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def join_lines(text: str) -> str:
    return _LINE_BREAKS.sub(" ", text).strip()


class Link(NamedTuple):
    label: str
    url: str


class ShortMessage(BaseModel):
    """What a digest says by push, SMS or chat. Its render's `text` is this, as JSON."""

    title: str
    body: str
    url: str
    language: str
    page_url: str = ""  # The digest's page, which stands in for a link that is too long.
    total: int = 1
    entries: list[dict[str, str]] = []  # The `source` and `publication_id` of each.
    urgent: bool = False
    expires_at: datetime | None = None
    item: str | None = None  # The inbox item that a click on a push marks as read.
    files: list[Link] = []
    # Only for chat. `tree` is a Markdown body's nodes, as JSON holds them: read it with `chat.body_of`.
    actions: list[Link] = []
    tree: list[Any] = []

    @property
    def links(self) -> list[Link]:
        return [*self.files, *self.actions]

    @property
    def body_with_links(self) -> str:
        return "\n".join(filter(None, [self.body, *map(": ".join, self.links)]))

    @property
    def text(self) -> str:
        body = self.body_with_links if self.files or self.actions else self.body
        return "\n".join(filter(None, [self.title, body, self.url]))

    def but(self, **changes: Any) -> "ShortMessage":
        return self.model_copy(update=changes)

    def without_longest_link(self) -> "ShortMessage":
        """The message then leads to the digest's page, which has them all."""
        longest = max(self.links, key=lambda link: len(link.label) + len(link.url))
        files, actions = ([link for link in links if link != longest] for links in (self.files, self.actions))
        return self.but(files=files, actions=actions, url=self.page_url or self.url)


def shortened(text: str, fits: Callable[[str], bool]) -> str:
    """The longest beginning that fits, with a mark if it was cut. It is empty if none does."""
    if fits(text):
        return text
    ends = list(accumulate(map(len, _UNIT.findall(text))))
    count = bisect_left(ends, True, key=lambda end: not fits(_marked(text[:end].rstrip())))
    return _marked(text[: ends[count - 1]].rstrip()) if count else ""


def _marked(beginning: str) -> str:
    """A phone would take a mark that touches a link for a part of it."""
    return f"{beginning} {CUT}" if _LAST_LINK.search(beginning) else beginning + CUT


def excerpt(text: str, length: int) -> str:
    """Reads only far enough beyond the cut to tell whether a link begins before it."""
    return text if len(text) <= length else shortened(text[: length + 50], lambda part: len(part) <= length)


def fitted(message: ShortMessage, fits: Callable[[ShortMessage], bool]) -> ShortMessage:
    """Tracked links are longer. If that would cost it a link or a part of its title, it has the real addresses."""
    sent = _fitted(message, fits)
    if sent == message or untracked(message.text) == message.text:
        return sent
    plain = _fitted(ShortMessage.model_validate_json(untracked_json(message.model_dump_json())), fits)
    return sent if _essence(sent) == _essence(plain) else plain


def _essence(message: ShortMessage) -> tuple[str, list[str]]:
    return untracked(message.title), _ANY_LINK.findall(untracked(message.text))


def _fitted(message: ShortMessage, fits: Callable[[ShortMessage], bool]) -> ShortMessage:
    """The body gives way first, then files and actions, and then the title.

    A link that leaves no room for a title is replaced, or left out.
    """
    while message.links and not fits(message.but(body="")):
        message = message.without_longest_link()
    links = [message.but(url=url) for url in (message.url, message.page_url, "")]
    if titled := next((shorter for each in links if (shorter := _with_link(each, fits)).title), None):
        return titled
    # The title begins with a link that is too long itself.
    *linked, bare = (each.but(title=CUT, body="") for each in links)
    return next(filter(fits, linked), bare)


def _with_link(message: ShortMessage, fits: Callable[[ShortMessage], bool]) -> ShortMessage:
    if fits(bare := message.but(body="")):
        return message.but(body=shortened(message.body, lambda body: fits(message.but(body=body))))
    return bare.but(title=shortened(message.title, lambda title: fits(bare.but(title=title))))


def outside_gsm(text: str) -> list[str]:
    return sorted(set(text) - _GSM - _GSM_EXTENSION)


def sms_segments(text: str) -> int:
    """One character outside the GSM alphabet makes all of it UTF-16. No character lies across two segments."""
    if not outside_gsm(text):
        sizes, alone, each = [1 + (character in _GSM_EXTENSION) for character in text], 160, 153
    else:
        sizes, alone, each = [1 + (ord(character) > 0xFFFF) for character in text], 70, 67
    if sum(sizes) <= alone:
        return 1
    segments, used = 1, 0
    for size in sizes:
        segments, used = (segments, used + size) if used + size <= each else (segments + 1, size)
    return segments
