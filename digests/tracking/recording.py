"""What people do with a message after it has left: open it, follow its links, or unsubscribe.

Each counts once for a publication, a person and a channel, so it is kept on the last entry of those.
"""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db import transaction

from audiences.locks import lock_people
from audiences.models import Person
from audiences.routing.channels import EMAIL
from digests.buffering.counting import change_entries
from digests.buffering.entries import last_entries
from digests.models import Attempt, Digest, Entry, Feedback
from messages_project.core.database.sql import execute
from publications.activity.writing import record

# A reader is waiting for the redirect, and matters more than the count.
PATIENCE = "1s"
# A digest that failed may have arrived all the same, and have been carried over since.
_CARRIED = (Entry.Outcome.INCLUDED, Entry.Outcome.BOUNCED, Entry.Outcome.CARRIED_OVER)


def _carried_by(digest: Digest, category: str | None = None) -> list[int]:
    """The ids of the publications in its message."""
    entries = digest.entries.filter(outcome__in=_CARRIED, **{"publication__type": category} if category else {})
    return list(entries.order_by("pk").values_list("publication", flat=True))


def _record(digest: Digest, type: str, publications: Sequence[int], now: datetime) -> None:
    tenant_id, person_id = digest.tenant_id, digest.person_id
    record(type, tenant_id=tenant_id, person_id=person_id, channel=digest.channel, publications=publications, now=now)


def _stamp(digest: Digest, publications: Sequence[int], column: str, now: datetime) -> None:
    unstamped = last_entries(digest, publications).filter(**{column: None})
    change_entries(unstamped.values_list("pk", flat=True), **{column: now})


def _record_click(digest: Digest, publications: Sequence[int], now: datetime) -> None:
    entries = dict(last_entries(digest, publications).values_list("pk", "clicked_at"))
    if entries and not any(entries.values()):
        change_entries(entries, clicked_at=now)
        _record(digest, "clicked", publications, now)


def record_report(attempt: Attempt, kind: str, *, now: datetime) -> None:
    """Joins a transaction that holds the person's lock. Takes a provider's first report of its kind on a digest."""
    digest = attempt.digest
    if kind == Feedback.Kind.CLICKED:  # It may have been on any entry that the message showed.
        for listed, shown in digest.renders.filter(hash=attempt.render_hash).values_list("publications", "shown")[:1]:
            _record_click(digest, listed[:shown], now)
        return
    _record(digest, kind, publications := _carried_by(digest), now)
    if kind == Feedback.Kind.OPENED:
        _stamp(digest, publications, "opened_at", now)


@transaction.atomic(durable=True)
def record_followed_link(digest_id: int, publication_id: int, *, now: datetime) -> None:
    """Owns its transaction. A repeat takes no lock. Raises a database error if the person's is held for long."""
    execute(f"SET LOCAL lock_timeout = '{PATIENCE}'")
    digest = Digest.objects.filter(pk=digest_id, entries__publication=publication_id).first()
    if digest and last_entries(digest, [publication_id]).filter(clicked_at=None).exists():
        lock_people([digest.person_id])
        _record_click(digest, [publication_id], now)


def record_unsubscribes(
    person_ids: Collection[int],
    *,
    channel: str = EMAIL.name,
    category: str | None = None,
    digest_id: int | None = None,
    now: datetime,
) -> None:
    """Joins the transaction that unsubscribes them. `digest_id` is what a link named, and may be no mail of theirs."""
    for person_id, tenant_id in Person.objects.filter(pk__in=person_ids).order_by("pk").values_list("pk", "tenant"):
        publications = []
        if digest_id and (mail := Digest.objects.filter(pk=digest_id, person=person_id, channel=channel).first()):
            publications = _carried_by(mail, category) if mail.attempts_made else []
            _stamp(mail, publications, "unsubscribed_at", now)
        record(
            "unsubscribed",
            tenant_id=tenant_id,
            person_id=person_id,
            channel=channel,
            publications=publications,
            details={"category": category} if category else None,
            now=now,
        )
