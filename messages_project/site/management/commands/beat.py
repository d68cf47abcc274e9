from typing import Any

from django.db import connection

from messages_project.site.celery import app
from messages_project.site.management.base import ServiceCommand


class Command(ServiceCommand):
    help = "Run the clock that wakes every queue. A second one is harmless."

    def handle(self, *args: Any, **options: Any) -> None:
        connection.close()
        app.start(["--quiet", "beat"])
