"""What an operator may do to digests, on one row or on a whole filtered list. Each asks first."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from digests import operations
from digests.models import Digest, Entry
from digests.sending import operations as sending
from digests.states import State
from messages_project.core import clock
from messages_project.core.admin.confirming import actor_of, answer_to, ask, counted, done, named
from messages_project.core.admin.display import page_url


def _page_of_only(chosen: QuerySet[Digest]) -> str | None:
    """Asked before the action, which takes the digests that it changes out of a filtered list."""
    return page_url(some[0]) if len(some := chosen[:2]) == 1 else None


def _by(request: HttpRequest) -> dict[str, Any]:
    return {"actor": actor_of(request), "now": clock.now()}


def _told(effect: operations.Effect) -> dict[str, Any]:
    return {"effect": effect, "eligible": len(effect.digests), "unsent": effect.left_out.listed()}


def _done(request: HttpRequest, words: str, effect: operations.Effect, page: str | None = None) -> HttpResponse:
    response = done(request, words, page if effect.digests else None)
    for each in effect.left_out.listed():
        messages.warning(request, f"Left out {counted(each.entries, 'entry', 'entries')}. {each.explanation}")
    return response


@admin.action(description="Close now", permissions=["operate"])
def close_now(model_admin: Any, request: HttpRequest, digests: QuerySet[Digest]) -> HttpResponse:
    if (answer := answer_to(request)) is None:
        effect = operations.foresee_closing(digests, clock.now())
        title = f"Close {named(model_admin, digests.filter(pk__in=effect.digests), otherwise=digests)} now?"
        return ask(model_admin, request, title, digests, digests.filter(state=State.BUFFERING), **_told(effect))
    page = _page_of_only(digests)
    closed = operations.close_now(digests.filter(opened_at__lte=answer["asked_at"]), **_by(request))
    return _done(request, f"Closed {counted(len(closed.digests), 'digest', 'digests')}.", closed, page)


@admin.action(description="Send again", permissions=["support"])
def carry_over(model_admin: Any, request: HttpRequest, digests: QuerySet[Digest]) -> HttpResponse:
    if (answer := answer_to(request)) is None:
        failed, effect = operations.can_be_carried_over(digests), operations.foresee_carry_over(digests, clock.now())
        title = f"Send {named(model_admin, digests.filter(pk__in=effect.digests), otherwise=digests)} again?"
        holding = effect.digests.union(*(map(int, each.digests) for each in effect.left_out.listed()))
        told = _told(effect) | {"uncertain": effect.may_have_arrived, "sends": operations.sends_of(effect)}
        return ask(model_admin, request, title, digests, failed.filter(pk__in=holding), **told)
    page = _page_of_only(digests)
    failed = digests.filter(finished_at__lte=answer["asked_at"])
    if answer["skip_uncertain"]:
        failed = failed.exclude(pk__in=operations.may_have_arrived(failed))
    carried = operations.carry_over(failed, close=answer["send_now"], **_by(request))
    words = f"{counted(len(carried.digests), 'message', 'messages')} will be sent again."
    if carried.may_have_arrived:
        words += f" {carried.may_have_arrived:,} of those messages may already have arrived."
    return _done(request, words, carried, page)


@admin.action(description="Retry now", permissions=["support"])
def retry_now(model_admin: Any, request: HttpRequest, digests: QuerySet[Digest]) -> HttpResponse:
    if (answer := answer_to(request)) is None:
        waiting = sending.waiting_to_retry(digests, clock.now())
        title = f"Retry {named(model_admin, waiting, otherwise=digests)} now?"
        return ask(model_admin, request, title, digests, waiting)
    page = _page_of_only(digests)
    retried = sending.retry_now(digests.filter(pk__lte=answer["newest"]), **_by(request))
    return done(request, f"Ended the wait of {counted(retried, 'message', 'messages')}.", page)


@admin.action(description="Release from quarantine", permissions=["support"])
def release(model_admin: Any, request: HttpRequest, entries: QuerySet[Entry]) -> HttpResponse:
    if (answer := answer_to(request)) is None:
        effect = operations.foresee_release(entries, clock.now())
        title = (
            f"Release {named(model_admin, entries.filter(pk__in=effect.entries), otherwise=entries)} from quarantine?"
        )
        told = _told(effect) | {"eligible": len(effect.entries), "sends": operations.sends_of(effect)}
        return ask(model_admin, request, title, entries, entries.filter(outcome=Entry.Outcome.QUARANTINED), **told)
    shown = entries.filter(pk__lte=answer["newest"])
    released = operations.release_quarantined(shown, close=answer["send_now"], **_by(request))
    return _done(request, f"Released {counted(len(released.entries), 'entry', 'entries')}.", released)
