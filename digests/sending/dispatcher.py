"""The send loop. One thread claims, checks and records for every provider, in batches, and never waits for a call."""

import math
import threading
import time
import uuid
from collections import defaultdict, deque
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from audiences.routing.channels import CHANNELS
from digests.providers.registry import provider_named
from digests.sending.admission import Admission
from digests.sending.attempts import Ending
from digests.sending.checking import claim_and_begin
from digests.sending.claims import Claim, lines_in_use
from digests.sending.connections import WINDOW_SECONDS, Connections
from digests.sending.files import AHEAD_BYTES, Files
from digests.sending.results import DATABASE_FAULTS, store_results
from messages_project.core import clock
from messages_project.core.queue.wakeups import Queue, wake, wake_later

MOST_CLAIMED = 100
# When all of a provider's connections have been busy for the first, other tenants get a spare one. After the second,
# it is paused for those whose calls they are, so that their fallback takes over.
STUCK_SECONDS, HANGING_SECONDS, MOST_SPARE = 3, 15, 4
# In bytes a second. A call that uploads its files this slowly does not hang.
SLOWEST_UPLOAD = 128 * 1024
# The step sleeps until a provider's next turn if that is this near. For a later one, the queue is woken in time.
NEAR_SECONDS = 0.25


class Moment(NamedTuple):
    """A step's `now`, and the same moment by the monotonic clock."""

    now: datetime
    started: float

    def later(self) -> datetime:
        return self.now + timedelta(seconds=time.monotonic() - self.started)


class Dispatcher:
    """A worker has one."""

    def __init__(self) -> None:
        self._name, self._lock, self._is_hungry = uuid.uuid4().hex, threading.Lock(), threading.Event()
        self._connections = defaultdict[str, Connections](lambda: Connections(self._report, self._tidy))  # By provider.
        self._ended: deque[Ending] = deque()
        self._unstored: list[Ending] = []
        self._files = Files()
        self._served_at: dict[tuple[str, str], float] = {}  # By channel and line.
        self._moment, self._has_reserved, self._is_closing = Moment(clock.now(), time.monotonic()), False, False

    def send_due(self, *, now: datetime) -> int:
        """Owns its transactions. It has work for as long as a call is under way."""
        self._moment = Moment(now, time.monotonic())
        done, opens_in = self._turn(now)
        if not (done or self._in_hand()) and opens_in <= NEAR_SECONDS:
            time.sleep(max(opens_in, 0))
            done, opens_in = self._turn(self._moment.later())
        if in_hand := self._in_hand():
            self._is_hungry.wait(min(opens_in, WINDOW_SECONDS))
        elif not done and opens_in < math.inf:
            wake_later(Queue.MAIL, opens_in - NEAR_SECONDS * 0.8)
        return done + in_hand

    def _turn(self, now: datetime) -> tuple[int, float]:
        """Returns how much it did, and the seconds until a pace or a circuit lets more go."""
        with self._lock:
            self._is_hungry.clear()
            lines = {key: urgent for key, urgent in lines_in_use(now).items() if CHANNELS[key[0]].calls_network}
            if not (lines or self._in_hand()):
                return 0, math.inf
            admission = Admission.read(now)
            done = self._store(admission)
            for key in sorted(lines, key=lambda key: (not lines[key], self._served_at.get(key, 0))):
                for claim in admission.claims_on(*key, is_urgent=lines[key]):
                    if claimed := self._serve(claim, admission):
                        done, self._served_at[key] = done + claimed, time.monotonic()
            self._review_connections(admission)
            opening = admission.next_opening()
            return done, (opening - self._moment.later()).total_seconds() if opening else math.inf

    def _serve(self, claim: Claim, admission: Admission) -> int:
        if claim.gives_up or not claim.provider:
            self._is_hungry.set()
            return claim_and_begin(claim, admission, MOST_CLAIMED).claimed
        connections, allowed = self._connections[claim.provider], admission.reserve(claim.provider, self._name)
        provider = provider_named(claim.provider)
        if (
            not claim.newest_of
            and (stuck := connections.stuck(allowed, STUCK_SECONDS))
            and not provider.limits.connections
        ):
            claim = claim._replace(without={*claim.without, *(call.scope.tenant for call in stuck)})
            allowed = min(len(stuck) + 1, allowed + MOST_SPARE)
        # Calls that are paced must not wait here, or they would leave in a bunch.
        looks_ahead = (file_bytes := connections.file_bytes()) <= AHEAD_BYTES and claim.room == math.inf
        if not (room := min(connections.room(allowed, looks_ahead=looks_ahead), claim.room, MOST_CLAIMED)):
            return 0
        worked = claim_and_begin(claim, admission, int(room))
        calls = [call for begun in worked.results for call in begun]
        unmade = self._files.attach(calls, held_bytes=file_bytes, free=allowed - len(connections.in_hand))
        connections.add([call for call in calls if call not in unmade], provider, self._moment.later, allowed)
        for call, result in unmade.items():
            connections.end_unmade(Ending(call, result, self._moment.later()))
        if len(calls) < worked.claimed:
            self._is_hungry.set()
        return worked.claimed

    def _report(self, ending: Ending, wants_more: bool) -> None:
        self._ended.append(ending)
        if wants_more:
            self._is_hungry.set()

    def _store(self, admission: Admission) -> int:
        """What the database cannot take now is kept, since a result that is lost costs a second copy."""
        for connections in self._connections.values():
            connections.give_back_stale()
        while self._ended:
            self._unstored.append(ending := self._ended.popleft())
            del self._connections[ending.call.scope.provider].in_hand[ending.call]
        count, self._unstored = len(self._unstored), store_results(self._unstored, admission)
        return count - len(self._unstored)

    def _review_connections(self, admission: Admission) -> None:
        for provider, connections in self._connections.items():
            if not connections.threads:
                admission.release(provider, self._name)
            elif calls := connections.stuck(admission.reserve(provider, self._name), HANGING_SECONDS, SLOWEST_UPLOAD):
                admission.pause({scope for call in calls for scope in (call.scope, *call.tested)})
        self._has_reserved = any(self._name in circuit.reserved for circuit in admission.circuits.values())

    def _in_hand(self) -> int:
        return len(self._unstored) + sum(len(each.in_hand) for each in self._connections.values())

    def _tidy(self) -> None:
        """Runs on an idle thread. This worker's task may have ended, and its next wake-up have gone to another."""
        with self._lock, suppress(*DATABASE_FAULTS):
            is_away = self._is_closing or time.monotonic() > self._moment.started + 3 * WINDOW_SECONDS
            if self._has_reserved or (is_away and (self._ended or self._unstored)):
                self._store(admission := Admission.read(self._moment.later()))
                self._review_connections(admission)
                wake(Queue.MAIL)

    def close(self) -> None:
        """For good. It waits for the calls that are under way, and gives back the others."""
        self._is_closing = True
        for thread in [thread for each in self._connections.values() for thread in each.stop()]:
            thread.join()
        self._tidy()
