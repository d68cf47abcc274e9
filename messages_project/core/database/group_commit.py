"""Group commit: threads that need to write at the same moment share one transaction."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

A = TypeVar("A")
R = TypeVar("R")

# After this long a thread stops waiting for the commit before, so one that is stuck holds up no later one.
PATIENCE_SECONDS = 0.1
# How long a group waits to be joined, as a multiple of the time that the last commit took.
GATHERS_FOR = 4
# A thread that was away for longer than this expects the others to be as slow, and does not wait for them.
QUICK_RETURN_SECONDS = 0.05


class GroupCommit(Generic[A, R]):
    """A thread writes at once if none is writing. Those that come meanwhile write together, and share any exception."""

    def __init__(self, work: Callable[[list[A]], Sequence[R]], *, gathers: bool = False) -> None:
        """`work` returns a result for each argument. It runs on one of the threads that asked, and owns its commit.

        Threads that keep coming back would split into two groups that take turns. If it `gathers`, the second group
        waits a little for the first to return, so that they share one transaction.
        """
        self._work, self._gathers = work, gathers
        self._expected, self._expected_by = 0, 0.0
        self._thread = threading.local()
        self._waiting: dict[Future[R], A] = {}
        self._under_way = 0
        self._changed = threading.Condition()

    def __call__(self, argument: A) -> R:
        mine: Future[R] = Future()
        is_quick = time.monotonic() < getattr(self._thread, "left_at", math.inf) + QUICK_RETURN_SECONDS
        with self._changed:
            self._waiting[mine] = argument
            self._changed.wait_for(lambda: mine not in self._waiting or not self._under_way, PATIENCE_SECONDS)
            if is_quick and len(self._waiting) < self._expected:
                self._changed.wait_for(lambda: mine not in self._waiting, self._expected_by - time.monotonic())
            taken: dict[Future[R], A] = {}
            if mine in self._waiting:
                taken, self._waiting = self._waiting, {}
                self._under_way += 1
        if taken:
            self._commit(taken)
        result = mine.result()
        self._thread.left_at = time.monotonic()
        return result

    def _commit(self, taken: dict[Future[R], A]) -> None:
        began = time.monotonic()
        try:
            for future, result in list(zip(taken, self._work(list(taken.values())), strict=True)):
                future.set_result(result)
        except BaseException as error:
            for future in taken:
                future.set_exception(error)
        finally:
            with self._changed:
                self._under_way -= 1
                if self._gathers:
                    ended = time.monotonic()
                    self._expected = len(taken) + len(self._waiting)
                    self._expected_by = ended + min(GATHERS_FOR * (ended - began), QUICK_RETURN_SECONDS)
                self._changed.notify_all()
