"""A list's rows, with what the stylesheet needs to know to fit them in a window and stack them on a phone."""

import re
from collections.abc import Iterator
from html import escape, unescape
from typing import Any

from django.contrib.admin.templatetags.admin_urls import add_preserved_filters
from django.contrib.admin.utils import display_for_field, display_for_value, lookup_field
from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Model
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst

from messages_project.core.admin.display import EMPTY, page_url

# Eight columns of words with so many letters still fit a laptop.
LONGEST_UNBROKEN = 12
FEWEST_WORDS_OF_PROSE = 6
_TAG = re.compile("<[^>]*>")


def rows_of(listing: Any, headers: list[dict[str, Any]]) -> Iterator[str]:
    """The first column heads its row, and leads to the row's page unless the list has no such links."""
    page = listing.model_admin
    columns = [
        (column, format_html(' data-label="{}"', capfirst(header["text"])))
        for column, header in zip(listing.list_display, headers, strict=True)
        if column != "action_checkbox"
    ]
    for row in listing.result_list:
        cells = [f'<td class="action-checkbox">{page.action_checkbox(row)}</td>'] if len(columns) < len(headers) else []
        for place, (column, label) in enumerate(columns):
            html, tag = _html(page, column, row), "td" if place else "th"
            marks = _marks(html)
            if not place and listing.list_display_links:
                html = f'<a href="{escape(_url(listing, row))}">{html}</a>'
            cells.append(f"<{tag}{label}{marks}>{html}</{tag}>")
        yield mark_safe("".join(cells))


def _url(listing: Any, row: Model) -> str:
    url, filters = page_url(row), listing.preserved_filters
    return add_preserved_filters({"preserved_filters": filters, "opts": listing.opts}, url) if filters else url


def _html(page: Any, column: Any, row: Model) -> str:
    try:
        field, _, value = (None, None, column(row)) if callable(column) else lookup_field(column, row, page)
    except ObjectDoesNotExist:  # It has been erased or pruned since the row was read.
        return EMPTY
    if not isinstance(value, SafeString):
        value = display_for_field(value, field, EMPTY) if field else display_for_value(value, EMPTY)
    return value if isinstance(value, SafeString) else escape(str(value))


def _marks(html: str) -> str:
    words = unescape(_TAG.sub(" ", html)).split()
    marks = {
        " data-empty": words in ([], [EMPTY]) and "<img" not in html,
        " data-long": max(map(len, words), default=0) > LONGEST_UNBROKEN,
        " data-prose": len(words) >= FEWEST_WORDS_OF_PROSE,
    }
    return "".join(filter(marks.__getitem__, marks))
