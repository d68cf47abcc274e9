"""The one way in which a digest changes state. The caller holds its person's lock."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from pydantic_core import to_json

from audiences.models import Person
from audiences.routing.channels import Channel
from digests.models import TO_CLOSE, TO_RENDER, Digest, Entry
from digests.states import TERMINAL, State, check_move
from messages_project.core.database.sql import Prepared, columns, execute, fetch, instance
from messages_project.core.queue.turns import Turns
from messages_project.core.queue.wakeups import Queue, wake
from messages_project.core.queue.work import work_on
from publications.activity.writing import INSERT_COUNTS, INSERT_GIVEN_COUNTS, INSERT_RECORDS, Key, as_rows, counter

SYSTEM = "system"

_MOVES = """
    INSERT INTO digests_transition (digest_id, origin, target, at, cause, actor)
    SELECT digest_id, origin, target, at, cause, actor
    FROM json_populate_recordset(NULL::digests_transition, %(moves)s)
"""
_UPDATE = f"""
    UPDATE digests_digest digest SET {Digest.progress_assignments()}
    FROM json_populate_recordset(NULL::digests_digest, %(rows)s) given
    WHERE digest.id = given.id AND digest.id = ANY(%(ids)s::bigint[])
"""
_SAVE = Prepared(f"WITH moved AS ({_MOVES}) {_UPDATE}")
# Relies on entries_of_digest. With the outcome or an order in this query, it could be planned over one_last_entry.
_ITS_ENTRIES = "(SELECT publication_id, outcome FROM digests_entry WHERE digest_id = ended.id OFFSET 0) entry"
# The record of a failure also lists what was quarantined, which has been counted already.
_SAVE_AND_RECORD = Prepared(f"""
    WITH moved AS ({_MOVES}), saved AS (
        {_UPDATE}
        RETURNING digest.id, digest.state, digest.finished_at, digest.tenant_id, digest.person_id, digest.channel
    ), ended AS (
        SELECT * FROM saved WHERE id = ANY(%(ended)s::bigint[])
    ), counted AS ({INSERT_GIVEN_COUNTS}), failed AS (
        {INSERT_COUNTS}
        SELECT unnest(ARRAY(
            SELECT publication_id FROM {_ITS_ENTRIES} WHERE {Entry.WAS_CARRIED}
        )), channel, state, 1
        FROM ended WHERE state = 'failed'
    )
    {INSERT_RECORDS}
    SELECT state, finished_at, tenant_id, person_id, channel, ARRAY(
        SELECT publication_id FROM {_ITS_ENTRIES}
        WHERE {Entry.WAS_CARRIED} OR outcome = 'quarantined' AND state = 'failed'
        ORDER BY publication_id
    ), nullif(state, 'failed'), NULL
    FROM ended
""")
_LOCK_PEOPLE = Prepared("""
    SELECT wanted FROM unnest(%(digests)s::bigint[]) wanted, LATERAL (
        SELECT FROM audiences_person WHERE id = (SELECT person_id FROM digests_digest WHERE id = wanted)
        FOR NO KEY UPDATE SKIP LOCKED
    ) person
    LIMIT %(count)s
""")
_READ_AGAIN = Prepared(f"""
    SELECT {columns(Digest, "d")}, {columns(Person, "p")}
    FROM digests_digest d JOIN audiences_person p ON p.id = d.person_id
    WHERE d.id = ANY(%(digests)s::bigint[]) AND d.state = %(state)s AND d.due_at <= %(now)s
""")
# A claim ends with the digest that brings it to this many entries, so no other waits behind a very full one.
ENTRIES_PER_TRANSACTION = 2000
_ENTRIES = f"""(
    SELECT count(*) FROM (
        SELECT FROM digests_entry WHERE digest_id = digests_digest.id LIMIT {ENTRIES_PER_TRANSACTION}
    ) entries
)"""
# A thread with a full claim may be busy for seconds, and the wake-up that it answered may have been for other work.
_turns = partial(Turns, budget=ENTRIES_PER_TRANSACTION, when_full=lambda: wake(Queue.DIGESTS))
_TURNS = {
    State.BUFFERING: _turns(replace(TO_CLOSE, size=_ENTRIES)),
    State.CLOSED: _turns(replace(TO_RENDER, size=_ENTRIES), is_slow=True),
}


class DigestChanges:
    """Collects the moves of some digests. Nothing is written until `save`."""

    def __init__(self, digests: Sequence[Digest], *, now: datetime, actor: str = SYSTEM) -> None:
        self.now = now
        self._digests = digests
        self._actor = actor
        self._moves: list[dict[str, Any]] = []
        self._ended: list[int] = []
        self._counts: Counter[Key] = Counter()

    def count(self, digest: Digest, name: str, label: str) -> None:
        """For the metrics."""
        self._counts[counter(digest.tenant_id, digest.channel, name, label, self.now)] += 1

    def move(self, digest: Digest, target: State, cause: str) -> None:
        check_move(digest.state, target)
        move = {"digest_id": digest.pk, "origin": digest.state, "target": target, "cause": cause}
        self._moves.append(move | {"at": self.now, "actor": self._actor})
        digest.state = target
        if target in TERMINAL:
            digest.due_at, digest.finished_at = None, self.now
            self.count(digest, "digests", target)
        if target in (State.SENT, State.FAILED):
            self._ended.append(digest.pk)
        if target == State.FAILED:
            digest.cause = cause

    def save(self) -> None:
        """Writes the digests as they now are, with their moves, and the records of those that were sent or failed."""
        if self._digests:
            rows = to_json([digest.progress() for digest in self._digests]).decode()
            ids = [digest.pk for digest in self._digests]
            saved = {"rows": rows, "moves": to_json(self._moves).decode(), "ids": ids}
            if self._counts:
                execute(_SAVE_AND_RECORD, **saved, ended=self._ended, counts=as_rows(self._counts))
            else:
                execute(_SAVE, **saved)


def sending_queue(channel: Channel) -> Queue:
    return Queue.MAIL if channel.calls_network else Queue.DIGESTS


def lock_people_of(digest_ids: list[int], count: int) -> list[int]:
    """Locks the people of the first `count` of these digests whose people are free, and returns those digests."""
    return [digest_id for (digest_id,) in fetch(_LOCK_PEOPLE, digests=digest_ids, count=count)]


def work_on_due(state: State, do: Callable[[list[Digest]], object], *, now: datetime, limit: int) -> int:
    """Owns its transactions. Takes such digests in turn, passing over people whose locks are held."""

    def lock(ids: list[int], count: int) -> list[Digest]:
        digests = []
        # Read again under the locks, since another worker may have got to one first.
        for row in fetch(_READ_AGAIN, digests=lock_people_of(ids, count), state=state.value, now=now):
            values = iter(row)
            digests.append(instance(Digest, values))
            digests[-1].person = instance(Person, values)
        return digests

    def claim(among: list[int] | None) -> list[Digest]:
        return _TURNS[state].claim(lock, now=now, limit=limit) if among is None else lock(among, limit)

    return work_on(Digest.objects.filter(state=state, due_at__lte=now), claim=claim, do=do, now=now).claimed
