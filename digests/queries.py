"""Reads of digests, and of what a person's choices come to."""

from datetime import datetime
from itertools import islice

from django.db.models import Q, QuerySet

from audiences.models import Tenant
from audiences.routing.cohorts import Cohort
from audiences.routing.rules import mode_chosen
from digests.buffering.buffers import schedule_of
from digests.buffering.outcomes import entry_outcome
from digests.cutoffs import first_open_moment
from digests.models import Digest, Entry
from digests.profiles import profile_for
from digests.schemas import (
    AttemptView,
    CategoryView,
    DigestDetail,
    DigestFilter,
    DigestPage,
    DigestView,
    EntryView,
    ScheduledPeriod,
    SpillView,
    TransitionView,
)
from digests.sending.sent_texts import sent_texts
from digests.states import SENDABLE, State
from inbox.models import Item, SummaryEntry
from messages_project.core.problems import NotFound
from messages_project.core.web import cursors
from publications.content import with_content

_RECENT_DIGESTS, _RECENT_ENTRIES = 100, 1000


def digests_of(tenant: Tenant) -> QuerySet[Digest]:
    return Digest.objects.filter(tenant=tenant).select_related("person")


def access_digest(tenant: Tenant, digest_id: str) -> Digest:
    """Another tenant's digest is the same as one that does not exist."""
    if digest := digests_of(tenant).filter(pk=cursors.parse_id(digest_id) or 0).first():
        return digest
    raise NotFound("This tenant has no such digest.")


def view_of(digest: Digest) -> DigestView:
    copied = ("channel", "mode", "period", "state", "cutoff", "send_token", "render_hash", "carried_over_at")
    return DigestView(
        id=str(digest.pk),
        person=digest.person.external_id,
        next_attempt_at=digest.due_at if digest.state in (*SENDABLE, State.SENT) else None,
        cause=digest.cause or None,
        carried_over_by=digest.carried_over_by or None,
        **{name: getattr(digest, name) for name in copied},
    )


def list_digests(tenant: Tenant, query: DigestFilter) -> DigestPage:
    digests = digests_of(tenant).filter(**query.model_dump(include={"state", "channel", "mode"}, exclude_none=True))
    if query.person:
        digests = digests.filter(person__tenant=tenant, person__external_id=query.person)
    if query.since:
        digests = digests.filter(Q(finished_at__gte=query.since) | Q(finished_at=None, cutoff__gte=query.since))
    page, following = cursors.page_of(digests, query, "digests", newest_first=True)
    return DigestPage(items=list(map(view_of, page)), next=following)


def entries_of(digest: Digest) -> QuerySet[Entry]:
    """Oldest first, whatever their outcome."""
    entries = with_content(digest.entries.all()).select_related("publication__delivery")
    return entries.order_by("publication__effective_at", "publication", "pk")


def detail_of(digest: Digest) -> DigestDetail:
    rows = entries_of(digest).defer("publication__body", "publication__attributes_json")
    sent = sent_texts(digest, [entry.publication for entry in rows])
    entries = [
        EntryView(
            source=entry.publication.origin.source,
            id=entry.publication.origin.event_id,
            outcome=entry_outcome(entry.outcome, digest.state, entry.publication.delivery),
            detail=entry.detail,
            sent_text=sent.get(entry.publication_id),
            opened_at=entry.opened_at,
            clicked_at=entry.clicked_at,
            unsubscribed_at=entry.unsubscribed_at,
        )
        for entry in rows
    ]
    spills = (digest.spills.all() | digest.spills_received.all()).order_by("pk")
    attempts = digest.attempts.order_by("number").prefetch_related("feedback")
    return DigestDetail(
        **view_of(digest).model_dump(),
        entries=entries,
        attempts=[AttemptView.model_validate(a, from_attributes=True) for a in attempts],
        spills=[SpillView(origin=str(s.digest_id), to=str(s.target_id), count=s.count, at=s.at) for s in spills],
        transitions=[
            TransitionView(origin=move.origin, to=move.target, at=move.at, cause=move.cause, actor=move.actor)
            for move in digest.transitions.order_by("pk")
        ],
    )


def categories_in_digests_of(person_id: int) -> set[str]:
    """Those that lately reached them, or wait for them, with no item of their own."""
    digests = Digest.objects.filter(person=person_id).order_by("-pk").values("pk")[:_RECENT_DIGESTS]
    # A summary may be kept for longer than its digest.
    items = Item.objects.filter(person=person_id).order_by("-changed").values("pk")[:_RECENT_DIGESTS]
    entries = (Entry.objects.filter(digest__in=digests), SummaryEntry.objects.filter(item__in=items))
    standing = (rows.filter(publication__delivery__withdrawn_at=None).order_by("-pk") for rows in entries)
    return {name for rows in standing for name in rows.values_list("publication__type", flat=True)[:_RECENT_ENTRIES]}


def upcoming_periods(
    cohort: Cohort, mode: str, *, after: datetime, count: int, later_than: str = ""
) -> list[ScheduledPeriod]:
    respects_quiet = profile_for(cohort.tenant.digests, mode).quiet_hours_respect
    quiet = cohort.preferences.quiet_hours if respects_quiet else None
    return [
        ScheduledPeriod(period=name, cutoff=cutoff, send_at=first_open_moment(cutoff, quiet, cohort.zone))
        for name, cutoff in islice(schedule_of(cohort, mode).periods(after, later_than=later_than), count)
    ]


def categories_of(cohort: Cohort) -> list[CategoryView]:
    choices = cohort.tenant.choices
    return [
        CategoryView(
            type=name,
            label=choices.label(name),
            locked=category.locked,
            locked_channels=[channel.name for channel in choices.channels if category.leaves_no_choice(channel)],
            priority=category.priority,
            **{channel.name: mode_chosen(choices, cohort.preferences, name, channel) for channel in choices.channels},
        )
        for name, category in sorted(choices.categories.items())
    ]
