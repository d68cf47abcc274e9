"""Incomplete deliveries wait here, and go back to discovery only when what they lack has turned up.

One that finds no news is parked until its day ends, with a hash of each name that it awaits. When a directory has
changed, the hashes of its new names are looked up, so the other deliveries are neither read nor written.
"""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import F

from audiences.directory.settings import directory_states
from audiences.models import Directory, Group, Person
from audiences.names import fold
from messages_project.core.database.sql import execute, fetch
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from publications.delivery.discovery import with_names_found
from publications.delivery.ownership import StepLine, save_progress
from publications.models import Delivery

DELIVERIES_AT_A_TIME, NAMES_AT_A_TIME, DIRECTORIES_AT_A_TIME = 500, 5000, 20

_DUE = StepLine(
    Delivery.NextStep.AWAIT_DIRECTORY,
    limit=DELIVERIES_AT_A_TIME,
    size="coalesce(pg_column_size(unknown), 0)",
    budget=50_000,
)
# One worker at a time. Otherwise a name could be looked up just before the delivery that awaits it is parked.
_TAKE_OVER = "SELECT pg_try_advisory_xact_lock(hashtext('messages: follow directories'))"
# Relies on delivery_awaiting.
_PARKED = """
    SELECT publication_id FROM unnest(%(hashes)s::bigint[]) hash, LATERAL (
        SELECT publication_id FROM publications_delivery
        WHERE awaited @> ARRAY[hash] AND directory_version < %(version)s OFFSET 0
    ) parked
    LIMIT %(limit)s
"""
_UNPARK = """
    UPDATE publications_delivery SET awaited = NULL, due_at = %(now)s WHERE publication_id = ANY(ARRAY(
        SELECT publication_id FROM publications_delivery
        WHERE publication_id = ANY(%(ids)s::bigint[]) AND awaited IS NOT NULL ORDER BY 1 FOR NO KEY UPDATE
    ))
"""


def _hash(tenant_id: int, kind: str, key: str = "") -> int:
    """Two names that share one cost a needless look, and no more."""
    return int.from_bytes(hashlib.blake2b(f"{tenant_id} {kind} {key}".encode(), digest_size=8).digest(), signed=True)


@transaction.atomic(durable=True)
def follow_directories(*, now: datetime) -> int:
    """Owns its transaction. Sends incomplete deliveries back to discovery, or gives up on them after a day."""
    [(is_mine,)] = fetch(_TAKE_OVER)
    if not is_mine:
        return 0
    # Relies on directory_changed.
    changed = Directory.objects.filter(version__gt=F("followed_version")).order_by("followed_version")
    directories = list(changed.select_for_update(no_key=True, skip_locked=True)[:DIRECTORIES_AT_A_TIME])
    for directory in directories:
        _unpark_for_new_names(directory, now)
    if deliveries := _DUE.claim(now=now):
        _look_again(deliveries, now)
    return len(directories) + len(deliveries)


def _unpark_for_new_names(directory: Directory, now: datetime) -> None:
    """People are added under the directory's lock, so their ids rise. A group can be renamed or approved at any age."""
    tenant, people = directory.pk, Person.objects.filter(tenant=directory.pk)
    if Delivery.objects.filter(tenant=tenant, state=Delivery.State.INCOMPLETE).exists():
        newcomers = people.filter(pk__gt=directory.followed_person).order_by("pk")[:NAMES_AT_A_TIME]
        names = dict(newcomers.values_list("pk", "external_id"))
        settings = directory_states([tenant], now=now)[tenant].settings
        groups = Group.objects.filter(tenant=tenant, kind=Group.Kind.GROUP).values_list("key", flat=True)
        hashes = [
            _hash(tenant, "any change"),
            *(_hash(tenant, "person", name) for name in names.values()),
            *(_hash(tenant, "group", key) for key in groups if settings.approves(key)),
        ]
        parked = [pk for (pk,) in fetch(_PARKED, hashes=hashes, version=directory.version, limit=DELIVERIES_AT_A_TIME)]
        execute(_UNPARK, ids=parked, now=now)
        if len(parked) == DELIVERIES_AT_A_TIME:
            return
        if len(names) == NAMES_AT_A_TIME:
            Directory.objects.filter(pk=tenant).update(followed_person=max(names))
            return
    newest = people.order_by("-pk").values_list("pk", flat=True).first()
    Directory.objects.filter(pk=tenant).update(followed_version=directory.version, followed_person=newest or 0)


def _look_again(deliveries: Sequence[Delivery], now: datetime) -> None:
    # Read before the names: a version that is too old only causes one more look.
    directories = directory_states({delivery.tenant_id or 0 for delivery in deliveries}, now=now)
    found = with_names_found(deliveries, directories)
    for delivery in deliveries:
        tenant = delivery.tenant_id or 0
        # While a directory is incomplete, a name that it has found stays missing, and its people may still grow.
        any_change_matters = delivery.reason == Delivery.Reason.DIRECTORY_INCOMPLETE or delivery.pk in found
        delivery.awaited = None
        if delivery.retry_until and delivery.retry_until <= now:
            delivery.step = delivery.due_at = None
        elif any_change_matters and delivery.directory_version != directories[tenant].version:
            delivery.step, delivery.due_at = Delivery.NextStep.DISCOVER, now
            wake_after_commit(Queue.DELIVERY)
        else:
            delivery.awaited = [_hash(tenant, "any change")] if any_change_matters else _hashes_of(delivery)
            delivery.due_at, delivery.directory_version = delivery.retry_until, directories[tenant].version
    save_progress(deliveries)


def _hashes_of(delivery: Delivery) -> list[int]:
    tenant, unknown = delivery.tenant_id or 0, delivery.unknown or {}
    return [
        *(_hash(tenant, "person", name) for name in unknown.get("people", ())),
        *(_hash(tenant, "group", fold(name)) for name in unknown.get("groups", ())),
    ]
