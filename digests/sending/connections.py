"""The threads that call one provider. Each has its own adapter, and so its own connection."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from queue import Empty, SimpleQueue

from django import db

from digests.channels import UNCHECKED, Adapter, Outgoing, Result
from digests.composing.redaction import without_content
from digests.limits.circuits import BEYOND_ITS_ADDRESS, OF_THE_SERVER, OF_THE_TENANT, WEIGHTS, FailureKind
from digests.providers.registry import LoadedProvider
from digests.sending.attempts import Call, Ending
from messages_project.core.queue.work import describe

# Calls are claimed as far ahead as the provider can begin in this long. It bounds how long urgent mail waits.
WINDOW_SECONDS = 0.1
# A call that has not begun this long after its check is checked again, since its content may have been withdrawn.
CURRENT_SECONDS = 0.25
# An idle thread looks for results that nobody has stored after the first, and hangs up after the second. If the
# provider counts its connections, another worker may be waiting for this one, so it hangs up after the first.
IDLE_SECONDS = (0.5, 4)

Clock = Callable[[], datetime]


class Connection:
    """One thread's way to its provider."""

    def __init__(self) -> None:
        self._open: tuple[LoadedProvider, Adapter] | None = None

    def call(self, provider: LoadedProvider, outgoing: Outgoing) -> Result:
        result = self._send(provider, outgoing)
        if not result.is_dispatch and result.failure not in (*OF_THE_SERVER, *OF_THE_TENANT, FailureKind.OUTDATED):
            result = replace(result, failure=FailureKind.UNREACHABLE)  # Or the same call would be made again at once.
        words = map(provider.without_secrets, (result.detail, result.cause))
        detail, cause = (without_content(each, outgoing.render) for each in words)
        return replace(result, detail=detail, cause=cause)

    def _send(self, provider: LoadedProvider, outgoing: Outgoing) -> Result:
        try:
            if not self._open or self._open[0] is not provider:
                self.close()
                self._open = provider, provider.kind.make_adapter()
        except Exception as error:
            return Result.unreachable(describe(error), "The provider's settings cannot be used.").before_dispatch()
        try:
            result = self._open[1].send(outgoing)
            # An adopter's adapter may return anything.
            return replace(
                result, detail=str(result.detail), cause=str(result.cause), provider_id=str(result.provider_id)
            )
        except BaseException as error:  # Even SystemExit would end only this thread, and leave the call open.
            return Result.unknown(describe(error))

    def close(self) -> None:
        if self._open:
            with suppress(Exception):
                self._open[1].close()
        self._open = None


class Connections:
    def __init__(self, report: Callable[[Ending, bool], object], when_idle: Callable[[], object]) -> None:
        """`report` takes each call's ending, and whether more calls are wanted."""
        self.threads: list[threading.Thread] = []
        self.in_hand: dict[Call, None] = {}  # Oldest first, until the dispatcher takes their endings.
        self._report, self._when_idle, self._lock = report, when_idle, threading.Lock()
        self._queue: SimpleQueue[tuple[Call, LoadedProvider, Clock] | None] = SimpleQueue()
        self._idle_seconds: Sequence[float] = ()
        self._ended_at: deque[float] = deque()
        self._allowed, self._ahead, self._doubted_at = 0, 0, 0.0
        self._failures_in_a_row: Counter[int] = Counter()  # By tenant, and under 0 for all.

    def room(self, allowed: int, *, looks_ahead: bool) -> int:
        """For more calls. There is none until most of the window is free, so that claims stay large."""
        while self._ended_at and self._ended_at[0] < max(time.monotonic() - WINDOW_SECONDS, self._doubted_at):
            self._ended_at.popleft()
        self._ahead = len(self._ended_at) if looks_ahead else 0
        return max(allowed + self._ahead - len(self.in_hand), 0) if allowed and self._is_hungry() else 0

    def _is_hungry(self) -> bool:
        return self._queue.qsize() <= self._ahead // 3

    def file_bytes(self) -> int:
        return sum(len(file.content) for file in {each.shared for call in self.in_hand for each in call.attachments})

    def stuck(self, allowed: int, seconds: float, bytes_a_second: float = math.inf) -> list[Call]:
        """The calls, if they have held all the connections that are allowed for so long, beside their files' time."""
        since = time.monotonic() - seconds
        stuck = [call for call in self.in_hand if call.queued_at + call.attached_bytes / bytes_a_second < since]
        return stuck if len(stuck) >= allowed else []

    def add(self, calls: Iterable[Call], provider: LoadedProvider, clock: Clock, allowed: int) -> None:
        with self._lock:
            self._allowed, self._idle_seconds = allowed, IDLE_SECONDS[: 1 if provider.limits.connections else 2]
            for call in calls:
                call.queued_at, self.in_hand[call] = time.monotonic(), None
                self._queue.put((call, provider, clock))
            while len(self.threads) < min(allowed, len(self.in_hand)):
                (thread := threading.Thread(target=self._serve, name="sending", daemon=True)).start()
                self.threads.append(thread)

    def end_unmade(self, ending: Ending) -> None:
        ending.call.queued_at, self.in_hand[ending.call] = time.monotonic(), None
        self._report(ending, True)

    def _is_current(self, call: Call) -> bool:
        return call.queued_at > max(time.monotonic() - CURRENT_SECONDS, self._doubted_at)

    def give_back_stale(self) -> None:
        """For when every thread hangs."""
        if self.in_hand and not self._is_current(next(reversed(self.in_hand))):
            self._give_back()

    def _give_back(self) -> None:
        with suppress(Empty):
            while queued := self._queue.get_nowait():
                self._report(Ending(queued[0], UNCHECKED, queued[2]()), True)
            self._queue.put(None)

    def stop(self) -> list[threading.Thread]:
        """Returns the threads, which end after the calls that they have begun."""
        with self._lock:
            self._give_back()
            self._allowed = 0
            for _ in self.threads:
                self._queue.put(None)
            return list(self.threads)

    def _serve(self) -> None:
        with closing(Connection()) as connection:
            while queued := self._next():
                call, provider, clock = queued
                outgoing = call.outgoing(clock, partial(self._is_current, call))
                result = connection.call(provider, outgoing) if self._is_current(call) else UNCHECKED
                self._note(call.scope.tenant, result)
                self._report(Ending(call, result, clock()), self._is_hungry())
        self._when_idle()
        db.connection.close()

    def _next(self) -> tuple[Call, LoadedProvider, Clock] | None:
        """With none, the thread has been struck off."""
        for seconds in self._idle_seconds if len(self.threads) <= self._allowed else ():
            with suppress(Empty):
                if queued := self._queue.get(timeout=seconds):
                    return queued
                break
            self._when_idle()
        with self._lock:
            with suppress(Empty):
                if len(self.threads) <= self._allowed:
                    return self._queue.get_nowait()
            self.threads.remove(threading.current_thread())
        return None

    def _note(self, tenant: int, result: Result) -> None:
        """If a circuit may be about to open, the calls that wait here are given back before they fail too."""
        if result.failure in BEYOND_ITS_ADDRESS:
            self._failures_in_a_row.update((tenant, 0))
            if result.failure not in WEIGHTS or max(self._failures_in_a_row[tenant], self._failures_in_a_row[0]) >= 3:
                self._doubted_at = time.monotonic()
        elif result.is_dispatch:
            self._failures_in_a_row[tenant] = self._failures_in_a_row[0] = 0
            self._ended_at.append(time.monotonic())
