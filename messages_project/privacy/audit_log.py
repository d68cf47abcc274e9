"""Reading the audit log in order, and taking out of it what may not be kept."""

import time
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F

from messages_project.core.audit_log.models import AuditRecord
from messages_project.core.audit_log.recording import as_this_user, record
from messages_project.core.database.sql import execute, fetch
from messages_project.core.problems import Unavailable
from messages_project.core.web import cursors
from messages_project.privacy.schemas import AuditLogPage, AuditLogQuery, AuditRecordView

ROWS_AT_A_TIME = 2000
SECONDS_TO_WAIT = 2

# Which values changed stays, and so does who changed them.
_FORGET = """
    UPDATE messages_site_auditrecord
    SET person_id = NULL, changes = (
        SELECT coalesce(jsonb_object_agg(key, '"[erased]"'::jsonb), '{}') FROM jsonb_object_keys(changes) key
    )
    WHERE person_id = ANY(%(people)s::bigint[])
"""
_LAST_ID = "SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('messages_site_auditrecord', 'id')), 0)"
_WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'messages_site_auditrecord'::regclass AND mode = 'RowExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


def _last_settled_id() -> int:
    """No record with this id or a lower one can still appear, so a follower misses none.

    Whoever drew such an id had locked the table by then, and keeps that lock until they commit.
    """
    [(last,)] = fetch(_LAST_ID)
    writers, deadline = set(fetch(_WRITERS)), time.monotonic() + SECONDS_TO_WAIT
    while writers:
        if time.monotonic() > deadline:
            raise Unavailable("A long change is being recorded. Ask again shortly.")
        time.sleep(0.01)
        writers &= set(fetch(_WRITERS))
    return int(last)


def read_audit_log(query: AuditLogQuery) -> AuditLogPage:
    after = cursors.decode("audit log", query.cursor) if query.cursor else 0
    following = AuditRecord.objects.filter(pk__gt=after, pk__lte=_last_settled_id()).order_by("pk")
    named = following.select_related("person").annotate(key=F("tenant__key"))
    page, beyond = cursors.cut_page(list(named[: query.limit + 1]), query.limit, "audit log", lambda row: row.pk)
    copied = AuditRecordView.model_fields.keys() - {"tenant"}
    return AuditLogPage(
        items=[AuditRecordView(tenant=row.key, **{name: getattr(row, name) for name in copied}) for row in page],
        cursor=cursors.encode("audit log", page[-1].pk if page else after),
        more=bool(beyond),
        next=beyond,
    )


def forget_in_audit_log(people: Collection[int]) -> None:
    """Joins the caller's transaction."""
    execute(_FORGET, people=list(people))


def prune_audit_log(*, now: datetime) -> Iterator[str]:
    """A tenant's `retention` has no say, since an operator can change that."""
    if not settings.AUDIT_LOG_DAYS:
        return
    cutoff, pruned = now - timedelta(days=settings.AUDIT_LOG_DAYS), 0
    while True:
        pruned += (deleted := _prune_oldest(cutoff))
        if deleted < ROWS_AT_A_TIME:
            break
    if pruned:
        yield f"audit log: pruned {pruned:,} records"


@transaction.atomic(durable=True)
def _prune_oldest(cutoff: datetime) -> int:
    """It leaves a record, or one run with a short setting could empty the log unseen."""
    oldest = AuditRecord.objects.order_by("pk").values("pk")[:ROWS_AT_A_TIME]
    if deleted := AuditRecord.objects.filter(pk__in=oldest, at__lt=cutoff).delete()[0]:
        with as_this_user():
            record("audit_log.pruned", "the audit log", {"days": settings.AUDIT_LOG_DAYS, "records": deleted})
    return deleted
