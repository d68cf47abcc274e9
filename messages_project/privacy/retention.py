"""`messages prune`: follows each tenant's `retention`, in short transactions, while the service runs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Exists, Model, OuterRef, Q, QuerySet

from audiences.locks import lock_people
from audiences.models import Address, Observation, Person, Suppression, Tenant
from audiences.retention import Retention
from audiences.routing.channels import PUSH
from audiences.suppressions import GONE_DEVICES_KEPT, is_suppressed, unused_suppressions
from digests.models import Entry
from digests.pruning import old_digests, prune_digests
from inbox.items.pruning import old_items, prune_items
from inbox.models import Item, SummaryEntry
from messages_project.core.database.sql import is_among
from messages_project.core.database.threads import side_by_side
from messages_project.monitoring import backlog, dismissals
from messages_project.privacy.audit_log import prune_audit_log
from publications.activity.pruning import remove_old_records
from publications.content.files.storage import remove_unused_files
from publications.models import Amended, Publication
from publications.pruning import forget_content

PEOPLE_AT_A_TIME, CONNECTIONS = 1000, 2
ROWS_AT_A_TIME = 2000
OBSERVATIONS_KEPT = timedelta(days=30)

Row = TypeVar("Row", bound=Model)


def in_chunks(rows: QuerySet[Any], size: int) -> Iterator[list[int]]:
    """Their ids, in order, with no cursor left open between chunks."""
    ids = [0]
    while ids := list(rows.filter(pk__gt=ids[-1]).order_by("pk").values_list("pk", flat=True)[:size]):
        yield ids


def remove_in_batches(rows: QuerySet[Row], remove: Callable[[QuerySet[Row]], int]) -> int:
    """Owns its transactions. Takes rows that have a `person`, and reads each batch again under their locks."""
    removed = 0
    while candidates := dict(rows.values_list("pk", "person")[:ROWS_AT_A_TIME]):
        with transaction.atomic(durable=True):
            lock_people(set(candidates.values()))
            removed += remove(rows.filter(is_among(rows.model, "id", candidates)))
        if len(candidates) < ROWS_AT_A_TIME:
            break
    return removed


def forget_unused_content(publications: QuerySet[Publication], *, now: datetime) -> int:
    """Leaves those that have a step to come, or that an item, an entry, a child or an original still shows."""
    kept = Publication.objects.filter(pruned_at=None)
    this = {"publication": OuterRef("pk")}
    unused = publications.filter(
        ~Exists(Item.objects.filter(**this)),
        ~Exists(SummaryEntry.objects.filter(**this)),
        ~Exists(Entry.objects.filter(**this).exclude(outcome__in=Entry.SUCCEEDED)),
        ~Exists(kept.filter(parent=OuterRef("pk"))),
        Q(replaces=None) | ~Exists(kept.filter(source=OuterRef("source"), event_id=OuterRef("replaces"))),
        Q(resolves=None) | ~Exists(kept.filter(amended__resolution=OuterRef("pk"))),
        delivery__step=None,
        pruned_at=None,
    )
    # Each kind is freed by the going of those before it, and a resolution may have corrections of its own.
    kinds = (Q(replaces=None, resolves=None), Q(resolves__isnull=False), Q(replaces__isnull=False))
    chunks = (ids for kind in kinds for ids in in_chunks(unused.filter(kind), ROWS_AT_A_TIME))
    return sum(forget_content(ids, now=now) for ids in chunks)


def forget_spent_broadcasts(*, now: datetime) -> int:
    """A broadcast has no retention of its own. Its content goes when that of all its children, or originals, has."""
    has_children = Exists(Publication.objects.filter(parent=OuterRef("pk")))
    has_originals = Q(replaces__isnull=False) | Exists(Amended.objects.filter(resolution=OuterRef("pk")))
    return forget_unused_content(Publication.objects.filter(has_originals | has_children, tenant=None), now=now)


def forget_old_observations(*, now: datetime) -> int:
    """A tenant's latest complete one stays: the next pull is judged against it."""
    later = Observation.objects.filter(tenant=OuterRef("tenant"), pk__gt=OuterRef("pk"))
    is_superseded = ~Q(outcome=Observation.Outcome.COMPLETE) | Exists(
        later.filter(outcome=Observation.Outcome.COMPLETE)
    )
    old = Observation.objects.filter(is_superseded, ended_at__lt=now - OBSERVATIONS_KEPT)
    return sum(Observation.objects.filter(pk__in=ids).delete()[0] for ids in in_chunks(old, ROWS_AT_A_TIME))


def remove_gone_devices(*, now: datetime) -> Iterator[str]:
    """Whatever a tenant's `retention` says. The suppression goes last, or the device would be called again."""
    long_gone = {"since__lt": now - GONE_DEVICES_KEPT}
    devices = Address.objects.filter(is_suppressed(**long_gone), channel=PUSH.name)
    removed = remove_in_batches(devices, lambda rows: rows.delete()[0])
    Suppression.objects.filter(channel=PUSH.name, **long_gone).delete()
    if removed:
        yield f"devices: removed {removed:,} that were gone"


def _prune_people(chunks: Sequence[list[int]], retention: Retention, now: datetime) -> Counter[str]:
    pruned: Counter[str] = Counter()
    for people in chunks:
        if cutoff := retention.cutoff("items", now):
            pruned["items"] += remove_in_batches(old_items(people, cutoff), partial(prune_items, now=now))
        if cutoff := retention.cutoff("digests", now):
            pruned["digests"] += remove_in_batches(old_digests(people, cutoff, now), prune_digests)
    return pruned


def prune_tenant(tenant: Tenant, *, now: datetime) -> Counter[str]:
    retention = Retention.model_validate(tenant.retention)
    chunks = list(in_chunks(Person.objects.filter(tenant=tenant), PEOPLE_AT_A_TIME))
    pruned = sum(
        side_by_side(partial(_prune_people, retention=retention, now=now), chunks, CONNECTIONS), Counter[str]()
    )
    if cutoff := retention.cutoff("digests", now):
        pruned["suppressions"] += unused_suppressions(tenant, cutoff).delete()[0]
    if cutoff := retention.cutoff("content", now):
        old = Publication.objects.filter(tenant=tenant, effective_at__lt=cutoff)
        pruned["contents"] += forget_unused_content(old, now=now)
    return +pruned


def prune(*, now: datetime) -> Iterator[str]:
    """Yields a line for each tenant that lost something."""
    for tenant in Tenant.objects.exclude(retention={}).order_by("key"):
        if pruned := prune_tenant(tenant, now=now):
            yield f"{tenant}: pruned {', '.join(f'{count:,} {what}' for what, count in pruned.items())}"
    yield from remove_old_records(now=now)
    yield from prune_audit_log(now=now)
    yield from remove_gone_devices(now=now)
    yield from remove_unused_files(now=now)
    for model in backlog.TROUBLE:
        dismissals.forget_orphans(model)
    if observations := forget_old_observations(now=now):
        yield f"directories: pruned {observations:,} observations"
    if broadcasts := forget_spent_broadcasts(now=now):
        yield f"broadcasts: pruned {broadcasts:,} contents"
