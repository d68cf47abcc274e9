from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from audiences.languages.conventions import written
from audiences.models import Tenant
from inbox.colours import category_colours
from inbox.threads.bylines import totals_by

register = template.Library()

# The API takes snoozes up to the last instant there is, which not every zone can express.
_FAR_FUTURE = datetime.fromisoformat("9999-12-30T00:00:00Z")


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"/></svg>', name)


@register.filter
def label_in(category: str, tenant: Tenant) -> str:
    return tenant.choices.label(category)


@register.filter
def is_urgent_in(category: str, tenant: Tenant) -> bool:
    return tenant.choices.is_urgent(category, "normal")


@register.simple_tag(takes_context=True)
def tone(context: template.Context, category: str) -> str:
    """The class that gives a category its colour. A page that knows all the types it shows gives their `colours`."""
    colours = context.get("colours") or {}
    if category not in colours:
        colours = category_colours(context["tenant"].categories, [category])
    return f"tone-{colours[category]}"


def _days_until(moment: datetime) -> int:
    return (timezone.localdate(min(moment, _FAR_FUTURE)) - timezone.localdate()).days


def _date(moment: datetime) -> str:
    date = timezone.localdate(min(moment, _FAR_FUTURE))
    return written(date, "day" if date.year == timezone.localdate().year else "date")


def _near_day(moment: datetime) -> str | None:
    return {
        -1: pgettext("in a sentence", "yesterday"),
        0: pgettext("in a sentence", "today"),
        1: pgettext("in a sentence", "tomorrow"),
    }.get(_days_until(moment))


@register.filter
def day(moment: datetime) -> str:
    """For a heading or a label. A sentence takes `day_in_sentence` or `on_day`."""
    return {-1: _("Yesterday"), 0: _("Today"), 1: _("Tomorrow")}.get(_days_until(moment)) or _date(moment)


@register.filter
def day_in_sentence(moment: datetime) -> str:
    """As it follows "until": "tomorrow", or "Monday 1 March"."""
    return _near_day(moment) or _date(moment)


@register.filter
def on_day(moment: datetime) -> str:
    """With its preposition, if it takes one: "today", "on Friday" in the coming week, or "on Monday 1 March"."""
    name = written(timezone.localdate(moment), "weekday") if 0 < _days_until(moment) < 7 else _date(moment)
    # Translators: It takes the place of "today" in a sentence. The day is a weekday or a date.
    return _near_day(moment) or pgettext("in a sentence", "on %(day)s") % {"day": name}


@register.filter
def clock(moment: datetime) -> str:
    return written(timezone.localtime(min(moment, _FAR_FUTURE)), "clock")


@register.filter
def by_subject(entries: Iterable[Any], titles: Mapping[str, str] | None = None) -> list[dict[str, Any]]:
    """The threads among a digest's entries, each in the place of its first. Takes contents, as models or as dicts."""
    threads: dict[str | int, list[dict[str, Any]]] = {}
    for place, entry in enumerate(map(dict, entries)):
        threads.setdefault(entry["subject"] or place, []).append(entry)
    return [
        {
            "entries": members,
            "title": (titles or {}).get(members[0]["subject"]),
            **totals_by([each["actor"] and dict(each["actor"]) for each in members]),
        }
        for members in threads.values()
    ]
