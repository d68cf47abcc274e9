"""An action that asks first. It says what it will do, and does no more than that."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.utils import label_for_field, lookup_field
from django.db.models import Count, Max, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from messages_project.core import clock
from messages_project.core.admin.base import ScopedAdmin
from messages_project.core.admin.display import within_console
from messages_project.core.admin.large import LedgerAdmin

MOST_NAMED = 10
# The first columns of each list are enough to tell its rows apart.
NAMING_COLUMNS = 5


class Confirmation(forms.Form):
    # When the operator was shown the numbers, and the highest id among them. What comes afterwards is left alone.
    asked_at = forms.DateTimeField()
    newest = forms.IntegerField()
    send_now = forms.BooleanField(required=False)
    skip_uncertain = forms.BooleanField(required=False)


def answer_to(request: HttpRequest) -> dict[str, Any] | None:
    form = Confirmation(request.POST)
    return form.cleaned_data if form.is_valid() else None


def _way_back(request: HttpRequest) -> str | None:
    """The page whose button asked for an action, if that was not its list."""
    return within_console(request.POST.get("back", ""))


def counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def listed(names: list[str], total: int, many: str) -> str:
    """Both of two, or else the first and how many more."""
    return " and ".join(names) if total <= 2 else f"{names[0]} and {total - 1:,} more {many}"


def named(page: ScopedAdmin[Any], rows: QuerySet[Any], *, otherwise: QuerySet[Any] | None = None) -> str:
    """For a heading: the rows that will be acted on, or if there are none, those that were chosen."""
    if names := [page.name_of(row) for row in rows[:2]]:
        return listed(names, rows.count(), page.plural)
    return f"0 {page.plural}" if otherwise is None else named(page, otherwise)


def _naming(page: ScopedAdmin[Any], chosen: QuerySet[Any]) -> dict[str, Any]:
    columns: Any = page.list_display[:NAMING_COLUMNS]
    return {
        "headings": [label_for_field(column, page.model, page) for column in columns],
        "named": [[lookup_field(column, row, page)[2] for column in columns] for row in chosen[:MOST_NAMED]],
    }


def ask(
    page: ScopedAdmin[Any], request: HttpRequest, title: str, chosen: QuerySet[Any], able: QuerySet[Any], **more: Any
) -> HttpResponse:
    """`able` are those of the chosen rows that the action can be done to."""
    context = able.aggregate(eligible=Count("pk"), newest=Max("pk", default=0))
    total = chosen.count()
    if isinstance(page, LedgerAdmin):
        page.note_shown(request, chosen[:MOST_NAMED])
    context |= _naming(page, chosen) | {
        "title": title if total else "There is nothing left to do",
        "is_gone": not total,
        "came_from": _way_back(request),
        "action": request.POST["action"],
        "selected": request.POST.getlist(ACTION_CHECKBOX_NAME),
        "select_across": request.POST.get("select_across", "0"),
        "asked_at": clock.now().isoformat(),
        "left_out": total - context["eligible"],
        "unnamed": max(total - MOST_NAMED, 0),
    }
    return page.page(request, "admin/console/confirm.html", context | more)


def actor_of(request: HttpRequest) -> str:
    return f"operator {request.user.get_username()}"


def done(request: HttpRequest, words: str, url: str | None = None) -> HttpResponse:
    messages.success(request, words)
    return redirect(_way_back(request) or url or request.get_full_path())
