"""The send loop: claim, check, record the attempt, call the provider, record the result.

The first three share a transaction. None is open during the call.
"""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache, partial
from typing import NamedTuple

from audiences.routing.channels import CHANNELS
from audiences.routing.cohorts import Cohort, with_addresses
from digests.buffering.entries import settle
from digests.buffering.review import review
from digests.buffering.waiting import gather_paused
from digests.channels import Adapter, Result
from digests.models import Digest
from digests.sending.admission import Admission
from digests.sending.answers import update_pacing
from digests.sending.attempts import finish_attempt, finish_call, next_attempt, record_attempts
from digests.sending.calls import Call, close_idle_adapters, make_call
from digests.sending.checking import render_to_send
from digests.sending.provider_threads import provider_threads
from digests.sending.rounds import still_to_call
from digests.transitions import DigestChanges, sending_queue
from messages_project.core.database.group_commit import GroupCommit
from messages_project.core.queue.wakeups import wake_later
from messages_project.core.queue.work import work_on

NO_RESULT = "The worker recorded no result before its lease ended."
# A thread sleeps until a provider's next turn if that is this near. For a later one, the queue is woken in time.
NEAR_SECONDS = 0.25


class _Moment(NamedTuple):
    """The step's `now`, and the same moment by the monotonic clock."""

    now: datetime
    started: float

    def later(self) -> datetime:
        return self.now + timedelta(seconds=time.monotonic() - self.started)


class _Claim(NamedTuple):
    """What one thread was given. A digest may be claimed and then prove not to be sendable."""

    had_work: bool
    call: Call | None
    next_opening: datetime | None


def send_due(channel: str, *, now: datetime, adapter: Adapter | None = None) -> int:
    """Owns its transactions. Sends one digest, so that no attempt is recorded and then left waiting for a thread."""
    moment = _Moment(now, time.monotonic())
    claim = _claim_in_turn(channel, moment)
    if call := claim.call:
        if call.ticket and provider_threads.providers > 1:
            # If this call hangs, another thread must come for the other providers' work.
            wake_later(sending_queue(CHANNELS[channel]), NEAR_SECONDS)
        try:
            result = make_call(call, adapter, clock=moment.later)
        finally:
            provider_threads.count(call.outgoing.destination.provider, -1)
        ended = moment.later()
        if call.ticket:
            update_pacing(call.ticket, call.outgoing.digest, result, now=ended)
        finish_call(call.outgoing.digest, result, now=ended)
    close_idle_adapters(channel, adapter, had_work=claim.had_work, is_waiting=bool(claim.next_opening), now=now)
    return int(claim.had_work)


def _claim_in_turn(channel: str, moment: _Moment) -> _Claim:
    """The turn is awaited before the claim, so that it goes to what is most urgent by then."""
    if not CHANNELS[channel].calls_network:
        return _begin(channel, [moment])[0]
    claim = _begin_together(channel)(moment)
    if not claim.had_work and claim.next_opening:
        wait = (claim.next_opening - moment.later()).total_seconds()
        if wait <= NEAR_SECONDS:
            time.sleep(max(wait, 0))
            claim = _begin_together(channel)(_Moment(moment.later(), time.monotonic()))
    if claim.next_opening:
        wait = (claim.next_opening - moment.later()).total_seconds()
        wake_later(sending_queue(CHANNELS[channel]), wait - NEAR_SECONDS * 0.8)
    return claim


@cache
def _begin_together(channel: str) -> GroupCommit[_Moment, _Claim]:
    """Threads that are free at the same moment share the transaction that begins their attempts."""
    return GroupCommit(partial(_begin, channel), gathers=True)


def _begin(channel: str, threads: Sequence[_Moment]) -> list[_Claim]:
    """Claims, checks and records one digest for each thread, as far as there are any and their providers have room."""
    moment = threads[-1]  # The latest to ask has the latest idea of what is due.
    admissions: list[Admission] = []  # One for each transaction.

    def claim(among: list[int] | None) -> list[Digest]:
        admissions.append(Admission(channel, moment.later()))
        return admissions[-1].claim(among, limit=len(threads), due_by=moment.now)

    worked = work_on(
        Digest.objects.filter(due_at__lte=moment.now),
        claim=claim,
        do=lambda claimed: _check_and_record(claimed, admissions[-1], moment),
        now=moment.now,
    )
    calls: list[Call | None] = [call for begun in worked.results for call in begun]
    for call in filter(None, calls):
        provider_threads.count(call.outgoing.destination.provider, 1)
    calls += [None] * (len(threads) - len(calls))
    opening = admissions[-1].next_opening()
    return [_Claim(place < worked.claimed, call, opening) for place, call in enumerate(calls)]


def _check_and_record(claimed: Sequence[Digest], admission: Admission, moment: _Moment) -> list[Call]:
    digests = []
    for digest in claimed:
        if digest.lease_until:  # Its worker died, or hangs.
            finish_attempt(digest, Result.unknown(NO_RESULT), ended=digest.lease_until, now=moment.now)
        else:
            digests.append(digest)

    cohorts = {d.person_id: Cohort.of_person(d.person, d.tenant, d.mail_is_suppressed) for d in digests}
    cohorts = with_addresses(cohorts, {d.person_id for d in digests if d.channel_record.registers_addresses})
    gather_paused(digests, cohorts, now=moment.now)
    reviewed = review(digests, cohorts, now=moment.now)
    taken = {digest.pk for digest in digests if digest.calls_accepted}  # What has left keeps its outcome.
    settle({entry: outcome for entry, outcome in reviewed.outcomes.items() if entry.digest_id not in taken})
    destinations = still_to_call(digests, cohorts)
    admission.lock(destinations)

    changes, calls = DigestChanges(digests, now=moment.now), []
    for digest, its in destinations.items():
        render = render_to_send(digest, reviewed.kept[digest], cohorts[digest.person_id], its, changes)
        if render and (chosen := admission.choose(digest, its)):
            outgoing = next_attempt(digest, render, chosen, changes, calls_left=len(its) - 1, started=moment.started)
            calls.append(Call(outgoing, admission.admit(digest, chosen)))
    admission.save()
    record_attempts(changes, [call.outgoing for call in calls])
    return calls
