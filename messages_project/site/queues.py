"""Which steps each queue runs, and the loop that runs them."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.conf import settings
from django.db import InterfaceError, OperationalError, close_old_connections

import audiences.tasks
import digests.tasks
import inbox.tasks
import publications.tasks
from digests.sending.shares import MOST_SHARES, shares
from messages_project.core import clock
from messages_project.core.queue.wakeups import Queue, wake
from messages_project.core.queue.work import Step
from messages_project.monitoring import tasks as monitoring_tasks

logger = logging.getLogger(__name__)

STEPS: dict[Queue, list[Step]] = {
    queue: [
        step
        for tasks in (audiences.tasks, publications.tasks, inbox.tasks, digests.tasks, monitoring_tasks)
        for step in tasks.STEPS.get(queue, ())
    ]
    for queue in Queue
}

# How many threads of one worker may serve a queue at once.
THREADS = {
    Queue.DELIVERY: 1,  # So that small publications reach an inbox in the order they were accepted.
    Queue.DISCOVERY: 1,
    Queue.UPKEEP: 1,
    Queue.DIGESTS: 2,
    Queue.MAIL: settings.MAIL_CONNECTIONS * MOST_SHARES,
    Queue.OUTBOX: 8,
    Queue.DIRECTORIES: 2,
}
RECRUIT_SECONDS = 1
# While a queue is busy, a step that is seldom needed and found nothing is not asked again for this long.
REST_SECONDS = 0.2

stopping = threading.Event()


def run_round(steps: Sequence[Step], rests_until: dict[Step, float]) -> int:
    """A step that raises does not keep the others from their turn."""
    done = 0
    for step in steps:
        if rests_until.get(step, 0) > time.monotonic():
            continue
        try:
            done += (count := step(now=clock.now()))
            if not count and step in publications.tasks.SELDOM_NEEDED:
                rests_until[step] = time.monotonic() + REST_SECONDS
        except (OperationalError, InterfaceError) as error:
            logger.warning("The database did not answer; the next wake-up tries again: %s", error)
            close_old_connections()
        except Exception:
            logger.exception("A step failed; the next wake-up tries again")
    return done


@dataclass
class Runner:
    """Keeps a queue to its share of the threads, so that one stuck queue leaves the others running."""

    queue: Queue
    _busy: int = 0
    _missed_wake_up: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def run(self) -> None:
        with self._lock:
            if self._busy >= (shares.threads if self.queue == Queue.MAIL else THREADS[self.queue]):
                self._missed_wake_up = True
                return
            self._busy += 1
        while True:
            self._drain()
            with self._lock:
                if not self._missed_wake_up:
                    self._busy -= 1
                    return
                self._missed_wake_up = False

    def _drain(self) -> None:
        close_old_connections()
        recruit_at = None
        rests_until: dict[Step, float] = {}  # It ends with this call, so that no wake-up is lost.
        while not stopping.is_set() and run_round(STEPS[self.queue], rests_until):
            # A second round with work means a backlog: call another thread, here or on another machine.
            if recruit_at is None:
                recruit_at = time.monotonic()
            elif time.monotonic() >= recruit_at:
                wake(self.queue)
                recruit_at = time.monotonic() + RECRUIT_SECONDS


RUNNERS = {queue: Runner(queue) for queue in Queue}
