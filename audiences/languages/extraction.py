"""Finds our own words in the source, and brings a catalogue in line with them. It needs no gettext program."""

import re
from functools import cache
from io import BytesIO
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import DEFAULT_KEYWORDS, extract
from babel.messages.pofile import write_po
from django.utils.translation.template import templatize

from audiences.languages.catalogues import shipped_for
from audiences.languages.po_files import is_translated, read
from audiences.languages.tags import language_tag

_ROOT = Path(__file__).parents[2]
_APPS = ("audiences", "publications", "inbox", "digests")
_KEYWORDS = {**DEFAULT_KEYWORDS, "gettext_lazy": None, "gettext_noop": None}


@cache
def source_words() -> Catalog:
    words = Catalog()
    for path in (path for app in _APPS for path in sorted((_ROOT / app).rglob("*"))):
        if path.suffix not in (".py", ".html", ".txt"):
            continue
        code = path.read_text("utf-8")
        if path.suffix != ".py":
            # What `templatize` leaves of a template is Python's tokens, but not its indentation.
            code = re.sub(r"(?m)^[ \t]+", "", templatize(code))
        for _, text, notes, context in extract("python", BytesIO(code.encode()), _KEYWORDS, ["Translators:"]):
            words.add(text, locations=[(path.relative_to(_ROOT).as_posix(), 0)], auto_comments=notes, context=context)
    return words


def update(path: Path) -> int:
    """Keeps its translations. A new file starts from ours, if we have the language. Returns how many it lacks."""
    tag = language_tag(path.stem)
    if origin := path if path.exists() else shipped_for(tag):
        catalogue = read(origin)
    else:
        heading = f"# The words of Messages in {tag}."
        catalogue = Catalog(tag.replace("-", "_"), header_comment=heading, project="Messages", fuzzy=False)
    catalogue.update(source_words(), no_fuzzy_matching=True, update_creation_date=False)
    write_po(text := BytesIO(), catalogue, width=0, no_location=True, ignore_obsolete=True)
    path.write_bytes(text.getvalue().rstrip() + b"\n")
    return sum(1 for message in catalogue if message.id and not is_translated(message))
