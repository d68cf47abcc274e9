"""The record of each call to a provider: written with a lease before the call, and given its result afterwards."""

import time
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import Error as DatabaseError
from django.db import transaction
from pydantic_core import to_json

from audiences.locks import lock_people
from digests.channels import Destination, Outgoing, Result
from digests.feedback.recording import record_bounce, settle_as_bounced
from digests.models import Attempt, Digest, Render
from digests.pacing import FailureKind
from digests.profiles import profile_for
from digests.sending.rounds import end_round, has_attempts_left
from digests.states import State
from digests.transitions import DigestChanges
from messages_project.core.database.group_commit import GroupCommit
from messages_project.core.database.sql import Prepared, execute
from messages_project.core.queue.work import storable

# A call may take one timeout to reach its point of no return, and another after it.
LEASE_MARGIN = timedelta(seconds=5)

_ATTEMPT = ("digest_id", "number", "allowed", "provider", "to", "render_hash", "started_at")
_BEGIN = Prepared(f"""
    WITH attempt AS (
        INSERT INTO digests_attempt
            (digest_id, number, allowed, provider, "to", render_hash, started_at, outcome, detail)
        SELECT digest_id, number, allowed, provider, "to", render_hash, started_at,
               'unknown', 'The attempt is under way.'
        FROM json_populate_recordset(NULL::digests_attempt, %(attempts)s)
    ), moved AS (
        INSERT INTO digests_transition (digest_id, origin, target, at, cause, actor)
        SELECT digest_id, origin, target, at, cause, actor
        FROM json_populate_recordset(NULL::digests_transition, %(moves)s)
    )
    UPDATE digests_digest digest SET {Digest.progress_assignments()}
    FROM json_populate_recordset(NULL::digests_digest, %(rows)s) given
    WHERE digest.id = given.id AND digest.id = ANY(%(ids)s::bigint[])
""")
# The lease stands in for the person's lock, which an import could hold for long. The attempt's row settles the race
# with a worker that gives up on the lease.
_FINISH = Prepared(f"""
    WITH attempt AS (
        UPDATE digests_attempt attempt
        SET outcome = told.outcome, detail = told.detail, provider_id = told.provider_id, finished_at = told.finished_at
        FROM json_populate_recordset(NULL::digests_attempt, %(results)s) told
        WHERE (attempt.digest_id, attempt.number) = (told.digest_id, told.number) AND attempt.finished_at IS NULL
          AND attempt.digest_id = ANY(%(ids)s::bigint[])
        RETURNING attempt.digest_id
    ), moved AS (
        INSERT INTO digests_transition (digest_id, origin, target, at, cause, actor)
        SELECT digest_id, origin, target, at, cause, actor
        FROM json_populate_recordset(NULL::digests_transition, %(moves)s) WHERE digest_id IN (TABLE attempt)
    )
    UPDATE digests_digest digest SET {Digest.progress_assignments()}
    FROM json_populate_recordset(NULL::digests_digest, %(rows)s) given
    WHERE digest.id = given.id AND digest.id = ANY(ARRAY(TABLE attempt))
""")
_PROLONG = """
    UPDATE digests_digest SET lease_until = %(until)s, due_at = %(until)s
    WHERE id = %(digest)s AND attempts_made = %(number)s AND lease_until IS NOT NULL
"""


def lease_from(now: datetime, digest: Digest) -> datetime:
    return now + 2 * profile_for(digest.tenant.digests, digest.mode).send_timeout + LEASE_MARGIN


def next_attempt(
    digest: Digest, render: Render, destination: Destination, changes: DigestChanges, *, calls_left: int, started: float
) -> Outgoing:
    """Counts it and sets its lease, for `record_attempts` to write. `started` is `changes.now` by `time.monotonic`."""
    profile, now = profile_for(digest.tenant.digests, digest.mode), changes.now
    digest.attempts_made += 1
    digest.calls_in_round, digest.calls_left = digest.calls_in_round + 1 if digest.calls_left else 1, calls_left
    digest.due_at = digest.lease_until = lease_from(now, digest)
    digest.first_attempt_at = digest.first_attempt_at or now
    changes.move(digest, State.SEND_PENDING, f"attempt {digest.attempts_made}")
    timeout = profile.send_timeout.total_seconds()
    attempt = Attempt(
        digest=digest,
        number=digest.attempts_made,
        allowed=profile.max_send_attempts,
        provider=destination.provider,
        to=destination.address,
        render_hash=render.hash,
        started_at=now,
    )
    return Outgoing(
        digest=digest,
        render=render,
        attempt=attempt,
        timeout=timeout,
        may_proceed=lambda: time.monotonic() < started + timeout + LEASE_MARGIN.total_seconds() / 2,
        destination=destination,
    )


def record_attempts(changes: DigestChanges, begun: Iterable[Outgoing]) -> None:
    """Saves the changes, and the attempts that they began, in one statement."""
    attempts = [{name: getattr(outgoing.attempt, name) for name in _ATTEMPT} for outgoing in begun]
    changes.save(_BEGIN, attempts=to_json(attempts).decode())


def prolong_attempt(digest: Digest, until: datetime) -> None:
    """One statement. It changes nothing if another worker has given up on the attempt."""
    execute(_PROLONG, until=until, digest=digest.pk, number=digest.attempts_made)


class _Ending(NamedTuple):
    """What an attempt's result does, not yet stored."""

    changes: DigestChanges
    result: dict[str, object]


def finish_attempt(digest: Digest, result: Result, *, ended: datetime, now: datetime) -> None:
    """A worker that comes back after another has given up on its attempt changes nothing."""
    if result.failure != FailureKind.GONE:
        _store([_ending(digest, result, ended=ended, now=now)])
        return
    with transaction.atomic(durable=True):
        lock_people([digest.person_id])
        if attempt := digest.attempts.filter(number=digest.attempts_made, finished_at=None).first():
            has_no_address = not record_bounce(attempt, result.detail, now=now)
            _store([_ending(digest, result, ended=ended, now=now, is_hopeless=has_no_address)])
            if has_no_address and digest.state == State.FAILED:
                settle_as_bounced(digest)


def finish_call(digest: Digest, result: Result, *, now: datetime) -> None:
    """Owns its transaction. Calls that succeed at the same moment share it."""
    if result.outcome != Attempt.Outcome.SENT:
        finish_attempt(digest, result, ended=now, now=now)
        return
    ending = _ending(digest, result, ended=now, now=now)
    try:
        _store_together(ending)
    except DatabaseError:  # It may have been another's, and a result that is lost costs a second copy.
        _store([ending])


def _ending(digest: Digest, result: Result, *, ended: datetime, now: datetime, is_hopeless: bool = False) -> _Ending:
    # While its attempt has no result, nothing else changes a digest, so the copy in hand is still current.
    changes = DigestChanges([digest], now=now)
    digest.lease_until = None
    digest.calls_accepted += result.outcome == Attempt.Outcome.SENT
    goes_on = result.failure == FailureKind.OUTDATED or (digest.calls_left and has_attempts_left(digest))
    if goes_on and not is_hopeless:
        digest.due_at = digest.first_attempt_at  # It keeps its place in line.
    else:
        end_round(digest, changes, cause=storable(result.cause or result.detail), ended=ended, is_hopeless=is_hopeless)
    told = {"outcome": result.outcome, "detail": storable(result.detail), "provider_id": storable(result.provider_id)}
    return _Ending(changes, {"digest_id": digest.pk, "number": digest.attempts_made, "finished_at": ended, **told})


def _store(endings: Sequence[_Ending]) -> Sequence[_Ending]:
    """One statement."""
    changes = DigestChanges.joined([ending.changes for ending in endings])
    changes.save(_FINISH, results=to_json([ending.result for ending in endings]).decode())
    return endings


_store_together = GroupCommit(_store)
