"""Which steps each queue runs, and the loop that runs them."""

import logging
import threading
import time
from dataclasses import dataclass, field

from django.db import InterfaceError, OperationalError, close_old_connections

import audiences.tasks
import digests.tasks
import inbox.tasks
import publications.tasks
from messages_project.core import clock
from messages_project.core.queue.wakeups import Queue, wake
from messages_project.core.queue.work import Step, step_errors
from messages_project.monitoring import tasks as monitoring_tasks
from messages_project.monitoring.step_runs import step_runs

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
    Queue.MAIL: 1,  # The dispatcher. Each provider has its own threads for the calls.
    Queue.OUTBOX: 8,
    Queue.DIRECTORIES: 2,
}
# After this long, a task begins no further round, and sends itself again.
TASK_SECONDS = 30
RECRUIT_SECONDS = 1
# While a queue is busy, a step that rests is not asked again for this long.
REST_SECONDS = 0.2

stopping = threading.Event()


class StepFailed(Exception):
    """Celery logs an exception's text and sends it in events. A step's own may quote content, so this stands for it."""


def run_round(queue: Queue, rests_until: dict[Step, float], failures: set[str]) -> int:
    """A step that raises does not keep the others from their turn."""
    done = 0
    for step in STEPS[queue]:
        if rests_until.get(step, 0) > (started := time.monotonic()):
            continue
        errors: list[Exception] = []
        step_errors.set(errors)
        try:
            done += (count := step(now=clock.now()))
            if count < step.rests_below:
                rests_until[step] = time.monotonic() + REST_SECONDS
        except (OperationalError, InterfaceError) as error:
            errors.append(error)
            logger.warning("The database did not answer; the next wake-up tries again: %s", error)
            close_old_connections()
        except Exception as error:
            errors.append(error)
            logger.exception("The step %s failed; the next wake-up tries again", step.name)
        step_runs.add(queue, step.name, 1, time.monotonic() - started, errors=int(bool(errors)))
        failures.update(f"{step.name} raised {type(error).__name__}" for error in errors)
    return done


@dataclass
class Runner:
    """Keeps a queue to its share of the threads, so that one stuck queue leaves the others running."""

    queue: Queue
    _busy: int = 0
    _missed_wake_up: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def run(self) -> None:
        """The body of the queue's Celery task."""
        with self._lock:
            if self._busy >= THREADS[self.queue]:
                self._missed_wake_up = True
                return
            self._busy += 1
        ends_at = time.monotonic() + TASK_SECONDS
        failures: set[str] = set()
        while True:
            is_drained = self._drain(ends_at, failures)
            with self._lock:
                was_woken, self._missed_wake_up = self._missed_wake_up, False
                if not (is_drained and was_woken):
                    self._busy -= 1
                    break
        if not is_drained and not stopping.is_set():
            wake(self.queue)
        if failures:
            raise StepFailed(", ".join(sorted(failures)))

    def _drain(self, ends_at: float, failures: set[str]) -> bool:
        """Returns false if work may remain."""
        close_old_connections()
        recruit_at = None
        rests_until: dict[Step, float] = {}  # It ends with this call, so that no wake-up is lost.
        while not stopping.is_set():
            done = run_round(self.queue, rests_until, failures)
            step_runs.save_if_due(now=clock.now())
            if time.monotonic() >= ends_at:
                break
            if not done:
                return True
            # A second round with work means a backlog: call another thread, here or on another machine.
            if recruit_at is None:
                recruit_at = time.monotonic()
            elif time.monotonic() >= recruit_at:
                wake(self.queue)
                recruit_at = time.monotonic() + RECRUIT_SECONDS
        return False


RUNNERS = {queue: Runner(queue) for queue in Queue}
