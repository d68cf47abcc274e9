"""Removes sensitive content and mail a day after nothing needs them, whatever a tenant's retention says."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from audiences.locks import lock_people
from digests.models import Entry
from digests.pruning import forget_renders, spent_sensitive_renders
from inbox.models import Item
from messages_project.privacy.retention import ROWS_AT_A_TIME, in_chunks
from publications.models import Batch, Publication
from publications.pruning import forget_content

KEPT = timedelta(days=1)


def _held() -> QuerySet[Publication]:
    """Relies on publication_sensitive."""
    return Publication.objects.filter(sensitive_on__isnull=False, pruned_at=None)


def _unneeded_since(cutoff: datetime) -> QuerySet[Publication]:
    """An item needs it for as long as it stands, and a digest until it is finished, even if it failed."""
    this = OuterRef("pk")
    items = Item.objects.filter(Q(removed_at=None) | Q(removed_at__gt=cutoff), publication=this)
    unfinished = Q(digest__finished_at=None) | Q(digest__finished_at__gt=cutoff)
    entries = Entry.objects.filter(unfinished, publication=this).exclude(outcome__in=Entry.SUCCEEDED)
    return _held().filter(
        # One that was withdrawn while it was scheduled never takes effect.
        Q(delivery__withdrawn_at__lte=cutoff) | Q(delivery__withdrawn_at=None, effective_at__lte=cutoff),
        ~Exists(items),
        ~Exists(entries),
        ~Exists(Batch.objects.filter(delivery=this, processed_at__gt=cutoff)),
        ~Exists(Publication.objects.filter(parent=this, pruned_at=None)),
        # A correction is what its original shows.
        ~Exists(_held().filter(event_id=OuterRef("replaces"), source=OuterRef("source"))),
        delivery__step=None,
    )


@transaction.atomic(durable=True)
def _forget(publication_ids: list[int], *, now: datetime) -> int:
    forgotten = forget_content(publication_ids, now=now)
    # An item that was withdrawn keeps its row, which has a copy of these two.
    copies = Item.objects.filter(publication__in=publication_ids).exclude(subject=None, actor_key=None)
    lock_people(set(copies.values_list("person", flat=True)))
    copies.update(subject=None, actor_key=None)
    return forgotten


def remove_sensitive_content(*, now: datetime) -> Iterator[str]:
    """Owns its transactions. Yields a line if it removed something."""
    cutoff, contents = now - KEPT, 0
    # Children free their broadcast, and an original its corrections.
    while removed := sum(_forget(ids, now=now) for ids in in_chunks(_unneeded_since(cutoff), ROWS_AT_A_TIME)):
        contents += removed
    messages = sum(forget_renders(ids, now=now) for ids in in_chunks(spent_sensitive_renders(cutoff), ROWS_AT_A_TIME))
    if contents or messages:
        yield f"sensitive: removed {contents:,} contents, {messages:,} stored messages"
