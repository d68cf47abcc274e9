"""A digest's page: all that happened to it, in order."""

from datetime import datetime
from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.utils.html import escape

from digests.buffering.entries import last_entries
from digests.buffering.outcomes import entry_outcome
from digests.models import Digest, Entry, Feedback, Render
from digests.queries import entries_of
from digests.sending.sent_texts import is_corrected, sent_texts
from digests.states import State
from digests.transitions import SYSTEM
from publications.content import latest_revision, load_amendments

ENTRIES_PER_PAGE = 50
# Of things at the same instant, the order in which they came about.
_ORDER = [
    "opened",
    "spill-in",
    "spill-out",
    "closed",
    "render",
    "retried",
    "attempt",
    "move",
    "feedback",
    "clicked",
    "unsubscribed",
    "carried-over",
]


class TimelineEvent(NamedTuple):
    at: datetime
    kind: str
    row: Any


def timeline(digest: Digest) -> list[TimelineEvent]:
    moments = [
        TimelineEvent(digest.opened_at, "opened", digest),
        *(TimelineEvent(spill.at, "spill-in", spill) for spill in digest.spills_received.order_by("pk")),
        *(TimelineEvent(spill.at, "spill-out", spill) for spill in digest.spills.order_by("pk")),
        *(
            TimelineEvent(each.created_at, "render", each)
            for each in digest.renders.defer("text", "html").order_by("pk")
        ),
        *(TimelineEvent(attempt.started_at, "attempt", attempt) for attempt in digest.attempts.order_by("number")),
        *(
            TimelineEvent(each.at, "feedback", each)
            for each in Feedback.objects.filter(attempt__digest=digest).order_by("pk")
        ),
    ]
    # A move to `rendered` or `send_pending` is told by its render or its attempt.
    for move in digest.transitions.exclude(target__in=[State.RENDERED, State.SEND_PENDING]).order_by("pk"):
        moments.append(TimelineEvent(move.at, "closed" if move.target == State.CLOSED else "move", move))
    retries = digest.transitions.filter(target=State.SEND_PENDING).exclude(actor=SYSTEM)
    moments += [TimelineEvent(move.at, "retried", move) for move in retries.order_by("pk")]
    clicked = entries_of(digest).exclude(clicked_at=None).defer("publication__body", "publication__attributes_json")
    # A provider's report names no entry, and is told already.
    reported = [each.at for each in moments if each.kind == "feedback" and each.row.kind == Feedback.Kind.CLICKED]
    moments += [
        TimelineEvent(at, "clicked", each) for each in clicked if (at := each.clicked_at) and at not in reported
    ]
    left = digest.entries.exclude(unsubscribed_at=None).values_list("unsubscribed_at", flat=True).distinct()
    moments += [TimelineEvent(at, "unsubscribed", digest) for at in left if at]
    if digest.carried_over_at:
        moments.append(TimelineEvent(digest.carried_over_at, "carried-over", digest))
    # By the second, since steps that follow each other read their clocks in no particular order.
    return sorted(moments, key=lambda moment: (moment.at.replace(microsecond=0), _ORDER.index(moment.kind)))


def page_of_entries(digest: Digest, number: str | None) -> dict[str, Any]:
    entries = entries_of(digest).defer("publication__body", "publication__attributes_json")
    page = Paginator(entries, ENTRIES_PER_PAGE).get_page(number)
    moved = [entry.publication_id for entry in page if entry.outcome in Entry.SUCCEEDED]
    now_in = dict(last_entries(digest, moved).values_list("publication", "digest"))
    load_amendments(publications := [entry.publication for entry in page])
    sent = sent_texts(digest, publications)
    return {
        "page": page,
        "entries": [
            {
                "row": entry,
                "title": latest_revision(entry.publication).title_for_operators,
                "is_corrected": is_corrected(entry.publication),
                "sent_text": sent.get(entry.publication_id),
                "outcome": entry_outcome(entry.outcome, digest.state, entry.publication.delivery),
                "now_in": now_in.get(entry.publication_id) if entry.outcome in Entry.SUCCEEDED else None,
            }
            for entry in page
        ],
    }


def without_secrets(text: str, render: Render) -> str:
    """The unsubscribe link works for whoever holds it."""
    key = render.digest.person.unsubscribe_key
    for secret in filter(None, (render.unsubscribe_url, escape(render.unsubscribe_url), key.hex, str(key))):
        text = text.replace(secret, "#hidden")
    return text
