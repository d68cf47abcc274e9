from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext as _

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


@register.filter
def day(moment: datetime) -> str:
    date, today = timezone.localdate(min(moment, _FAR_FUTURE)), timezone.localdate()
    near = {today: _("Today"), today - timedelta(1): _("Yesterday"), today + timedelta(1): _("Tomorrow")}
    return near.get(date) or written(date, "day" if date.year == today.year else "date")


@register.filter
def clock(moment: datetime) -> str:
    return written(timezone.localtime(min(moment, _FAR_FUTURE)), "clock")


@register.filter
def by_subject(entries: Iterable[Any]) -> list[dict[str, Any]]:
    """The threads among a digest's entries, each in the place of its first. Takes contents, as models or as dicts."""
    threads: dict[str | int, list[dict[str, Any]]] = {}
    for place, entry in enumerate(map(dict, entries)):
        threads.setdefault(entry["subject"] or place, []).append(entry)
    return [
        {"entries": members, **totals_by([each["actor"] and dict(each["actor"]) for each in members])}
        for members in threads.values()
    ]
