"""Finding text as people type it. The folding is done here, since the embedded database knows only ASCII's case."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from django.contrib.postgres.indexes import GinIndex
from django.db.models import Field, Func, Q, QuerySet

# Other marks, such as Hindi's vowels and the voicing of kana, make another letter, and so they stay.
_IGNORED = re.compile(
    "["
    "\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff"  # Accents of Latin, Greek and Cyrillic.
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points.
    "\u0640\u064b-\u065f\u0670"  # Arabic vowel signs, and the stroke that stretches a word.
    "\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe00-\ufe0f\ufeff"  # Invisible.
    "]"
)
# What Unicode does not take apart, and the punctuation that a phone's keyboard puts in place of ASCII's.
_PLAIN = str.maketrans("ıøłđðħŧ‘’“”„‐–—", 'iolddht\'\'"""---') | str.maketrans({"æ": "ae", "œ": "oe", "þ": "th"})
_BEYOND_ASCII = r"[^\x01-\x7f]"


def searchable(text: str) -> str:
    """Without case, accents or differences of Unicode form. Rows store this, so a change needs a migration."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _IGNORED.sub("", apart).translate(_PLAIN))


def _words_of(typed: str) -> list[str]:
    # A lone accent is kept as typed, so that it finds nothing and not everything.
    return sorted(set(searchable(typed).split() or typed.split()))


def has_phrase(column: str, typed: str) -> Q:
    """For a column that holds `searchable` text."""
    return Q(**{f"{column}__contains": searchable(typed) or typed})


def has_words(column: str, typed: str) -> Q:
    """For a column that holds `searchable` text. Each word may also be part of a longer one."""
    return Q(*((f"{column}__contains", word) for word in _words_of(typed)))


def beyond_ascii(column: str) -> Q:
    return Q(**{f"{column}__regex": _BEYOND_ASCII})


def named_with_words(rows: QuerySet[Any], typed: str) -> Iterator[int]:
    """The keys of the rows whose `name` has all the words. Names beyond ASCII are read and compared here."""
    words = _words_of(typed)
    candidates = rows.filter(Q(*(("name__icontains", word) for word in words)) | beyond_ascii("name"))
    for key, name in candidates.values_list("pk", "name").prefetch_related(None).iterator():
        if all(map(searchable(name).__contains__, words)):
            yield key


def trigram_index(name: str, text: str) -> GinIndex:
    """Finds rows by any part of `text`, which is SQL. The keys are ours: the bundled PostgreSQL has no pg_trgm."""
    return GinIndex(Func(template=f"trigram_keys(tenant_id, {text})", output_field=Field()), name=name)
