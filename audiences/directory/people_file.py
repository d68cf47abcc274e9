"""The people file: CSV as people and spreadsheets really save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, islice
from typing import Any

from audiences.directory.spreadsheet import LOST_DIGITS, escape, unescape
from audiences.languages.tags import language_tag
from audiences.schemas import PersonRecord, PersonView
from messages_project.core.problems import MOST_FAULTS_SHOWN, Fault, Invalid
from messages_project.core.validation import validate

COLUMNS = ("id", "email", "name", "timezone", "groups", "roles", "active")
# What directories and spreadsheets call them, as `_plain` writes it.
_SPELLINGS = {
    "id": ("userid", "personid"),
    "email": ("mail", "emailaddress", "mailaddress", "primaryemail", "workemail"),
    "name": ("displayname", "fullname"),
    "timezone": ("tz",),
    "groups": ("group",),
    "roles": ("role",),
    "active": ("accountenabled", "enabled", "isactive"),
    "guest": (),
}
_COLUMN_SPELLED = {spelling: column for column, others in _SPELLINGS.items() for spelling in (column, *others)}
# Best first. Of several, the first is read. No row or file is refused over this column.
_LANGUAGE_HEADINGS = ("language", "preferredlanguage", "lang", "locale")
DELIMITERS = ",;\t"
# A name may hold these, but people also write lists with them. The last three are their East Asian forms.
_OTHER_SEPARATORS = re.compile("[,;\uff0c\uff1b\u3001]")
HEADER_WITHIN_ROWS = 50
_BOOLEANS = dict.fromkeys(["true", "yes", "y", "1"], True) | dict.fromkeys(["false", "no", "n", "0"], False)


@dataclass(frozen=True)
class PeopleFile:
    people: list[PersonRecord]
    ignored_columns: list[str]
    notes: list[str]  # On the values that were left out, or that may have been meant otherwise.


def _fault(line: int, detail: str, *column: str | int) -> Fault:
    return Fault((line, *column), f"line {line}: {''.join(f'{name}: ' for name in column[:1])}{detail}")


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading).lower()


def _columns(headings: list[str], line: int) -> list[str]:
    """The column under each heading, or "" if it is ignored. A column's own name beats its other spellings."""
    plain = list(map(_plain, headings))
    columns = [_COLUMN_SPELLED.get(name, "") for name in plain]
    columns = [
        column if column == name or column not in plain else "" for name, column in zip(plain, columns, strict=True)
    ]
    for column in _SPELLINGS:
        if len(rivals := [headings[index] for index, each in enumerate(columns) if each == column]) > 1:
            detail = f"The column {column} is given twice, as {rivals[0]} and {rivals[1]}. Keep one."
            raise Invalid([_fault(line, detail)])
    if heading := next((name for name in _LANGUAGE_HEADINGS if name in plain), None):
        columns[plain.index(heading)] = "language"
    return columns


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it begins."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Invalid([_fault(line, f"{error}. Look for a quotation mark that is never closed.")]) from None


def _find_header(text: str) -> tuple[str, int, list[str]]:
    """The first row that names the `id` column. The delimiter is the one under which it names most columns."""
    candidates = []
    for delimiter in DELIMITERS:
        for line, cells in islice(_rows(text[:100_000], delimiter), HEADER_WITHIN_ROWS):
            names = set(map(_plain, cells))
            if "id" in (columns := {_COLUMN_SPELLED[name] for name in names & _COLUMN_SPELLED.keys()}):
                candidates.append((line, -len(columns), delimiter, cells))
                break
    if not candidates:
        detail = f"No header row has an `id` column. Begin the file with {','.join(COLUMNS)} and save it as CSV UTF-8."
        raise Invalid([_fault(1, detail)])
    line, _, delimiter, cells = min(candidates, key=lambda candidate: candidate[:2])
    return delimiter, line, cells


def _names(cell: str) -> list[str]:
    names = next(csv.reader([cell.replace("\r", "\t").replace("\n", "\t")], delimiter="|"), ())
    return list(filter(None, map(str.strip, names)))


def _record(header: list[str], cells: list[str]) -> tuple[PersonRecord, dict[str, str]]:
    """With its notes, by column."""
    if any(cells[len(header) :]) or not _SPELLINGS.keys().isdisjoint(header[len(cells) :]):
        raise Invalid.at(
            detail=f"This row has {len(cells)} cells and the header has {len(header)}. "
            "Keep the empty cells, and put quotation marks around a cell that holds the separator."
        )
    if LOST_DIGITS.fullmatch(cell := cells[header.index("id")]):
        raise Invalid.at("id", detail=f"A spreadsheet has rounded this id to {cell}. Format the column as text.")
    fields: dict[str, Any] = dict(zip(header, map(unescape, cells), strict=False))
    fields.pop("", None)
    notes = {}
    if fields.pop("language", None) is not None:
        try:
            fields["language"] = (cell := cells[header.index("language")]) and language_tag(cell)
        except ValueError as error:
            notes["language"] = f"{cell[:80]!r} was left out. {error}"
    for column in ("groups", "roles"):
        if column in fields:
            fields[column] = _names(fields[column])
            if name := next(filter(_OTHER_SEPARATORS.search, fields[column]), None):
                notes[column] = f"{name[:80]!r} was read as one name. Put | between several names."
    for column in ("active", "guest"):
        if flag := fields.pop(column, ""):
            if flag.lower() not in _BOOLEANS:
                raise Invalid.at(column, detail=f"{flag[:80]!r} is neither true nor false. Write one of the two.")
            fields[column] = _BOOLEANS[flag.lower()]
    return validate(PersonRecord, fields), notes


def _shown(notes: Iterable[tuple[int, str, str]]) -> Iterator[str]:
    """Each column has its own limit, so that one mistake on every line hides no other."""
    counts = Counter[str]()
    for line, column, note in notes:
        counts[column] += 1
        if counts[column] <= MOST_FAULTS_SHOWN:
            yield _fault(line, note, column).detail
    for column, count in counts.items():
        if count > MOST_FAULTS_SHOWN:
            yield f"{column}: {count - MOST_FAULTS_SHOWN:,} more lines have such a note."


def read(content: bytes) -> PeopleFile:
    """Raises `Invalid`, with the line of each bad row."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid([_fault(line, "The file is not UTF-8. Save it again as CSV UTF-8.")]) from None
    delimiter, header_line, headings = _find_header(text)
    header = _columns(headings, header_line)

    people, faults = [], []
    lines_by_id: dict[str, int] = {}
    notes: list[tuple[int, str, str]] = []
    # The reader takes the end of the file as the end of an open quotation, so a last row must survive to prove none is.
    *rows, (last_line, last_row) = _rows(f"{text}\nend", delimiter)
    if last_row != ["end"]:
        raise Invalid([_fault(last_line, "A quotation mark is never closed. Close it, or remove it.")])
    for line, cells in rows:
        if line <= header_line or cells == headings:
            continue
        try:
            person, noted = _record(header, cells)
            people.append(person)
            for column, note in noted.items():
                notes.append((line, column, note))
            if (first := lines_by_id.setdefault(person.id, line)) != line:
                raise Invalid.at("id", detail=f"{person.id} is also on line {first}. Keep one row for each person.")
        except Invalid as invalid:
            faults += [_fault(line, fault.detail, *fault.location) for fault in invalid.faults]
            if len(faults) >= MOST_FAULTS_SHOWN:
                break
    if faults:
        raise Invalid(faults)
    ignored = [name for name, column in zip(headings, header, strict=True) if name and not column]
    return PeopleFile(people, ignored, list(_shown(notes)))


def _line(cells: Iterable[str], delimiter: str = ",") -> str:
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter, lineterminator="\n").writerow(cells)
    return output.getvalue()


def write(people: Iterable[PersonView], *, has_guests: bool = False, has_languages: bool = False) -> Iterator[str]:
    yield _line([*COLUMNS, *compress(["guest", "language"], [has_guests, has_languages])])
    for person in people:
        groups, roles = (_line(names, "|").removesuffix("\n") for names in (person.groups, person.roles))
        cells = [person.id, person.email or "", person.name, person.timezone or "", groups, roles]
        flags = [person.active, person.guest] if has_guests else [person.active]
        language = [person.language or ""] if has_languages else []
        yield _line([*map(escape, cells), *(str(flag).lower() for flag in flags), *language])
