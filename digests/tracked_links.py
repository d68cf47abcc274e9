"""The form of a tracked link: `/inbox/go/MESSAGE/TARGET`. Links that were sent must keep working.

Each part has a signature of its own. TARGET holds a publication's id and the real address, so it needs no row, and is
the same for all readers. MESSAGE holds a digest's id, and is the same for all the links in it.
"""

import hmac
import html
import json
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

PATH = "/inbox/go/"
# In hexadecimal, since a mail program would leave a last `-` or `_` out of the link. An SMS has room for no more.
_DIGITS = {"message": 12, "target": 20}
_AFTER_HTTP = rf"s?://[^\s/\"<>]{{1,260}}{PATH}[0-9a-f]+/([A-Za-z0-9_-]+)"
# It begins with letters and not with its look behind, so that the search can skip ahead.
_AS_A_LABEL = re.compile(rf"http(?<=>http){_AFTER_HTTP}(?=</a>)")
_ANYWHERE = re.compile(f"http{_AFTER_HTTP}")
WEB_LINK = re.compile(r"https?://\S+", re.IGNORECASE)


class Click(NamedTuple):
    digest_id: int
    publication_id: int
    url: str


def _signed(part: str, text: str, key: str) -> str:
    return text + hmac.digest(key.encode(), f"click {part} {text}".encode(), "sha256").hex()[: _DIGITS[part]]


def message_part(digest_id: int, key: str) -> str:
    return _signed("message", f"{digest_id:x}", key)


def target_part(publication_id: int, url: str, key: str) -> str:
    return _signed("target", urlsafe_b64encode(f"{publication_id:x} {url}".encode()).decode().rstrip("="), key)


def _read_target(target: str) -> tuple[int, str]:
    """Raises `ValueError`."""
    publication_id, url = urlsafe_b64decode(target[: -_DIGITS["target"]] + "==").decode().split(" ", 1)
    return int(publication_id, 16), url


def _is_ours(part: str, given: str, keys: Iterable[str]) -> bool:
    return any(hmac.compare_digest(_signed(part, given[: -_DIGITS[part]], key), given) for key in keys)


def read_link(path: str, keys: Iterable[str]) -> Click | None:
    """Takes what follows `PATH`. None unless both parts were signed with one of the keys."""
    message, _, target = path.partition("/")
    if path.isascii() and _is_ours("message", message, keys) and _is_ours("target", target, keys):
        return Click(int(message[: -_DIGITS["message"]], 16), *_read_target(target))
    return None


def _with_addresses(links: re.Pattern[str], text: str, escape: Callable[[str], str]) -> str:
    def address(found: re.Match[str]) -> str:
        with suppress(ValueError):  # A publisher's text may only look like one of ours.
            if WEB_LINK.fullmatch(url := _read_target(found[1])[1]):
                return escape(url)
        return found[0]

    return links.sub(address, text) if PATH in text else text


def untracked(text: str) -> str:
    """With the real address in place of each tracked link."""
    return _with_addresses(_ANYWHERE, text, str)


def untracked_json(document: str) -> str:
    return _with_addresses(_ANYWHERE, document, lambda url: json.dumps(url, ensure_ascii=False)[1:-1])


def without_tracking(text: str, markup: str) -> tuple[str, str]:
    """Takes the two parts of a render. A short message has no HTML, and its text is JSON."""
    return untracked(text) if markup else untracked_json(text), _with_addresses(_ANYWHERE, markup, html.escape)


def with_real_labels(markup: str) -> str:
    """Where a link shows its own address, it shows the real one."""
    return _with_addresses(_AS_A_LABEL, markup, html.escape)
