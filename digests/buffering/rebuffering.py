"""When a person or their choices change, what waits for them follows at once."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from django.db.models import Q

from audiences.routing.channels import PAUSED, Mode
from audiences.routing.cohorts import Cohort, cohorts_of
from digests.buffering.buffers import end_of_pause, next_periods
from digests.buffering.entries import Verdict, WaitingEntry, entries_in, settle
from digests.buffering.moving import move
from digests.buffering.waiting import gather_paused
from digests.lines import line_up
from digests.models import Digest, Entry
from digests.profiles import profile_for
from digests.states import SENDABLE, State
from digests.transitions import DigestChanges, sending_queue
from messages_project.core.queue.wakeups import Queue, wake_after_commit

# One condition for each of one_open_buffer and digest_under_way, so that finished digests cost nothing.
_UNFINISHED = Q(state=State.BUFFERING) | Q(state__in=[State.CLOSED, *SENDABLE])
TIME_TO_UNDO = timedelta(seconds=30)


def follow_people(person_ids: Collection[int], *, now: datetime, is_undoable: bool = False) -> None:
    """The people-changed hook. A digest with an attempt under way is left to the check before its next one.

    An Undo could not bring back what has been sent or dropped. So after a change that offers one, no entry is touched.
    Instead their buffers fall due when the time to undo is over, and `close_due` then calls this again.
    """
    settled_at = now + TIME_TO_UNDO if is_undoable else now
    waiting = Digest.objects.filter(_UNFINISHED, person__in=person_ids, lease_until=None).in_bulk()
    if not waiting:
        return
    cohorts = cohorts_of({digest.person_id for digest in waiting.values()})
    # One whose cutoff has passed is about to close, and keeps it.
    buffers = [digest for digest in waiting.values() if digest.state == State.BUFFERING]
    retimed = [buffer for buffer in buffers if buffer.cutoff > now or buffer.mode == PAUSED]
    _retime(retimed, cohorts, now, settled_at)
    for buffer in retimed:
        buffer.due_at = min(buffer.cutoff, settled_at) if is_undoable else buffer.cutoff
    for digest in waiting.values():
        if digest.state == State.DEFERRED:
            digest.due_at = settled_at
    line_up([digest for digest in waiting.values() if digest.state in SENDABLE], cohorts)
    # A step may have passed over these people while they were locked.
    due = (digest for digest in waiting.values() if digest.due_at and digest.due_at <= now)
    for queue in {sending_queue(each.channel_record) if each.state in SENDABLE else Queue.DIGESTS for each in due}:
        wake_after_commit(queue)
    DigestChanges(list(waiting.values()), now=now).save()
    if not is_undoable:
        gather_paused(list(waiting.values()), cohorts, now=now)
        _reroute(waiting, cohorts, now)


def _retime(buffers: Sequence[Digest], cohorts: Mapping[int, Cohort], now: datetime, settled_at: datetime) -> None:
    scheduled = defaultdict(list)
    for buffer in buffers:
        if buffer.scheduled:
            scheduled[buffer.channel, buffer.mode].append(buffer)
        elif buffer.mode == PAUSED:
            buffer.cutoff = end_of_pause(cohorts[buffer.person_id], settled_at)
            wake_after_commit(Queue.DIGESTS)
        else:
            window = profile_for(cohorts[buffer.person_id].tenant.digests, buffer.mode).window
            buffer.cutoff = buffer.opened_at + window
    for (channel, mode), alike in scheduled.items():
        periods = next_periods({b.person_id: cohorts[b.person_id] for b in alike}, channel, mode, now)
        for buffer in alike:
            buffer.period, buffer.cutoff = periods[buffer.person_id]


def _new_mode(entry: WaitingEntry, buffer: Digest, cohort: Cohort, now: datetime) -> Mode | None:
    routed = entry.route_for(cohort)
    if buffer.mode == PAUSED:
        # It stays for the catch-up, unless it has become urgent or locked while the pause lasts.
        return routed.mode if buffer.cutoff > now and not routed.wait.pause_at(now) else None
    if entry.pinned and routed.mode != "instant":
        return None  # It would go back to the buffer that it was taken out of.
    return routed.mode if routed.mode != buffer.mode else None


def _reroute(digests: Mapping[int, Digest], cohorts: Mapping[int, Cohort], now: datetime) -> None:
    ended: dict[WaitingEntry, Verdict] = {}
    moving: list[tuple[WaitingEntry, Mode]] = []
    for entry in entries_in(digests):
        digest, cohort = digests[entry.digest_id], cohorts[entry.person_id]
        if ending := entry.ending(cohort, now):
            ended[entry] = ending
        elif digest.state == State.BUFFERING and (mode := _new_mode(entry, digest, cohort, now)):
            moving.append((entry, mode))
    settle(ended)
    move(moving, Entry.Outcome.MOVED, cohorts, now=now)
