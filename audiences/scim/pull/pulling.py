"""The step that pulls a directory, and records what came of it as an observation."""

import logging
import time
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet, TextField
from django.db.models.expressions import RawSQL

from audiences.directory.settings import DirectorySettings, Pull
from audiences.directory.writing import lock_directory, raise_version
from audiences.models import Directory, Observation, Person, Tenant
from audiences.scim.pull.mirroring import mirror
from audiences.scim.pull.remote import DirectoryReader, IncompletePull, Outcome, Reading
from messages_project.core import clock
from messages_project.core.audit_log.recording import record_each
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from messages_project.core.queue.work import describe, step_errors, storable

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=45)
RENEW_SECONDS = 5.0
FIRST_RETRY = timedelta(seconds=15)
MOST_NOTES = 100

_SETTINGS_HASH = "encode(sha256(convert_to(audiences_tenant.directory::text, 'UTF8')), 'hex')"


def pulled_directories() -> QuerySet[Directory]:
    return Directory.objects.filter(tenant__directory__pull__has_key="url").select_related("tenant")


def pull_due(*, now: datetime) -> int:
    """Owns its transactions. Pulls one directory."""
    lapsed = _end_lapsed(now)
    if not (observation := _claim(now)):
        return lapsed
    settings = DirectorySettings.model_validate(observation.tenant.directory)
    assert settings.pull
    reader = DirectoryReader(settings.pull, settings.person_id, _Lease(observation).renew)
    try:
        try:
            reading = reader.read_twice()
        finally:
            observation.pages = reader.pages
        observation.users = len(reading.users)
        observation.groups = sum(bool(group.members) for group in reading.groups.values())
        _complete(observation, reading, settings, settings.pull)
    except Exception as error:
        if not isinstance(error, IncompletePull):
            logger.exception("The pull of %s failed, and will be tried again", observation.tenant)
            step_errors.get([]).append(error)
            error = IncompletePull(Outcome.FAILED, describe(error))
        with transaction.atomic(durable=True):
            _end_incomplete(lock_directory(observation.tenant_id), observation, error, clock.now())
    return 1


@transaction.atomic(durable=True)
def pull_soon(tenant_ids: list[int], *, now: datetime) -> int:
    """Owns its transaction. Returns how many of these tenants have a pull."""
    pulled = sorted(pulled_directories().filter(tenant__in=tenant_ids).values_list("pk", flat=True))
    for tenant_id in pulled:
        Directory.objects.filter(pk=tenant_id).update(next_pull_at=now)
    record_each("directory.pull_requested", Tenant.objects.filter(pk__in=pulled))
    wake_after_commit(Queue.DIRECTORIES)
    return len(pulled)


def _running() -> QuerySet[Observation]:
    return Observation.objects.filter(outcome=Outcome.RUNNING)


def _unclaimed(directories: QuerySet[Directory]) -> QuerySet[Directory]:
    return directories.select_for_update(no_key=True, skip_locked=True, of=["self"])


@transaction.atomic(durable=True)
def _claim(now: datetime) -> Observation | None:
    directories = pulled_directories().annotate(current_hash=RawSQL(_SETTINGS_HASH, [], TextField()))
    due = directories.filter(Q(next_pull_at__lte=now) | ~Q(settings_hash=RawSQL(_SETTINGS_HASH, [])))
    directory = _unclaimed(due.exclude(tenant__in=_running().values("tenant")).order_by("next_pull_at")).first()
    if directory is None:
        return None
    # A rival that read before this commits rechecks the row, and finds it no longer due.
    Directory.objects.filter(pk=directory.pk).update(next_pull_at=None, settings_hash=vars(directory)["current_hash"])
    url = directory.tenant.directory["pull"]["url"]
    return Observation.objects.create(tenant=directory.tenant, url=url, started_at=now, lease_until=now + LEASE)


class _Lease:
    def __init__(self, observation: Observation) -> None:
        self._row = _running().filter(pk=observation.pk)
        self._renewed_at = time.monotonic()

    def renew(self) -> None:
        if time.monotonic() >= self._renewed_at + RENEW_SECONDS:
            if not self._row.update(lease_until=clock.now() + LEASE):
                raise IncompletePull(Outcome.INTERRUPTED, "The lease has lapsed.")
            self._renewed_at = time.monotonic()


@transaction.atomic(durable=True)
def _end_lapsed(now: datetime) -> int:
    """A worker that is writing the mirror renews no lease, but it holds the directory's lock."""
    lapsed = _running().filter(lease_until__lte=now)
    directories = list(_unclaimed(Directory.objects.filter(tenant__in=lapsed.values("tenant"))))
    reason = IncompletePull(
        Outcome.INTERRUPTED, "The worker stopped without a word: it was killed, or lost the database."
    )
    for directory in directories:
        for observation in lapsed.filter(tenant=directory.pk):
            _end_incomplete(directory, observation, reason, now)
    return len(directories)


def _end(observation: Observation, outcome: Outcome, detail: str, now: datetime) -> bool:
    """False if its lease lapsed, and another worker has ended it."""
    counts = {name: getattr(observation, name) for name in ("pages", "users", "groups")}
    return bool(_running().filter(pk=observation.pk).update(outcome=outcome, detail=detail, ended_at=now, **counts))


def _end_incomplete(directory: Directory, observation: Observation, reason: IncompletePull, now: datetime) -> None:
    pull = DirectorySettings.model_validate(observation.tenant.directory).pull
    detail = str(reason).replace(pull.token, "[token]") if pull and pull.token else str(reason)
    if _end(observation, reason.outcome, storable(detail), now):
        logger.warning("The pull of %s is incomplete: %s", observation.tenant, storable(detail))
        backoff = FIRST_RETRY * 2 ** min(directory.incomplete_pulls, 10)
        if pull is None or (reason.outcome == Outcome.INTERRUPTED and not directory.incomplete_pulls):
            backoff = timedelta(0)
        directory.next_pull_at = directory.next_pull_at or now + (min(backoff, pull.every) if pull else backoff)
        directory.incomplete_pulls += 1
        directory.save(update_fields=["next_pull_at", "incomplete_pulls"])


def _refuse_if_suddenly_empty(observation: Observation) -> None:
    if not observation.users and Person.objects.filter(tenant=observation.tenant_id, active=True).exists():
        raise IncompletePull(
            Outcome.EMPTY,
            "The directory lists no users, and the tenant has people. Check what the token may read. "
            "If that is meant, leave one user in it, even an inactive one.",
        )
    if not observation.groups:
        earlier = Observation.objects.filter(tenant=observation.tenant_id, outcome=Outcome.COMPLETE)
        if (last := earlier.order_by("pk").last()) and last.url == observation.url and (last.groups or 0) > 1:
            raise IncompletePull(
                Outcome.EMPTY,
                f"The directory lists no group with members, and it had {last.groups}. Check what the token may read. "
                "If that is meant, leave one member in one group for one pull.",
            )


@transaction.atomic(durable=True)
def _complete(observation: Observation, reading: Reading, settings: DirectorySettings, pull: Pull) -> None:
    tenant = observation.tenant
    directory = lock_directory(tenant.pk)
    current = DirectorySettings.model_validate(directory.tenant.directory)
    if (current.pull and current.pull.url, current.person_id) != (pull.url, settings.person_id):
        raise IncompletePull(Outcome.INTERRUPTED, "The tenant's settings changed during the pull.")
    if not _running().filter(pk=observation.pk).exists():
        return
    _refuse_if_suddenly_empty(observation)
    notes: list[str] = []
    counts = mirror(tenant, reading, source=pull.source, id_attribute=settings.person_id, notes=notes, now=clock.now())

    now = clock.now()
    people = ", ".join(f"{number} {what}" for what, number in counts.model_dump().items())
    _end(observation, Outcome.COMPLETE, f"Two passes agreed. People: {people}.", now)
    shown = notes[:MOST_NOTES] + [f"And {len(notes) - MOST_NOTES} more."] * (len(notes) > MOST_NOTES)
    Observation.objects.filter(pk=observation.pk).update(notes="\n".join(map(storable, shown)))
    Directory.objects.filter(pk=tenant.pk).update(
        pulled_at=now,
        pulled_from=pull.source,
        incomplete_pulls=0,
        next_pull_at=directory.next_pull_at or now + pull.every,
    )
    # Even with no change: a delivery may have found the directory stale a moment ago.
    raise_version(tenant.pk)
