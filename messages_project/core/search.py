"""Finding text as people type it. The folding is done here, since the embedded database knows only ASCII's case."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.contrib.postgres.indexes import GinIndex
from django.db.models import Expression, Field, Func, Q, QuerySet, TextField, Value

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
_LAST_WITH_CASE = 0x1E921
_BEYOND_ASCII = r"[^\x01-\x7f]"


def searchable(text: str) -> str:
    """Without case, accents or differences of Unicode form. Rows store this, so a change needs a migration."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _IGNORED.sub("", apart).translate(_PLAIN))


@cache
def _foldings() -> dict[str, str]:
    """What `searchable` makes of each character that it replaces, once the text has been taken apart."""
    characters = map(chr, range(_LAST_WITH_CASE + 1))
    changing = [each for each in characters if each.casefold() != each or ord(each) in _PLAIN]
    return {each: searchable(each) for each in changing if unicodedata.is_normalized("NFKD", each)}


def searchable_for(typed: str, text: Expression) -> Expression:
    """`searchable` in SQL, for a short text that no column holds so. It folds only the letters that could match."""

    def call(function: str, text: Expression, *arguments: str) -> Func:
        return Func(text, *map(Value, arguments), function=function, output_field=TextField())

    def normalized(text: Expression, form: str) -> Func:
        return Func(text, template=f"normalize(%(expressions)s, {form})", output_field=TextField())

    letters = set(searchable(typed))
    wanted = {old: new for old, new in _foldings().items() if letters.intersection(new)}
    single = {old: new for old, new in wanted.items() if len(new) == 1}
    text = call("translate", normalized(text, "NFKD"), "".join(single), "".join(single.values()))
    for old in sorted(wanted.keys() - single.keys()):
        text = call("replace", text, old, wanted[old])
    return normalized(call("regexp_replace", text, _IGNORED.pattern, "", "g"), "NFC")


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
