"""Tells workers that there is work. The work itself is in the database, so a lost wake-up only costs time."""

import logging
import threading
import time
from collections.abc import Callable
from enum import StrEnum
from functools import partial

from django.db import transaction

logger = logging.getLogger(__name__)

INTERVAL_SECONDS = 0.05
BACKOFF_SECONDS = 2


class Queue(StrEnum):
    DELIVERY = "delivery"
    DISCOVERY = "discovery"
    UPKEEP = "upkeep"
    DIGESTS = "digests"
    MAIL = "mail"
    OUTBOX = "outbox"
    DIRECTORIES = "directories"


_wanted: set[Queue] = set()
_wanted_later: dict[Queue, float] = {}  # The earliest for each, by `time.monotonic`.
_changed = threading.Condition()


def wake(queue: Queue) -> None:
    with _changed:
        _wanted.add(queue)
        _changed.notify()


def wake_later(queue: Queue, seconds: float) -> None:
    """For work that cannot be done now, and should not wait for the next beat."""
    at = time.monotonic() + seconds
    with _changed:
        _wanted_later[queue] = min(at, _wanted_later.get(queue, at))
        _changed.notify()


def wake_after_commit(queue: Queue) -> None:
    transaction.on_commit(partial(wake, queue))


def start_sending(send: Callable[[Queue], object]) -> None:
    """Long-running processes call this once. What a short command causes is found by the next beat."""
    threading.Thread(target=_keep_sending, args=(send,), name="wake-ups", daemon=True).start()


def _next_wanted() -> list[Queue]:
    with _changed:
        while True:
            now = time.monotonic()
            for queue in [queue for queue, at in _wanted_later.items() if at <= now]:
                del _wanted_later[queue]
                _wanted.add(queue)
            if queues := sorted(_wanted):
                _wanted.clear()
                return queues
            _changed.wait(min(_wanted_later.values()) - now if _wanted_later else None)


def _keep_sending(send: Callable[[Queue], object]) -> None:
    while True:
        queues = _next_wanted()
        try:
            for queue in queues:
                send(queue)
        except Exception as error:
            logger.warning("The broker took no wake-up; the work waits in the database: %s", error)
            time.sleep(BACKOFF_SECONDS)
        time.sleep(INTERVAL_SECONDS)
