import os
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import connection

from messages_project.core.queue.wakeups import Queue
from messages_project.site.celery import app
from messages_project.site.management.base import ServiceCommand


class Command(ServiceCommand):
    help = "Run a worker."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--queues", default=",".join(Queue), help="default: %(default)s")

    def handle(self, *args: Any, queues: str, **options: Any) -> None:
        try:
            served = [Queue(name.strip()) for name in queues.split(",")]
        except ValueError as error:
            raise CommandError(f"{error}. Choose from {', '.join(Queue)}.") from None
        connection.close()
        # `inspect` shows workers of the same name as one.
        app.start(["--quiet", "worker", f"--queues={','.join(served)}", f"--hostname=worker-{os.getpid()}@%h"])
