"""Durable acceptance. REST and the broker both come through `accept`."""

import logging
import random
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import uuid4

from django.db import DataError, IntegrityError, OperationalError, connection, transaction
from psycopg.errors import DeadlockDetected, LockNotAvailable
from pydantic_core import to_json

from audiences.languages.speaking import installation_language
from messages_project.core.database.group_commit import GroupCommit
from messages_project.core.database.sql import Prepared, execute, fetch
from messages_project.core.problems import IdentityConflict, Problem, Unavailable
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from messages_project.core.web.callers import PublisherCaller
from publications.acceptance.access import Permission, permission_for
from publications.acceptance.amendments import amends_itself, checked_amendment, depends_on
from publications.acceptance.attachments import has_files, with_own_files
from publications.acceptance.templating import Templating
from publications.acceptance.tenant_rules import check_tenant_rules, is_stored
from publications.content import COLUMNS, columns_of
from publications.content.files import storage
from publications.content.sensitive import EXPIRES_AT, SENSITIVE_ON
from publications.content.translations import translation_rows
from publications.delivery.amending import amend_at_once
from publications.events import Event, read_event
from publications.models import Delivery, Publication
from publications.models.ledger import IS_URGENT
from publications.receipts import receipt_of, with_receipt
from publications.schemas import Acceptance, Progress, ReceiptView

logger = logging.getLogger(__name__)

# How long a request waits for an identity that another transaction is writing.
LOCKED_SECONDS = 1.0
# How long an insert waits where others would wait behind it.
BRIEF_SECONDS = 0.05
# Hashes of the identities of requests that waited in vain. Their repeats do not wait, and so tie up no threads.
_lately_locked: deque[int] = deque(maxlen=100)


class IdentityLocked(Unavailable, OperationalError):
    """Nothing was written. It is a database error too, so the broker's consumer keeps its messages and tries again."""


@dataclass(frozen=True)
class Accepted:
    publication: int
    receipt: ReceiptView
    is_new: bool


class _Written(NamedTuple):
    """An event that won its identity."""

    id: int
    is_sensitive: bool


# By each event's place in its request.
_Permitted = dict[int, tuple[Event, Permission]]
_Results = dict[int, Accepted | Problem]
_OnNew = Callable[[int], None] | None


# What is stored in place of a column of the event. The main text is in its tenant's language unless it names one.
_IN_PLACE_OF = {
    "language": """coalesce(
        language, (SELECT nullif(language, '') FROM audiences_tenant WHERE id = incoming.tenant_id), %(language)s
    )"""
}
_STORED = ", ".join(_IN_PLACE_OF.get(name, name) for name in COLUMNS)

# One statement, so one transaction. Ids are drawn in the order given, which is the order in an inbox.
# Rows go in by identity, so that overlapping batches wait for each other and never deadlock.
_WRITE_FOUR_ROWS = Prepared(f"""
    WITH incoming AS (
        SELECT nextval('publications_publication_id_seq') AS id, *, {SENSITIVE_ON} AS sensitive_on
        FROM json_to_recordset(%(rows)s) AS given(
            tenant_id bigint, publisher_id bigint, publisher text, accepted_at timestamptz,
            source text, event_id text, content_hash text, effective_at timestamptz,
            {", ".join(f"{name} {column.sql_type}" for name, column in COLUMNS.items())},
            state text, step text, expires_at timestamptz, tenants bigint[], receipt_id uuid, subscriber_id bigint,
            translations json, wordings json
        )
        -- It lasts for this statement's transaction, and costs no trip of its own.
        WHERE (SELECT set_config('lock_timeout', %(patience)s, true)) <> ''
    ), publication AS (
        INSERT INTO publications_publication
            (id, tenant_id, publisher_id, source, event_id, content_hash, effective_at, sensitive_on,
             {", ".join(COLUMNS)})
        SELECT id, tenant_id, publisher_id, source, event_id, content_hash, effective_at, sensitive_on, {_STORED}
        FROM incoming ORDER BY source, event_id, id
        ON CONFLICT (event_id, source) DO NOTHING
        RETURNING id, language AS main_language
    ), accepted AS (
        SELECT * FROM incoming JOIN publication USING (id)
    ), translation AS (
        INSERT INTO publications_translation
                (publication_id, language, title, body, url, actions, search_text, mail_subject, short)
            SELECT id, given.* FROM accepted, json_to_recordset(translations)
                AS given(language text, title text, body text, url text, actions jsonb, search_text text,
                         mail_subject text, short text)
        UNION ALL
            SELECT id, main_language, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM accepted
            WHERE cardinality(translated_into) > 0 AND main_language <> ALL(translated_into)
    ), wording AS (
        INSERT INTO publications_wording (publication_id, tenant_id, columns, translations)
        SELECT id, given.* FROM accepted,
            json_to_recordset(wordings) AS given(tenant_id bigint, columns jsonb, translations jsonb)
    ), delivery AS (
        INSERT INTO publications_delivery (publication_id, tenant_id, state, step, urgent, due_at, expires_at, tenants)
        SELECT id, tenant_id, state, step, {IS_URGENT}, effective_at, {EXPIRES_AT}, tenants FROM accepted
    ), receipt AS (
        INSERT INTO publications_receipt (publication_id, receipt_id, accepted_at, content_hash, publisher)
        SELECT id, receipt_id, accepted_at, content_hash, publisher FROM accepted
    ), notification AS (
        INSERT INTO publications_notification (publication_id, event_id, subscriber_id, armed_at, settled_at)
        SELECT id, receipt_id, subscriber_id, accepted_at, CASE WHEN subscriber_id IS NULL THEN accepted_at END
        FROM accepted
    )
    SELECT receipt_id, id, sensitive_on IS NOT NULL FROM accepted
""")

_REARM = """
    UPDATE publications_notification
    SET generation = generation + 1, settled_at = NULL,
        armed_at = CASE WHEN settled_at IS NULL THEN armed_at ELSE %(now)s END
    WHERE publication_id = %(publication)s AND subscriber_id IS NOT NULL
"""


def accept(
    caller: PublisherCaller, values: Sequence[Any], *, now: datetime, broadcast: bool = False, on_new: _OnNew = None
) -> list[Accepted | Problem]:
    """Owns its transaction, which has committed when this returns. Each event is judged on its own.

    `on_new` is called in that transaction, with the id of each new publication.
    """
    results: _Results = {}
    permitted: _Permitted = {}
    for place, value in enumerate(values):
        try:
            event = read_event(value, broadcast=broadcast)
            permitted[place] = event, permission_for(caller, event)
        except Problem as problem:
            results[place] = problem
    events = [event for event, _ in permitted.values()]
    as_one = on_new or amends_itself(events) or any(map(has_files, events))
    results |= _store_as_one(caller, permitted, now, on_new) if as_one else _judge_and_store(caller, permitted, now)
    for place, (event, _) in permitted.items():
        _log(caller, event, results[place])
    return [results[place] for place in range(len(values))]


def _store_as_one(caller: PublisherCaller, permitted: _Permitted, now: datetime, on_new: _OnNew) -> _Results:
    """Such a batch takes its locks in its own order. So where it meets another, it lets go and begins again."""
    deadline = time.monotonic() + LOCKED_SECONDS
    while True:
        try:
            return _store_in_transaction(caller, permitted, now, on_new)
        except OperationalError as error:
            has_met_another = isinstance(error, IdentityLocked) or isinstance(error.__cause__, DeadlockDetected)
            if not has_met_another or time.monotonic() > deadline:
                raise
        time.sleep(random.uniform(0, 2 * BRIEF_SECONDS))


@transaction.atomic(durable=True)
def _store_in_transaction(caller: PublisherCaller, permitted: _Permitted, now: datetime, on_new: _OnNew) -> _Results:
    results = _judge_and_store(caller, permitted, now)
    if amends_itself([event for event, _ in permitted.values()]):
        _amend(permitted, results, now)
    attaching = [results[place] for place, (event, _) in permitted.items() if has_files(event)]
    if accepted := [each for each in attaching if isinstance(each, Accepted)]:
        new = [each.publication for each in accepted if each.is_new]
        storage.use([each.publication for each in accepted], new=new, now=now)
    for each in results.values():
        if on_new and isinstance(each, Accepted) and each.is_new:
            on_new(each.publication)
    return results


def _amend(permitted: _Permitted, results: _Results, now: datetime) -> None:
    """Otherwise a worker could deliver an original, and mail it, before it came to the amendment."""
    amendments = [results[place] for place, (event, _) in permitted.items() if event.is_amendment]
    new = [each for each in amendments if isinstance(each, Accepted) and each.is_new]
    amend_at_once([each.publication for each in new], now=now)
    for each in new:
        if each.receipt.delivery:
            each.receipt.delivery.state = Delivery.State.DELIVERING


def _judge_and_store(caller: PublisherCaller, permitted: _Permitted, now: datetime) -> _Results:
    results: _Results = {}
    judged: _Permitted = {}
    templating = Templating()
    for place, (event, permission) in permitted.items():
        # What it depends on must have won or lost its identity before it can be judged.
        if event.is_amendment and any(depends_on(event, earlier) for earlier, _ in judged.values()):
            results |= _store(caller, judged, now)
            judged = {}
        try:
            templating.check_time()
            if event.is_amendment and not is_stored(event):
                event = checked_amendment(caller, event, permission)
            check_tenant_rules(event, permission)
            event = with_own_files(event, permission.tenant_id, caller.id)
            if filled := templating.content_if_new(caller, event, permission):
                judged[place] = filled, permission
            else:
                results[place] = _replay(event, permission, now)
        except Problem as problem:
            results[place] = problem
    return results | _store(caller, judged, now)


def _store(caller: PublisherCaller, permitted: _Permitted, now: datetime) -> _Results:
    results: _Results = {}
    rows = {place: _row(caller, *permitted[place], now) for place in permitted}
    writes = _write(list(rows.values()), now) if rows else []
    for (place, (event, permission)), written in zip(permitted.items(), writes, strict=True):
        if not written:
            results[place] = _replay(event, permission, now)
        elif event.tenant is None:
            results[place] = Accepted(written.id, receipt_of(_stored(event), with_delivery=True), is_new=True)
        else:
            results[place] = Accepted(written.id, _first_receipt(event, permission, rows[place], written), is_new=True)
    return results


def _log(caller: PublisherCaller, event: Event, result: Accepted | Problem) -> None:
    outcome = result.code if isinstance(result, Problem) else "accepted" if result.is_new else "replayed"
    identity = {"tenant": event.tenant, "source": event.source, "id": event.id}
    logger.info("publication", extra=identity | {"publisher": caller.name, "outcome": outcome})


def _first_step(event: Event) -> Delivery.NextStep:
    if event.is_amendment:
        return Delivery.NextStep.AMEND
    return Delivery.NextStep.DISCOVER if event.tenant else Delivery.NextStep.MAKE_CHILDREN


def _row(caller: PublisherCaller, event: Event, permission: Permission, now: datetime) -> dict[str, Any]:
    effective_at = max(event.deliver_at or now, now)
    return {
        "publisher_id": caller.id,
        "publisher": caller.name,
        "accepted_at": now,
        "tenant_id": permission.tenant_id,
        "source": event.source,
        "event_id": event.id,
        "content_hash": event.content_hash,
        **columns_of(event),
        "translations": translation_rows(event),
        "wordings": event.wordings or None,
        "effective_at": effective_at,
        "state": Delivery.State.SCHEDULED if effective_at > now else Delivery.State.PENDING,
        "step": _first_step(event),
        "expires_at": event.expires_at,
        "tenants": permission.broadcast_to,
        "receipt_id": uuid4(),
        "subscriber_id": permission.subscriber_id,
    }


def _identities(rows: list[dict[str, Any]]) -> int:
    return hash(tuple((row["source"], row["event_id"]) for row in rows))


def _insert(rows: list[dict[str, Any]], seconds: float = BRIEF_SECONDS) -> list[_Written | None]:
    try:
        values = {"rows": to_json(rows).decode(), "patience": f"{seconds}s", "language": installation_language()}
        won = {receipt_id: _Written(*written) for receipt_id, *written in fetch(_WRITE_FOUR_ROWS, **values)}
    except OperationalError as error:
        if isinstance(error.__cause__, LockNotAvailable):
            detail = "Another transaction is still writing an event with this source and id. Send it again."
            raise IdentityLocked(detail) from error
        raise
    return [won.get(row["receipt_id"]) for row in rows]


_insert_together = GroupCommit(_insert)


def _insert_alone(rows: list[dict[str, Any]]) -> list[_Written | None]:
    if _identities(rows) in _lately_locked:
        return _insert(rows, seconds=0.001)
    try:
        return _insert(rows, LOCKED_SECONDS)
    except IdentityLocked:
        _lately_locked.append(_identities(rows))
        raise


def _insert_one(row: dict[str, Any]) -> _Written | None:
    if _identities([row]) not in _lately_locked:
        # Then nothing was written, and the cause may be another request's event.
        with suppress(DataError, IntegrityError, IdentityLocked):
            return _insert_together(row)
    return _insert_alone([row])[0]


def _write(rows: list[dict[str, Any]], now: datetime) -> list[_Written | None]:
    """None for each whose identity was taken."""
    if connection.in_atomic_block:  # Other requests' events must not join a transaction that may yet fail.
        [(usual,)] = fetch("SHOW lock_timeout")
        written = _insert(rows)
        # The insert's brief wait is not for what follows it.
        execute("SELECT set_config('lock_timeout', %(usual)s, true)", usual=usual)
    else:
        is_small = len(rows) == 1 and not rows[0]["wordings"]
        written = [_insert_one(*rows)] if is_small else _insert_alone(rows)
    if any(written):
        wake_after_commit(Queue.DELIVERY)
    if any(row["subscriber_id"] for row in rows):
        wake_after_commit(Queue.OUTBOX)
    if any(row["expires_at"] and row["expires_at"] <= now for row in rows):
        wake_after_commit(Queue.UPKEEP)
    return written


def _first_receipt(event: Event, permission: Permission, row: dict[str, Any], written: _Written) -> ReceiptView:
    progress = Progress(state=row["state"], already_sent={} if event.replaces else None)
    return ReceiptView(
        source=event.source,
        id=event.id,
        tenant=event.tenant,
        sensitive=written.is_sensitive,
        acceptance=Acceptance(
            receipt_id=row["receipt_id"],
            accepted_at=row["accepted_at"],
            content_hash=event.content_hash,
            publisher=row["publisher"],
            template_version=event.template_version,
        ),
        delivery=progress if permission.sees_delivery else None,
    )


def _stored(event: Event) -> Publication:
    return with_receipt(Publication.objects).get(source=event.source, event_id=event.id)


def _replay(event: Event, permission: Permission, now: datetime) -> Accepted | Problem:
    first = _stored(event)
    if (first.tenant_id, first.content_hash) != (permission.tenant_id, event.content_hash):
        return IdentityConflict(
            "This source and id were already used for other content. Ids are global, across all tenants, "
            "and a publication cannot be changed. Give the event a new id."
        )
    if execute(_REARM, publication=first.pk, now=now):
        wake_after_commit(Queue.OUTBOX)
    return Accepted(first.pk, receipt_of(first, with_delivery=permission.sees_delivery), is_new=False)
