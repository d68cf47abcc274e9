"""Reads a catalogue, and finds the translations in it that would break a page or lose a part of a sentence."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from gettext import GNUTranslations, NullTranslations, c2py
from io import BytesIO, StringIO
from pathlib import Path

from babel.dates import format_datetime
from babel.messages import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import PoFileError, read_po

from audiences.languages.tags import language_tag

DATE_PATTERN = "date pattern"
# Templates do not escape a translation, so what could be markup counts as a placeholder too.
_PLACEHOLDER = re.compile(r'%\(\w+\)[sd]|%%?|\{\w+\}|</?\w+>|[<>"]')
# Babel drops a text's first and last character, whether or not they are quotation marks.
_SOUND_LINE = re.compile(r'|#.*|(msg\S+\s+)?".*"')
_COUNT = re.compile(r"%\((count|more|total|unread)\)[sd]|\{count\}")


class Unreadable(Exception):
    pass


def read(path: Path) -> Catalog:
    try:
        locale = language_tag(path.stem).replace("-", "_")
    except ValueError:
        raise Unreadable(f"{path}: its name is not a language tag, such as de.po or pt-BR.po.") from None
    try:
        text = path.read_text("utf-8-sig")
        catalogue = read_po(StringIO(text), locale=locale, ignore_obsolete=True, abort_invalid=True)
        c2py(catalogue.plural_expr)
    except PoFileError as error:
        cause = str(error).removesuffix(f" on {error.lineno}")  # Babel counts lines from 0.
        raise Unreadable(f"{path}:{error.lineno + 1}: this line cannot be read: {cause}.") from None
    except (OSError, ValueError, LookupError) as error:
        raise Unreadable(f"{path}: it cannot be read as a .po file in UTF-8: {error}") from None
    for number, line in enumerate(text.split("\n"), 1):
        if not _SOUND_LINE.fullmatch(line.strip()):
            raise Unreadable(f'{path}:{number}: its text must begin and end with a plain ".')
    catalogue.charset, catalogue.fuzzy = "utf-8", False
    return catalogue


def forms_of(text: str | tuple[str, ...] | list[str] | None) -> list[str]:
    return [text] if isinstance(text, str) else list(text or [""])


def is_translated(message: Message) -> bool:
    return any(forms_of(message.string)) and not message.fuzzy


def _fault_of(message: Message, catalogue: Catalog) -> str | None:
    forms, wanted = forms_of(message.string), set(_PLACEHOLDER.findall(forms_of(message.id)[-1]))
    if message.context == DATE_PATTERN:
        try:
            format_datetime(datetime(2027, 3, 1, tzinfo=UTC), forms[0], locale="en")
        except (KeyError, ValueError, NotImplementedError):
            return "is not a date pattern"
    if message.pluralizable and (len(forms) != catalogue.num_plurals or not all(forms)):
        return f"needs {catalogue.num_plurals} plural forms"
    numbers = Counter(map(c2py(catalogue.plural_expr), range(200))) if message.pluralizable else Counter()
    for place, form in enumerate(forms):
        found = set(_PLACEHOLDER.findall(form))
        # A form that serves one number, such as Arabic's dual, may say it in words.
        lost = {each for each in wanted - found if not (numbers[place] == 1 and _COUNT.fullmatch(each))}
        if lost or found - wanted:
            return f"must {'keep' if lost else 'not add'} {' '.join(sorted(lost or found - wanted))}"
    return None


def faults_in(path: Path) -> Iterator[str]:
    try:
        catalogue = read(path)
    except Unreadable as error:
        yield str(error)
        return
    for message in catalogue:
        if message.id and is_translated(message) and (fault := _fault_of(message, catalogue)):
            yield f"{path}:{message.lineno}: the translation of “{forms_of(message.id)[0]}” {fault}."


def compiled(path: Path) -> NullTranslations:
    """Without whatever `faults_in` names."""
    try:
        catalogue = read(path)
    except Unreadable:
        return NullTranslations()
    for message in list(catalogue):
        if message.id and (not is_translated(message) or _fault_of(message, catalogue)):
            catalogue.delete(forms_of(message.id)[0], message.context)
    write_mo(binary := BytesIO(), catalogue)
    return GNUTranslations(BytesIO(binary.getvalue()))
