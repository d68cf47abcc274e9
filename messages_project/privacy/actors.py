"""Takes an erased person's name off what they did, which other people's inboxes and messages would go on showing.

One short transaction hides the actor from readers, by wrapping it in an object that has no `id`. The copies are then
removed a batch of readers at a time, and the wrapped actor last. So an interrupted erasure finds its work again.
"""

from collections.abc import Collection, Iterator
from datetime import datetime

from django.db import transaction
from django.db.models import Exists, JSONField, OuterRef, Q, QuerySet, Value
from django.db.models.fields.json import KT

from audiences.locks import lock_people
from audiences.models import Tenant
from digests.pruning import forget_renders_naming
from inbox.items.sink import InboxSink
from messages_project.privacy.retention import ROWS_AT_A_TIME, in_chunks
from messages_project.privacy.templated import reword
from publications.delivery.batches import PEOPLE_PER_TRANSACTION
from publications.delivery.ownership import lock
from publications.delivery.sinks import Holders
from publications.models import Amended, Batch, Delivery, Publication
from publications.pruning import rewriting

EVENTS_AT_A_TIME = 100
_WRAPPER = "erasing"


def broadcasts_to(tenant: Tenant) -> Q:
    """With their corrections. A resolution names no tenants, so it counts for each."""
    original = Publication.objects.filter(source=OuterRef("source"), event_id=OuterRef("replaces"))
    reaches = Q(delivery__tenants__contains=[tenant.pk]) | Q(resolves__isnull=False)
    return Q(reaches | Exists(original.filter(reaches)), tenant=None)


def sent_to(tenant: Tenant) -> Q:
    return Q(tenant=tenant, parent=None) | broadcasts_to(tenant)


def _whose_actor(among: Q, **lookups: object) -> QuerySet[Publication]:
    """Relies on publication_by_actor."""
    return Publication.objects.filter(among, actor__isnull=False).alias(key=KT("actor__id")).filter(**lookups)


def acted_by(among: Q, external_ids: Collection[str]) -> QuerySet[Publication]:
    return _whose_actor(among, key__in=external_ids)


@transaction.atomic(durable=True)
def _hide(act_ids: list[int]) -> None:
    with rewriting(act_ids, "actor") as events:
        for act, data in events:
            if data.pop("actor", None):
                act.actor = {_WRAPPER: act.actor}
                # Under the broadcast's lock, without which no child is made.
                act.children.filter(pruned_at=None).update(actor=act.actor)


def _readers(publication_ids: Collection[int]) -> Iterator[list[Holders]]:
    """As many as one transaction takes."""
    with transaction.atomic(durable=True):  # Waits out a batch that read the actor before it was hidden.
        lock(Delivery.objects.filter(pk__in=publication_ids))
    batches = Batch.objects.filter(delivery__in=publication_ids, processed_at__isnull=False)
    some: list[Holders] = []
    for batch_ids in in_chunks(batches, EVENTS_AT_A_TIME):
        for row in Batch.objects.filter(pk__in=batch_ids).values_list("delivery", "people"):
            some.append(Holders(*row))
            if sum(len(each.people) for each in some) >= PEOPLE_PER_TRANSACTION:
                yield some
                some = []
    if some:
        yield some


def _tell_readers(showing: Q, latest: int, *, now: datetime) -> Iterator[list[Holders]]:
    """Feeds and threads follow as they do for a correction. Yields those who have just been told."""
    for publication_ids in in_chunks(Publication.objects.filter(showing), ROWS_AT_A_TIME):
        for holders in _readers(publication_ids):
            with transaction.atomic(durable=True):
                lock_people({person for each in holders for person in each.people})
                InboxSink().correct(holders, latest, now=now)
            yield holders


def remove_copies(acts: list[Publication], names: set[str] | None, *, now: datetime) -> None:
    """Empties the stored messages that hold these events and say one of the names, or all of them for None."""
    if originals := [act.original().pk for act in acts]:
        for holders in _tell_readers(Q(pk__in=originals) | Q(parent__in=originals), max(originals), now=now):
            # A render is made under its person's lock, so all that can have the name are stored by now.
            forget_renders_naming(names, holders, now=now)


def _tell_of_resolutions(acts: list[Publication], *, now: datetime) -> None:
    """An item shows the title of what resolved it. No stored message does."""
    for original in {act.original().pk for act in acts}:
        for resolved in in_chunks(Amended.objects.filter(resolution=original), ROWS_AT_A_TIME):
            list(_tell_readers(Q(pk__in=resolved) | Q(parent__in=resolved), original, now=now))


def forget_actors(among: Q, external_ids: Collection[str], *, now: datetime) -> None:
    """Owns its transactions. The content hash stays, so a replay is still known."""
    for act_ids in in_chunks(acted_by(among, external_ids), EVENTS_AT_A_TIME):
        _hide(act_ids)
    hidden = _whose_actor(among, key__isnull=True, actor__has_key=_WRAPPER)
    for act_ids in in_chunks(hidden, EVENTS_AT_A_TIME):
        found = list(hidden.filter(pk__in=act_ids).only("source", "event_id", "replaces", "actor"))
        # A template may have written any part of a name, in any letters, so all its copies go.
        remove_copies(reworded := [act for act in found if reword(act)], None, now=now)
        _tell_of_resolutions(reworded, now=now)
        actors = [act.actor[_WRAPPER] for act in found if act.actor]
        names = {actor[member] for actor in actors for member in ("id", "name", "avatar_url") if actor.get(member)}
        remove_copies([act for act in found if act not in reworded], names, now=now)
        # JSON's null and not SQL's: a correction that has yet to hold must still replace the actor before it.
        acts = Publication.objects.filter(Q(pk__in=act_ids) | Q(parent__in=act_ids), pruned_at=None)
        acts.update(actor=Value(None, JSONField()))
