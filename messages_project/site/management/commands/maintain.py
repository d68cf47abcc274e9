import signal
from contextvars import copy_context
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from django.core.management.base import CommandParser
from django.db import connection

from messages_project.privacy.maintenance import repeat, routines
from messages_project.site.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Carry out erasures and remove spent sensitive content, until stopped. A second one is harmless."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--prune", action="store_true", help="also apply each tenant's `retention`, daily")

    def handle(self, *args: Any, prune: bool, **options: Any) -> None:
        connection.close()
        stopping = Event()
        # A handler that set the event could wait for a lock that the interrupted `wait` holds.
        signalled: SimpleQueue[None] = SimpleQueue()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: signalled.put(None))
        for routine in routines(prunes=prune):
            # Not awaited at the end: a prune may take hours, and can be cut short.
            Thread(
                target=copy_context().run,
                args=(repeat, routine, self._report, stopping),
                name=routine.name,
                daemon=True,
            ).start()
        signalled.get()
        stopping.set()

    def _report(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()
