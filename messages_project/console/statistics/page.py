"""What was sent and what people did with it, within an operator's scope. An editor of templates sees it too."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from difflib import get_close_matches
from operator import attrgetter
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from audiences.routing.channels import CHANNELS
from messages_project.console.editor.places import Place
from messages_project.console.statistics import download
from messages_project.console.statistics.plots import Bars, Lines, Periods, Plot, Series, span
from messages_project.console.statistics.question import RANGES, RANKINGS, Question
from messages_project.console.statistics.rates import FEWEST_RANKED, RATES, Figures, Report, ranked
from messages_project.console.statistics.versions import marks, reigns
from messages_project.core import clock
from messages_project.core.admin.scope import Permission, scope_of
from messages_project.explain.statistics.progress import is_behind, is_counting_history
from publications.models import MessageTemplate

MOST_LISTED = 15
# Each chart's rates, what they are shares of, and what it says if there are none.
_RATE_CHARTS = {
    "Read": (
        ["read", "opened"],
        "Read in the inbox, or opened as a provider reports.",
        "Reading is known only in the inbox, and from a provider that reports opens.",
    ),
    "Clicked": (
        ["clicked"],
        "Of what arrived in the inbox, or was sent with tracked links.",
        "Clicks are known only in the inbox, and where track_clicks is set.",
    ),
    "Unsubscribed": (["unsubscribed"], "Of the mail that was sent.", "No mail was sent."),
    "Failures": (["failed", "bounced"], "Of what a provider took, or what failed.", "Nothing went to a provider."),
}


def _plots(report: Report, periods: Periods, channels: dict[str, Figures], overall: Figures) -> Iterator[Plot]:
    sums = report.days_by(lambda total: (periods.number(total.day), total.channel))
    sums |= report.days_by(lambda total: (periods.number(total.day), ""))

    def over_time(channel: str) -> list[Figures]:
        return [sums.get((number, channel)) or Figures() for number in range(len(periods.starts))]

    volumes = [
        Series(name, CHANNELS[name].label, figures.sent, [each.sent for each in over_time(name)])
        for name, figures in channels.items()
        if figures.sent
    ]
    about = f"By {periods.unit}. In the inbox, what arrived." if volumes else "Nothing was sent."
    yield Bars("Sent", periods, volumes, about)
    for title, (rates, about, why_none) in _RATE_CHARTS.items():
        lines = {"": overall} if "failed" in rates else channels
        series = [
            Series(
                name or rate,
                CHANNELS[name].label + (", opened" if rate == "opened" else "") if name else rate.capitalize(),
                figures.rates[rate],
                [each.rates[rate] for each in over_time(name)],
            )
            for name, figures in lines.items()
            for rate in rates
            if figures.rates[rate].whole
        ]
        yield Lines(title, periods, series, about if series else why_none)


def _template(question: Question, report: Report, periods: Periods) -> dict[str, Any]:
    scope, tenant, selection = question.scope, question.tenant, question.selection
    within = reigns(tenant, selection.category, selection.first, selection.last, question.zone)

    def reign_on(day: date) -> int | None:
        return next((number for number, each in enumerate(within) if each.first <= day <= each.last), None)

    sums = report.days_by(lambda total: reign_on(total.day))
    templates = (Place(scope, whose, selection.category).template for whose in (tenant, None))
    own = scope.confine(MessageTemplate.objects.filter(type=selection.category, live__gt=0, tenant__isnull=False))
    return {
        "template": next((each for each in templates if each and each.live), None),
        "marks": list(marks(within, periods)),
        "reigns": [
            (each, sums.get(number) or Figures())
            for number, each in reversed(list(enumerate(within)))
            if number in sums or not each.is_change or each is within[-1]
        ],
        "before_any": sums.get(None),
        "with_their_own": [] if tenant else list(own.order_by("tenant__key").values_list("tenant__key", flat=True)),
    }


def _alike(typed: str, names: list[str]) -> list[str]:
    if not typed or typed in names:
        return []
    containing = [name for name in names if typed.strip().casefold() in name.casefold()]
    return containing[:MOST_LISTED] or get_close_matches(typed, names)


def _answer(question: Question, *, lists_all: bool) -> dict[str, Any]:
    selection, rank = question.selection, question.cleaned_data["rank"]
    report, periods = Report(selection), Periods(selection.first, selection.last)
    by_channel = report.categories_by(attrgetter("channel"))
    channels = {name: by_channel[name] for name in CHANNELS if name in by_channel}
    overall = report.categories_by(lambda total: None).get(None)
    by_category = report.categories_by(attrgetter("category"))
    categories = ranked(by_category, rank)
    worst = [each for rate in ("ignored", "unsubscribed") for each in ranked(by_category, rate)[:1] if each.reason]
    by_period = report.days_by(lambda total: periods.number(total.day))
    return {
        "selection": selection,
        "tenant": question.tenant,
        "days": span(selection.first, selection.last),
        "range": (selection.last - selection.first).days + 1 if selection.last == question.today else None,
        "is_behind": is_behind(selection, question.now),
        "is_counting_history": is_counting_history(selection),
        "overall": overall,
        "plots": overall and list(_plots(report, periods, channels, overall)),
        "channels": channels,
        "columns": ["sent", *(name for name in RATES if overall and overall.rates[name].whole)],
        "rankings": RANKINGS,
        "rank": rank,
        "fewest_ranked": FEWEST_RANKED,
        "category_names": report.category_names,
        "alike": _alike(selection.category, report.category_names),
        "worst": [(each.reason, each.category, each.figures.rates[each.reason]) for each in worst],
        "categories": categories if lists_all else categories[:MOST_LISTED],
        "periods": periods,
        "by_period": [(periods.names[number], by_period[number]) for number in sorted(by_period, reverse=True)],
    } | (_template(question, report, periods) if selection.category else {})


def statistics(request: HttpRequest) -> HttpResponse:
    if not (scope := scope_of(request, Permission.REPORT)).covers("tenant"):
        raise PermissionDenied
    question = Question(scope, request.GET, clock.now())
    context = admin.site.each_context(request) | {"title": "Statistics", "form": question, "ranges": RANGES}
    if question.is_valid():
        match request.GET.get("csv"):
            case "days":
                return download.by_day(question.selection, question.tenant)
            case "tenants":
                ids = [question.tenant.pk] if question.tenant else scope.ids()
                return download.by_tenant(replace(question.selection, tenant_ids=ids))
        context |= _answer(question, lists_all="all" in request.GET)
    return TemplateResponse(request, "statistics/page.html", context, status=400 if question.errors else 200)
