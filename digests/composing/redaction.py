"""Keeps a sensitive message out of what is recorded about it. A provider's answer, or an error, may quote it."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from digests.buffering.entries import WaitingEntry
from digests.models import Render
from messages_project.core.queue.work import describe

_WORD = re.compile(r"[^\W_]{3,}")
# A word of this length is also hidden where it is only a part of one, as in a link that was cut short.
_LONG_WORD = 6
_STATUS = re.compile(r"\b[245]\.\d{1,3}\.\d{1,3}\b")


def _unescaped(text: str) -> str:
    """An escape of a URL, JSON or quoted-printable would otherwise join the word after it."""
    return re.sub(r"\\[nrt]", " ", unquote(text)).replace("=3D", "=")


def without_content(answer: str, render: Render) -> str:
    if not render.sensitive:
        return answer
    if render.pruned_at:  # There is nothing left to compare it with.
        return " ".join([*_STATUS.findall(answer)[:1], "…"]) if answer else ""
    parts = [render.subject, render.text, render.html, render.reply_to, *render.made_from.get("file_names", ())]
    said = _unescaped("\n".join(parts)).casefold()
    words = set(_WORD.findall(said))

    def hide(match: re.Match[str]) -> str:
        word = match[0].casefold()
        return "…" if word in words or (len(word) >= _LONG_WORD and word in said) else match[0]

    return _WORD.sub(hide, _unescaped(answer[:2000]))


def describe_safely(error: Exception, entries: Iterable[WaitingEntry]) -> str:
    if any(entry.is_sensitive for entry in entries):
        return f"{type(error).__name__}. Its text could quote sensitive content, and is not kept."
    return describe(error)
