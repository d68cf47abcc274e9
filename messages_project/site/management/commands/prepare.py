import os
from typing import Any

from django.core.management import call_command
from django.core.management.base import CommandParser

from messages_project.console.start import first_administrator
from messages_project.launcher import demo
from messages_project.monitoring.health import refuse_if_superseded
from messages_project.site.management.base import ServiceCommand


class Command(ServiceCommand):
    help = "All that `messages up` does before it starts its processes, in one start of Django."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--migrate", action="store_true", help="DATABASE_URL is the owner's")

    def execute(self, *args: Any, **options: Any) -> Any:
        refuse_if_superseded()
        if options["migrate"]:
            call_command("migrate", verbosity=0)
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> str:
        if password := os.environ.get("DEMO_PASSWORD"):
            demo.add_sample_data(password)
            return demo.invitation(password)
        return first_administrator.invitation()
