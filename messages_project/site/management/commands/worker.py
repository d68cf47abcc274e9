import os
import sys
import warnings
from typing import Any

from celery.exceptions import SecurityWarning
from django.core.management.base import CommandError, CommandParser
from django.db import connection

from messages_project.core.queue.wakeups import Queue, wake
from messages_project.site.celery import app, broker_queue, start_waking
from messages_project.site.management.base import Service
from messages_project.site.queues import THREADS

# A thread that comes back from the database waits this long for a busy one, a few times in each statement.
# Python's own figure is 5 ms.
SWITCH_SECONDS = 0.0002


class Command(Service):
    help = "Run a worker."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--queues", default=",".join(Queue), help="default: %(default)s")

    def handle(self, *args: Any, queues: str, **options: Any) -> None:
        try:
            served = [Queue(name.strip()) for name in queues.split(",")]
        except ValueError as error:
            raise CommandError(f"{error}. Choose from {', '.join(Queue)}.") from None
        connection.close()
        sys.setswitchinterval(SWITCH_SECONDS)
        start_waking()
        for queue in served:
            wake(queue)
        # Celery warns against root for the sake of pickled messages, which are not accepted here.
        warnings.simplefilter("ignore", SecurityWarning)
        os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
        app.worker_main(
            [
                "--quiet",
                "worker",
                "--pool=threads",
                # The spare thread turns away wake-ups for queues that are fully served.
                f"--concurrency={sum(THREADS[queue] for queue in served) + 1}",
                f"--queues={','.join(map(broker_queue, served))}",
                "--without-gossip",
                "--without-mingle",
                "--without-heartbeat",
            ]
        )
