"""`messages maintain`: the chores that need the maintenance role, each repeated on a thread of its own."""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from threading import Event
from typing import NamedTuple, Protocol

from django.db import connection

from messages_project.core import clock
from messages_project.privacy.erasure_requests import carry_out_erasures
from messages_project.privacy.retention import prune, remove_gone_devices
from messages_project.privacy.sensitive import remove_sensitive_content
from publications.activity.pruning import remove_old_records
from publications.content.files.storage import remove_unused_files

logger = logging.getLogger(__name__)

OFTEN = timedelta(seconds=20)


class Sweep(Protocol):
    def __call__(self, *, now: datetime) -> Iterator[str]:
        """Yields a line for each thing that it did. It may be interrupted at any moment, and run again."""


class Routine(NamedTuple):
    name: str
    sweep: Sweep
    interval: timedelta


def routines(*, prunes: bool) -> list[Routine]:
    always = [
        Routine("Erasing", carry_out_erasures, OFTEN),
        Routine("Removing sensitive content", remove_sensitive_content, OFTEN),
        Routine("Removing gone devices", remove_gone_devices, timedelta(hours=1)),
        Routine("Removing old activity", remove_old_records, timedelta(hours=1)),
        Routine("Removing unused files", remove_unused_files, OFTEN),
    ]
    return [*always, Routine("Pruning", prune, timedelta(days=1))] if prunes else always


def repeat(routine: Routine, report: Callable[[str], object], stopping: Event) -> None:
    """Runs it now, and then at its interval. One that fails is soon tried again."""
    wait = timedelta(0)
    while not stopping.wait(wait.total_seconds()):
        try:
            for line in routine.sweep(now=clock.now()):
                report(line)
            wait = routine.interval
        except Exception:
            logger.exception("%s failed and will be tried again", routine.name)
            wait = OFTEN
        finally:
            connection.close()
