"""Dismissing what an operator has seen and will do nothing about. It adds to the lists of three lower apps."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from digests.models import Digest
from messages_project.core import clock
from messages_project.core.admin.confirming import actor_of, answer_to, ask, counted, done, named
from messages_project.monitoring import backlog, dismissals


class NeedsAttentionFilter(admin.SimpleListFilter):
    title = "needs attention"
    parameter_name = "needs_attention"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("yes", "Yes"), ("dismissed", "Dismissed")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() == "dismissed":
            return dismissals.dismissed(queryset)
        return backlog.needing_attention(queryset) if self.value() else queryset


def _counted(number: int, model_admin: Any) -> str:
    return counted(number, model_admin.singular, model_admin.plural)


@admin.action(description="Dismiss", permissions=["operate"])
def dismiss(model_admin: Any, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse:
    listed = backlog.needing_attention(rows)
    if (answer := answer_to(request)) is None:
        return ask(model_admin, request, f"Dismiss {named(model_admin, listed, otherwise=rows)}?", rows, listed)
    listed = listed.filter(pk__lte=answer["newest"])
    if rows.model is Digest:
        listed = listed.filter(finished_at__lte=answer["asked_at"])
    count = dismissals.dismiss(listed, actor=actor_of(request), now=clock.now())
    return done(request, f"Dismissed {_counted(count, model_admin)}.")


@admin.action(description="Undo dismissal", permissions=["operate"])
def undo_dismissal(model_admin: Any, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse:
    dismissed = dismissals.dismissed(rows)
    if (answer := answer_to(request)) is None:
        title = f"Undo the dismissal of {named(model_admin, dismissed, otherwise=rows)}?"
        return ask(model_admin, request, title, rows, dismissed)
    count = dismissals.undo(dismissed.filter(pk__lte=answer["newest"]))
    return done(request, f"Undid the dismissal of {_counted(count, model_admin)}.")


for _model in backlog.TROUBLE:
    _page: Any = admin.site.get_model_admin(_model)
    _page.actions = [*_page.actions, dismiss, undo_dismissal]
    _page.list_filter = [NeedsAttentionFilter, *_page.list_filter]
