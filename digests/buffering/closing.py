"""Closes buffers, and spills a daily one's overflow to the weekly one."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from audiences.routing.cohorts import cohorts_of
from digests.buffering.buffers import own_period, send_token
from digests.buffering.entries import settle
from digests.buffering.moving import move
from digests.buffering.rebuffering import follow_people
from digests.buffering.review import review
from digests.models import Digest, Entry, Spill
from digests.profiles import profile_for
from digests.states import State
from digests.transitions import SYSTEM, DigestChanges, work_on_due
from messages_project.core.database.sql import Prepared, fetch
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from publications.activity.writing import add_counts, counter

# Relies on entries_of_digest.
_SIZES = Prepared("""
    SELECT wanted, (SELECT count(*) FROM digests_entry WHERE digest_id = wanted)
    FROM unnest(%(digests)s::bigint[]) wanted
""")


def close_due(*, now: datetime, limit: int = 100) -> int:
    """Owns its transaction. Relies on digest_to_close."""
    return work_on_due(State.BUFFERING, partial(_close_or_follow, now=now), now=now, limit=limit)


def _close_or_follow(due: Sequence[Digest], *, now: datetime) -> None:
    """One that is due before its cutoff has waited for an Undo of its person's change."""
    close([buffer for buffer in due if buffer.cutoff <= now], now=now)
    if changed := {buffer.person_id for buffer in due if buffer.cutoff > now}:
        follow_people(changed, now=now)


def close(buffers: Sequence[Digest], *, now: datetime, actor: str = SYSTEM) -> None:
    """The caller holds the people's locks. A buffer closed before its cutoff leaves that period free."""
    # First, so that a weekly buffer that closes at the same instant takes the overflow with it.
    _spill([buffer for buffer in buffers if buffer.mode == "daily"], now)
    changes = DigestChanges(buffers, now=now, actor=actor)
    for buffer in buffers:
        is_early = buffer.cutoff > now
        if is_early:
            (buffer.period, buffer.cutoff), buffer.scheduled = own_period(now), False
        buffer.send_token = send_token(buffer.person_id, buffer.channel, buffer.mode, buffer.period)
        buffer.due_at = now
        changes.move(buffer, State.CLOSED, "closed early" if is_early else "cutoff")
    changes.save()
    wake_after_commit(Queue.DIGESTS)


def _spill(buffers: Sequence[Digest], now: datetime) -> None:
    if not buffers:
        return
    cohorts = cohorts_of({buffer.person_id for buffer in buffers})
    room = {each: profile_for(cohorts[each.person_id].tenant.digests, each.mode).max_buffer_events for each in buffers}
    # Only one that could overflow is reviewed now. Rendering reviews them all.
    sizes = dict(fetch(_SIZES, digests=[buffer.pk for buffer in buffers]))
    if not (full := [buffer for buffer in buffers if sizes[buffer.pk] > room[buffer]]):
        return
    reviewed = review(full, cohorts, now=now)
    settle(reviewed.outcomes)
    for buffer, kept in reviewed.kept.items():
        if overflow := [entry for entry in kept[room[buffer] :] if not entry.pinned]:
            moving = [each for entry in overflow for each in (*entry.folded, entry)]
            [weekly] = move([(entry, "weekly") for entry in moving], Entry.Outcome.SPILLED, cohorts, now=now)
            Spill.objects.create(digest=buffer, target_id=weekly, count=len(overflow), at=now)
            add_counts({counter(buffer.tenant_id, buffer.channel, "entries", "spilled", now): len(overflow)})
