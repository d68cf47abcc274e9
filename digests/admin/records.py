from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.db.models import Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils.html import format_html
from django.views.decorators.clickjacking import xframe_options_sameorigin

from audiences.routing.channels import CHANNELS, MODES, PAUSED
from digests.addresses.finding import people_known_as
from digests.admin.actions import carry_over, close_now, release, retry_now
from digests.admin.names import in_a_sentence, message_name, noun_of, with_subjects
from digests.admin.timeline import page_of_entries, timeline, without_secrets
from digests.composing.short import read_short
from digests.models import Attempt, Digest, Entry
from digests.operations import can_be_carried_over, foresee_carry_over, foresee_closing, may_have_arrived
from digests.states import TERMINAL, State
from messages_project.core import clock
from messages_project.core.admin.base import TenantFilter
from messages_project.core.admin.display import (
    PERSON_COLUMN,
    badge_column,
    cause_column,
    link_column,
    moment,
    person_name,
    quoted,
    shortened,
    text_column,
    time_column,
)
from messages_project.core.admin.large import RecordAdmin
from messages_project.core.admin.paging import Through
from messages_project.core.admin.scope import scope_of
from messages_project.core.web.cursors import parse_id
from publications.admin.ledger import (
    PERSON_OR_EVENT,
    PUBLICATION_COLUMN,
    publications_called,
)
from publications.admin.titles import WITH_TITLES, title_of
from publications.content.files.storage import attached_to

# A mail keeps its inline styles, and can run nothing and fetch nothing, even if it is opened outside its frame.
MAIL_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"


class _FixedFilter(admin.SimpleListFilter):
    """Django's own filter on a text column reads the whole table to find its values."""

    values: Iterable[str]

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(value), value.replace("_", " ").capitalize()) for value in self.values]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (value := self.value()) is None:
            return queryset
        return self.narrow(queryset, value) if value in self.values else queryset.none()

    def narrow(self, rows: QuerySet[Any], value: str) -> QuerySet[Any]:
        return rows.filter(**{str(self.parameter_name): value})


class ChannelFilter(_FixedFilter):
    title = parameter_name = "channel"
    values = CHANNELS

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, channel.label) for name, channel in CHANNELS.items()]


class ModeFilter(_FixedFilter):
    title = parameter_name = "mode"
    values = [mode for mode in MODES if mode != "off"] + [PAUSED]


class DigestStateFilter(_FixedFilter):
    title = parameter_name = "state"
    values = list(State)

    def narrow(self, rows: QuerySet[Digest], value: str) -> QuerySet[Digest]:
        """The second condition is that of digest_finished."""
        return rows.filter(state=value, finished_at__isnull=False) if value in TERMINAL else rows.filter(state=value)


class AttentionFilter(_FixedFilter):
    title, parameter_name = "problem", "attention"
    values = ["not_carried_over", "may_have_arrived", "keeps_raising"]

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return list((dict(super().lookups(request, model_admin)) | {"not_carried_over": "Not sent again"}).items())

    def narrow(self, rows: QuerySet[Digest], value: str) -> QuerySet[Digest]:
        if value == "keeps_raising":
            return rows.filter(failures__gt=0)
        failed = can_be_carried_over(rows)
        return may_have_arrived(failed) if value == "may_have_arrived" else failed


class FinishedFilter(_FixedFilter):
    title = parameter_name = "finished"
    values = {"past_hour": timedelta(hours=1), "past_day": timedelta(days=1), "past_week": timedelta(weeks=1)}

    def narrow(self, rows: QuerySet[Digest], value: str) -> QuerySet[Digest]:
        return rows.filter(state__in=TERMINAL, finished_at__gte=clock.now() - self.values[value])


def _people(request: HttpRequest, id_or_address: str) -> set[int]:
    return people_known_as(scope_of(request).ids(), id_or_address)


def _action_on(digest: Digest) -> dict[str, Any]:
    is_open, alone = digest.state == State.BUFFERING, Digest.objects.filter(pk=digest.pk)
    effect = (foresee_closing if is_open else foresee_carry_over)(alone, clock.now())
    action = "close_now" if is_open else "carry_over"
    return {"action": action, "can_act": bool(effect.digests), "unsent": effect.left_out.listed()}


class _ByDigest(RecordAdmin[Any]):
    """An entry or an attempt is shown on its digest's page."""

    tenant_path = "digest__tenant"
    newest_through = [Through("digest")]
    grouped_by = "message"
    reader_path = "person"
    record_template = "admin/console/digest.html"
    search_fields = ["pk"]

    def record_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        digest = row if isinstance(row, Digest) else row.digest
        render = digest.renders.order_by("pk").last() if digest.channel_record.composer else None
        render = render and render.for_operators()
        return {
            "title": message_name(digest),
            "noun": noun_of(digest.channel_record),
            "digest": digest,
            "timeline": timeline(digest),
            "render": render,
            "short": render and digest.channel_record.registers_addresses and read_short(render),
            "has_mail": render and not digest.channel_record.registers_addresses,
            "attached": render and render.attached and attached_to([render.attached]).get(render.attached),
            **_action_on(digest),
            "mail_text": render and without_secrets(render.text, render),
            **page_of_entries(digest, request.GET.get("page")),
        }


_WHY_THEY_WAIT = Prefetch(
    "attempts",
    Attempt.objects.filter(digest__state=State.SEND_PENDING).only("digest", "detail").order_by("-number"),
    to_attr="tried",
)


@admin.register(Digest)
class DigestAdmin(_ByDigest):
    singular, plural = "message", "messages"
    tenant_path = "tenant"
    newest_through, grouped_by = [Through()], ""
    list_display = [
        "message",
        badge_column("state", "state"),
        PERSON_COLUMN,
        text_column("tenant", "tenant"),
        "due",
        text_column("attempts_made", "tries"),
        "note",
    ]
    prefetched = ["person", *with_subjects(), _WHY_THEY_WAIT]
    list_filter = [AttentionFilter, DigestStateFilter, FinishedFilter, ModeFilter, ChannelFilter, TenantFilter]
    link_lookups = ("person", "cause")
    search_help_text = "A person’s id or address, a message’s number, a send token or a Message-ID."
    actions = [carry_over, close_now, retry_now]

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        token = term.removeprefix("<").partition("@")[0]
        return [Q(person__in=_people(request, term)), Q(send_token=token), Q(pk=parse_id(term) or 0)]

    def name_of(self, row: Digest) -> str:
        return in_a_sentence(row)

    def message(self, digest: Digest) -> str:
        return format_html("<bdi>{}</bdi>", shortened(message_name(digest)))

    def due(self, digest: Digest) -> str:
        is_held = digest.state in (State.SEND_PENDING, State.DEFERRED)
        return moment(digest.due_at if is_held and digest.due_at else digest.cutoff)

    @admin.display(description="cause")
    def note(self, digest: Any) -> str:
        if digest.carried_over_at:
            return f"{digest.cause} Sent again by {digest.carried_over_by}."
        return digest.cause or digest.error or (digest.tried[0].detail if digest.tried else "")

    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(xframe_options_sameorigin(self.mail))
        return [path("<str:object_id>/mail/<int:render_id>/", view, name="digests_digest_mail"), *super().get_urls()]

    def mail(self, request: HttpRequest, object_id: str, render_id: int) -> HttpResponse:
        render = get_object_or_404(self.access(request, object_id).renders, pk=render_id).for_operators()
        # A sandbox opens no window, so with this its links do nothing.
        html = without_secrets(render.html, render) + '<base target="_blank">'
        return HttpResponse(html, headers={"Content-Security-Policy": MAIL_POLICY})


@admin.register(Entry)
class EntryAdmin(_ByDigest):
    list_display = [
        PUBLICATION_COLUMN,
        badge_column("outcome", "outcome"),
        PERSON_COLUMN,
        link_column("digest", "message", message_name),
        badge_column("digest.state", "its state"),
        cause_column("detail", "detail"),
    ]
    list_display_links = None
    prefetched = ["person", *with_subjects("digest__"), WITH_TITLES]
    list_filter = ["outcome", TenantFilter]
    link_lookups = ("detail", "publication")
    search_help_text = PERSON_OR_EVENT
    actions = [release]

    def name_of(self, row: Entry) -> str:
        return f"the entry {quoted(title_of(row.publication))} for {person_name(row.person)}"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Entry]:
        entries = super().get_queryset(request)
        # A publication's entries are found through one_last_entry, as in a search.
        return entries.exclude(outcome__in=Entry.SUCCEEDED) if "publication" in request.GET else entries

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        """An event is found through one_last_entry, which leaves out entries that have a successor."""
        return [
            Q(digest__person__in=_people(request, term)),
            Q(publication__in=publications_called(term)) & ~Q(outcome__in=Entry.SUCCEEDED),
        ]


@admin.register(Attempt)
class AttemptAdmin(_ByDigest):
    reader_path = "digest.person"
    list_display = [
        link_column("digest", "message", message_name),
        badge_column("outcome", "outcome"),
        text_column("number", "try"),
        text_column("to", "to"),
        time_column("started_at", "started"),
        cause_column("detail", "the provider’s words"),
    ]
    list_display_links = None
    prefetched = with_subjects("digest__")
    list_filter = ["outcome", TenantFilter]
    search_help_text = "A person’s id or address."

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        return [Q(digest__person__in=_people(request, term))]
