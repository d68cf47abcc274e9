"""What the stylesheet needs to know of a list's cells, to fit a table in a window and stack it on a phone."""

import re
from collections.abc import Iterable
from html import unescape
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import mark_safe
from django.utils.text import capfirst

from messages_project.core.admin.display import EMPTY

# Eight columns of words with so many letters still fit a laptop.
LONGEST_UNBROKEN = 12
FEWEST_WORDS_OF_PROSE = 6
_TAG = re.compile("<[^>]*>")


def labelled(cells: Iterable[str], headers: list[dict[str, Any]]) -> str:
    """Takes the cells as Django has rendered them, each of which begins with `<td` or `<th`."""
    marked = [cell[:3] + _marks(cell, header) + cell[3:] for cell, header in zip(cells, headers, strict=True)]
    # Django makes the first cell the row's heading only if it has made that a link.
    first = next(place for place, cell in enumerate(marked) if cell.startswith(" data-label", 3))
    marked[first] = f"<th{marked[first][3:-5]}</th>"
    return mark_safe("".join(marked))


def _marks(cell: str, header: dict[str, Any]) -> str:
    if "action-checkbox" in header["class_attrib"]:
        return ""
    text = unescape(_TAG.sub(" ", cell)).strip()
    marks = {
        " data-empty": text in ("", EMPTY) and "<img" not in cell,
        " data-long": any(len(word) > LONGEST_UNBROKEN for word in text.split()),
        " data-prose": len(text.split()) >= FEWEST_WORDS_OF_PROSE,
    }
    return format_html(' data-label="{}"', capfirst(header["text"])) + "".join(filter(marks.__getitem__, marks))
