"""`messages erase`: forgets a person or a tenant, in short transactions. An interrupted one can be run again."""

import time
from collections.abc import Collection
from datetime import datetime
from functools import partial
from typing import Literal

from django.db import transaction
from django.db.models import F

from audiences.directory.writing import lock_directory, raise_version
from audiences.locks import lock_people
from audiences.models import Directory, Observation, Person, Tenant
from audiences.suppressions import pass_on_suppressions
from digests.models import Digest
from digests.pruning import prune_digests
from inbox.items.pruning import prune_items
from inbox.models import Item
from messages_project.core import caching
from messages_project.core.audit_log.recording import record, record_each
from messages_project.core.database.tables import declared_models
from messages_project.privacy.actors import broadcasts_to, forget_actors, sent_to
from messages_project.privacy.audit_log import forget_in_audit_log
from messages_project.privacy.mentions import (
    forget_as_managers,
    forget_as_reply_addresses,
    forget_in_audiences,
    names_of,
)
from messages_project.privacy.retention import (
    PEOPLE_AT_A_TIME,
    ROWS_AT_A_TIME,
    forget_spent_broadcasts,
    forget_unused_content,
    in_chunks,
    remove_in_batches,
)
from publications.activity.pruning import hide_pending_records
from publications.content.files.storage import remove_unused_files
from publications.delivery.ownership import lock
from publications.delivery.retraction import retract
from publications.models import Delivery, Enrollment, Grant, ProvisionedTenant, Publication, Record


def _delete_declared(owner: Literal["person", "tenant"], ids: Collection[int]) -> None:
    """Deletes their rows from every table that its app declares as theirs. A person's own row goes last."""
    for model, table in sorted(declared_models().items(), key=lambda pair: pair[0] is Person):
        if lookup := getattr(table, owner):
            model._default_manager.filter(**{f"{lookup}__in": ids}).delete()


def erase_people(tenant: Tenant, people: Collection[int], *, now: datetime) -> None:
    """Owns its transactions. Their ids are needed to find what names them, so that goes before they do."""
    _deactivate(tenant, people)
    forget_actors(sent_to(tenant), names := names_of(tenant, people), now=now)
    forget_in_audiences(tenant, names)
    forget_as_reply_addresses(sent_to(tenant), names, now=now)
    forget_as_managers(tenant, people)
    _erase_what_is_theirs(tenant, people, now=now)


@transaction.atomic(durable=True)
def _deactivate(tenant: Tenant, people: Collection[int]) -> None:
    """So that nothing new arrives for them."""
    lock_directory(tenant.pk)
    lock_people(people)
    Person.objects.filter(pk__in=people).update(active=False)


def _erase_what_is_theirs(tenant: Tenant, people: Collection[int], *, now: datetime) -> None:
    digests, items = Digest.objects.filter(person__in=people), Item.objects.filter(person__in=people)
    remove_items = partial(prune_items, now=now, leave_tombstones=False)
    remove_in_batches(digests, prune_digests)
    remove_in_batches(items, remove_items)

    with transaction.atomic(durable=True):
        lock_directory(tenant.pk)
        lock_people(people)
        # A directory may have made them active again meanwhile.
        prune_digests(digests)
        remove_items(items)
        record_each("person.erased", Person.objects.filter(pk__in=people).only("tenant"))
        forget_in_audit_log(people)
        # What a pull left out is noted in words, which may name them.
        Observation.objects.filter(tenant=tenant).exclude(notes="").update(notes="")
        pass_on_suppressions(tenant, people)
        hide_pending_records(person__in=people)
        _delete_declared("person", people)
        raise_version(tenant.pk)


def erase_tenant(tenant: Tenant, *, now: datetime) -> None:
    """Owns its transactions. Its key stays, since the ledger points at it."""
    with transaction.atomic(durable=True):
        for permits in (Enrollment, Grant, ProvisionedTenant):
            permits.objects.filter(tenant=tenant).delete()
        Tenant(pk=tenant.pk, key=tenant.key).save()
        record("tenant.erased", tenant)
    # Until then a running server may still accept under an enrollment that it remembers.
    time.sleep(2 * caching.KEPT_SECONDS)

    unfinished = Delivery.objects.filter(tenant=tenant, step__isnull=False)
    for ids in in_chunks(unfinished, ROWS_AT_A_TIME):
        for publication_id in ids:
            retract(publication_id, now=now)
    # Beforehand, since those of a person are removed under the lock of the feed's head.
    for positions in in_chunks(Record.objects.filter(tenant=tenant), ROWS_AT_A_TIME):
        Record.objects.filter(pk__in=positions).delete()
    for people in in_chunks(Person.objects.filter(tenant=tenant), PEOPLE_AT_A_TIME):
        _deactivate(tenant, people)
        # Its own events lose all their content below. A broadcast's stays for the other tenants.
        forget_actors(broadcasts_to(tenant), names := names_of(tenant, people), now=now)
        forget_as_reply_addresses(broadcasts_to(tenant), names, now=now)
        _erase_what_is_theirs(tenant, people, now=now)
    # Nothing is left for a sweep to find, and nobody to tell.
    walks = [Delivery.NextStep.SWEEP, Delivery.NextStep.ANNOUNCE]
    for ids in in_chunks(unfinished.filter(step__in=walks), ROWS_AT_A_TIME):
        with transaction.atomic(durable=True):
            lock(swept := Delivery.objects.filter(pk__in=ids))
            swept.update(step=None, due_at=None, batches_swept=F("batches_done"))
    # Before its files go, so that no content is left that names one.
    forget_unused_content(Publication.objects.filter(tenant=tenant), now=now)
    list(remove_unused_files(now=now))  # In short transactions, and not under the directory's lock.
    hide_pending_records(tenant__in=[tenant.pk])  # Apart, so that no other tenant's activity waits for the rest.
    with transaction.atomic(durable=True):
        directory = lock_directory(tenant.pk)
        _delete_declared("tenant", [tenant.pk])
        Directory(tenant=tenant, version=directory.version + 1).save()
    forget_spent_broadcasts(now=now)
