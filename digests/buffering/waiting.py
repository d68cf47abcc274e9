"""What a person's pause and a category's `after` mean for the entries of a digest."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from audiences.routing.channels import PAUSED
from audiences.routing.cohorts import Cohort
from digests.buffering.buffers import end_of_pause
from digests.buffering.entries import Outcome, WaitingEntry, entries_in
from digests.buffering.moving import move
from digests.models import Attempt, Digest
from digests.states import State


def is_delayed(digest: Digest) -> bool:
    return digest.mode == "instant" and digest.cutoff > digest.opened_at


def was_read_in_time(entry: WaitingEntry, digest: Digest, cohort: Cohort) -> bool:
    """A message that waited for its item to be read is dropped if it was, whatever `skip_read` says."""
    if not entry.is_read:
        return False
    stands_for_instant = digest.mode in ("instant", PAUSED) or digest.is_gathered
    return is_delayed(digest) or (stands_for_instant and bool(entry.route_for(cohort).wait.delay))


def held_until(entries: Iterable[WaitingEntry], cohort: Cohort, now: datetime) -> datetime:
    """The end of the pause if it holds any of them, and otherwise `now`."""
    ends = end_of_pause(cohort, now)
    return ends if ends > now and any(entry.route_for(cohort).wait.pause_at(now) for entry in entries) else now


def gather_paused(digests: Sequence[Digest], cohorts: Mapping[int, Cohort], *, now: datetime) -> None:
    """Moves what a pause holds into its buffer. The caller holds the people's locks. No pause costs no query."""
    of_paused = {
        digest.pk: digest
        for digest in digests
        if end_of_pause(cohorts[digest.person_id], now) > now
        and not digest.finished_at
        and (digest.mode, digest.state) != (PAUSED, State.BUFFERING)
    }
    if not of_paused:
        return
    held, with_others = [], set()
    for entry in entries_in(of_paused):
        digest, cohort = of_paused[entry.digest_id], cohorts[entry.person_id]
        if entry.ending(cohort, now):
            continue
        if entry.route_for(cohort).wait.pause_at(now, due=digest.cutoff if is_delayed(digest) else None):
            held.append(entry)
        else:
            with_others.add(digest.pk)
    # One that may have arrived waits whole, if it can, so that its next attempt has the same send token.
    tried = [pk for pk, digest in of_paused.items() if digest.attempts_made and pk not in with_others]
    unanswered = Attempt.objects.filter(digest__in=tried, outcome=Attempt.Outcome.UNKNOWN)
    whole = set(unanswered.values_list("digest", flat=True))
    move([(entry, PAUSED) for entry in held if entry.digest_id not in whole], Outcome.MOVED, cohorts, now=now)
