"""Columns and links that the admin's lists share. All of them escape what they are given."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache
from operator import attrgetter
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.db.models import Model
from django.template.defaultfilters import truncatechars
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.timesince import timesince
from django.utils.timezone import localtime

Column = Callable[[Any], str]

EMPTY = "–"


@cache
def _list_path(model_name: str) -> str:
    """Kept, since a list has hundreds of links."""
    return reverse(f"admin:{model_name}_changelist")


def page_url(row: Model) -> str:
    """Every row that has a page has a number or a UUID as its key."""
    return f"{_list_path(f'{row._meta.app_label}_{row._meta.model_name}')}{row.pk}/change/"


def list_url(model_name: str, **filters: object) -> str:
    """Takes a name such as `digests_digest`, so that a lower app can link to a higher one."""
    return f"{_list_path(model_name)}?{urlencode(filters)}"


def within_console(url: str) -> str | None:
    """For a way back that a request gives, which must not lead to another site."""
    return url if url.startswith(reverse("admin:index")) and url.isprintable() else None


def links(urls: dict[str, str]) -> str:
    return format_html_join(" ", '<a class="pill" href="{1}">{0}</a>', urls.items())


def shortened(text: object, most: int = 80) -> str:
    return whole if len(whole := str(text)) <= most else truncatechars(whole, most)


def quoted(name: object) -> str:
    return f"“{shortened(name, 60)}”"


def person_name(person: Any) -> str:
    return shortened(person.name or person.external_id, 40)


def link(url: str, text: object) -> str:
    return format_html('<a href="{}"><bdi>{}</bdi></a>', url, shortened(text))


def two_lines(first: str, second: str) -> str:
    return format_html('<bdi>{}</bdi><div class="quiet"><bdi>{}</bdi></div>', first, second)


def age(since: datetime, now: datetime, depth: int = 2) -> str:
    return timesince(since, now, depth=depth) if now - since >= timedelta(minutes=1) else "under a minute"


def badge(word: str) -> str:
    return format_html('<span class="badge badge-{}">{}</span>', word, word.replace("_", " "))


def moment(at: datetime | None) -> str:
    """In the operator's zone, which the header names."""
    if not at:
        return EMPTY
    try:
        return format_html("<time>{}</time>", f"{localtime(at):%Y-%m-%d %H:%M:%S}")
    except OverflowError:  # It is in the last hours of the calendar.
        return format_html("<time>{}</time>", f"{at:%Y-%m-%d %H:%M:%S %Z}")


def _column(path: str, heading: str, show: Callable[[Any], str]) -> Column:
    def column(row: Any) -> str:
        value = attrgetter(path)(row)
        return show(value) if value else EMPTY

    column.__name__ = path.replace(".", "_")
    return admin.display(description=heading)(column)


def badge_column(path: str, heading: str) -> Column:
    return _column(path, heading, badge)


def time_column(path: str, heading: str) -> Column:
    return _column(path, heading, moment)


def text_column(path: str, heading: str, most: int = 80) -> Column:
    return _column(path, heading, lambda text: format_html("<bdi>{}</bdi>", shortened(text, most)))


def cause_column(path: str, heading: str) -> Column:
    """Why something failed is never cut short."""
    return _column(path, heading, lambda text: format_html("<bdi>{}</bdi>", text))


def link_column(path: str, heading: str, label: Callable[[Any], object] = str) -> Column:
    return _column(path, heading, lambda row: link(page_url(row), label(row)))


def _person(person: Any) -> str:
    named = link(page_url(person), person_name(person))
    return two_lines(named, shortened(person.external_id, 40)) if person.name else named


PERSON_COLUMN = _column("person", "person", _person)
