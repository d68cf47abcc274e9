"""The record of each call to a provider: written with a lease before the call, and given its result afterwards."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import Error as DatabaseError
from pydantic_core import to_json

from audiences.routing.cohorts import cohort_of
from digests.addresses.destinations import address_book
from digests.buffering.review import review
from digests.channels import Destination, Outgoing, Result
from digests.channels.attachments import Attachment
from digests.composing.staleness import is_stale
from digests.feedback.recording import record_bounce, settle_if_bounced
from digests.limits.circuits import BEYOND_ITS_ADDRESS, FailureKind, Scope
from digests.models import Attempt, Digest, Render
from digests.sending.admission import Admission
from digests.sending.plans import Plan
from digests.states import State
from digests.transitions import DigestChanges
from messages_project.core.database.sql import Prepared, execute, fetch
from messages_project.core.queue.work import storable

# A call may take one timeout to reach its point of no return, and another after it.
LEASE_MARGIN = timedelta(seconds=5)
NO_RESULT = "The worker recorded no result before its lease ended."

# The lease stands in for the person's lock, which an import could hold for long. The attempt's row settles the race
# with a worker that gives up on the lease. A result with no outcome is that of a message which was never offered.
_ITS_ATTEMPT = """
    (attempt.digest_id, attempt.number, attempt.started_at) = (told.digest_id, told.number, told.started_at)
    AND attempt.finished_at IS NULL AND attempt.digest_id = ANY(%(ids)s::bigint[])
"""
_FINISH = Prepared(f"""
    WITH told AS (
        SELECT * FROM json_populate_recordset(NULL::digests_attempt, %(results)s)
    ), finished AS (
        UPDATE digests_attempt attempt
        SET outcome = told.outcome, detail = told.detail, provider_id = told.provider_id,
            finished_at = told.finished_at, retry_at = told.retry_at
        FROM told WHERE told.outcome IS NOT NULL AND {_ITS_ATTEMPT}
        RETURNING attempt.digest_id
    ), withdrawn AS (
        DELETE FROM digests_attempt attempt USING told
        WHERE told.outcome IS NULL AND {_ITS_ATTEMPT}
          AND (SELECT true FROM digests_feedback WHERE attempt_id = attempt.id LIMIT 1) IS NULL
        RETURNING attempt.digest_id
    )
    TABLE finished UNION ALL TABLE withdrawn
""")
_PROLONG = """
    UPDATE digests_digest SET lease_until = %(until)s, due_at = %(until)s
    WHERE id = %(digest)s AND attempts_made = %(number)s AND lease_until IS NOT NULL
"""


@dataclass(eq=False)
class Call:
    """The last of its plan's attempts, while that has no result."""

    plan: Plan
    render: Render
    destination: Destination
    scope: Scope
    tested: frozenset[Scope] = frozenset()
    is_retry: bool = False  # Of a digest that stays `send_pending`.
    queued_at: float = 0  # By the monotonic clock.
    attachments: Sequence[Attachment] = ()

    @property
    def attempt(self) -> Attempt:
        return self.plan.attempts[-1]

    @property
    def attached_bytes(self) -> int:
        return sum(len(each.content) for each in self.attachments) if self.attachments else 0

    def outgoing(self, clock: Callable[[], datetime], is_fresh: Callable[[], bool]) -> Outgoing:
        digest, timeout = self.plan.digest, self.plan.profile.send_timeout
        last_moment = self.attempt.started_at + timeout + LEASE_MARGIN / 2

        def keep_alive() -> None:
            """If the database does not answer, the call goes on, and its lease may end."""
            with suppress(DatabaseError):
                execute(_PROLONG, until=_lease_from(clock(), self.plan), digest=digest.pk, number=self.attempt.number)

        def still_stands() -> bool:
            with suppress(DatabaseError):
                if not is_fresh():
                    cohort = cohort_of(digest.person_id)
                    entries = review([digest], {digest.person_id: cohort}, now=clock()).kept[digest]
                    return not is_stale(self.render, digest, entries, cohort)
            return True

        return Outgoing(
            digest=digest,
            render=self.render,
            attempt=self.attempt,
            timeout=timeout.total_seconds(),
            may_proceed=lambda: clock() < last_moment,
            keep_alive=keep_alive,
            destination=self.destination,
            still_stands=still_stands,
            attachments=self.attachments,
        )


class Ending(NamedTuple):
    call: Call
    result: Result
    at: datetime

    @property
    def rest(self) -> timedelta | None:
        """For its address."""
        return self.result.retry_after if self.result.failure in (FailureKind.BUSY, FailureKind.ADDRESS_BUSY) else None

    @property
    def needs_the_person(self) -> bool:
        """Whether storing it may change an address or an entry."""
        fails_late = self.call.plan.digest.state == State.SENT and self.result.outcome != Attempt.Outcome.SENT
        return self.result.is_dispatch and (self.result.failure == FailureKind.GONE or bool(self.rest) or fails_late)


def _lease_from(now: datetime, plan: Plan) -> datetime:
    return now + 2 * plan.profile.send_timeout + LEASE_MARGIN


def begin_attempt(
    plan: Plan, render: Render, destination: Destination, scope: Scope, admission: Admission, changes: DigestChanges
) -> Call:
    """Counts it and sets its lease. The caller writes both."""
    digest, now = plan.digest, changes.now
    is_retry = digest.state == State.SEND_PENDING and digest.attempts_made > 0
    digest.attempts_made += 1
    digest.due_at = digest.lease_until = _lease_from(now, plan)
    digest.first_attempt_at = digest.first_attempt_at or now
    if digest.state not in (State.SEND_PENDING, State.SENT):
        changes.move(digest, State.SEND_PENDING, f"attempt {digest.attempts_made}")
    attempt = Attempt(
        digest=digest,
        number=digest.attempts_made,
        allowed=plan.profile.max_send_attempts,
        provider=scope.provider,
        to=destination.address,
        render_hash=render.hash,
        started_at=now,
        outcome=Attempt.Outcome.UNKNOWN,
        detail="The attempt is under way.",
        provider_id="",
    )
    plan.attempts.append(attempt)
    return Call(plan, render, destination, scope, admission.admit(scope), is_retry)


def stop_trying(digest: Digest, changes: DigestChanges, cause: str, *, blamed: str = "") -> None:
    digest.due_at, digest.line = None, ""
    if digest.state != State.SENT:
        changes.move(digest, State.FAILED, cause)
        digest.line = blamed


def give_up_on_leases(plans: Sequence[Plan], admission: Admission) -> None:
    """Their workers died, or hang."""
    endings = []
    for plan in plans:
        last = plan.attempts[-1]
        called = Destination(last.provider, last.to)
        call = Call(plan, plan.digest.latest_render, called, Scope(last.provider), is_retry=last.number > 1)
        endings.append(Ending(call, Result.unknown(NO_RESULT), plan.digest.lease_until or admission.now))
    if endings:
        finish_attempts(endings, admission)


def finish_attempts(endings: Sequence[Ending], admission: Admission) -> None:
    """Joins a transaction that holds the locks of the people who are needed. It can be run again if that fails.

    A worker that comes back after another has given up on its attempt changes nothing.
    """
    by_digest = {ending.call.attempt.digest_id: ending for ending in endings}
    results = to_json(list(map(_told, endings))).decode()
    # While its attempt has no result, nothing else changes a digest, so the one in hand is still current.
    digests = [copy(by_digest[pk].call.plan.digest) for (pk,) in fetch(_FINISH, results=results, ids=list(by_digest))]
    changes = DigestChanges(digests, now=admission.now)
    for digest in digests:
        ending = by_digest[digest.pk]
        plan, digest.lease_until, changes.now = replace(ending.call.plan, digest=digest), None, ending.at
        if ending.result.is_dispatch:
            changes.count(digest, "attempts", ending.result.outcome)
            _move_on(plan, ending, admission, changes)
        else:
            plan.attempts, digest.attempts_made = plan.attempts[:-1], digest.attempts_made - 1
            digest.first_attempt_at = digest.first_attempt_at if plan.attempts else None
            admission.line_up(plan)
    changes.save()


def _told(ending: Ending) -> dict[str, object]:
    (call, result, ended), attempt = ending, ending.call.attempt
    attempt.outcome, attempt.finished_at = result.outcome, ended
    if result.outcome != Attempt.Outcome.SENT and result.failure != FailureKind.OUTDATED:
        backoff = call.plan.backoff(call.destination.provider, call.destination.address)
        attempt.retry_at = ended + max(backoff, result.retry_after or backoff)
    which = {name: getattr(attempt, name) for name in ("digest_id", "number", "started_at", "finished_at", "retry_at")}
    said = {"outcome": result.outcome, "detail": storable(result.detail), "provider_id": storable(result.provider_id)}
    return which | said if result.is_dispatch else which


def _move_on(plan: Plan, ending: Ending, admission: Admission, changes: DigestChanges) -> None:
    (call, result, ended), digest = ending, plan.digest
    if call.is_retry and digest.state == State.SEND_PENDING:
        changes.move(digest, State.SEND_PENDING, f"attempt {digest.attempts_made}")
    if result.outcome == Attempt.Outcome.SENT and digest.state != State.SENT:
        changes.move(digest, State.SENT, "accepted by the provider")
    if result.failure == FailureKind.GONE:
        plan.destinations = record_bounce(digest.attempts.get(number=call.attempt.number), result.detail, now=ended)
    elif rest := ending.rest:
        address_book(digest.channel_record).hold(call.attempt, ended + rest)
    if not admission.line_up(plan):
        blamed = call.scope.provider if result.failure in BEYOND_ITS_ADDRESS else ""
        stop_trying(digest, changes, storable(result.cause or result.detail), blamed=blamed)
        if ending.needs_the_person and (digest.state == State.SENT or not plan.destinations):
            settle_if_bounced(digest)
