import os
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.core.management.commands import migrate

from messages_project.core import clock
from messages_project.core.database.restores import mark_restored
from messages_project.core.database.sql import execute, fetch
from messages_project.core.database.stored_secrets import cells
from messages_project.setup import grants


class Command(migrate.Command):
    help = "Bring the database up to date as its owner, and grant the other roles their privileges."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--restored",
            action="store_true",
            help="The database comes from a backup: expire every cursor, and never reuse an id that was lost.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        is_partial = options["plan"] or options["check_unapplied"] or options["app_label"]
        if is_partial and options["restored"]:
            raise CommandError("--restored needs a whole migration. Leave out --plan, --check and the app's name.")
        role = os.environ.get("MESSAGES_RUNTIME_ROLE", "messages_runtime")
        if not grants.role_exists(role):
            raise CommandError(f"The runtime role {role} does not exist. Create it, or set MESSAGES_RUNTIME_ROLE.")
        execute("SET statement_timeout = 0")
        super().handle(*args, **options)
        if is_partial:
            return
        if options["verbosity"] and any(cell.is_plain for cell in cells()):
            self.stderr.write("Some secrets are not encrypted yet. The first server or worker that starts does that.")
        if options["restored"]:
            mark_restored(now=clock.now())
        [(owner,)] = fetch("SELECT current_user")
        if role == owner:
            self.stderr.write(f"{role} is both the owner and the runtime role, so nothing limits the runtime.")
        else:
            grants.grant(role, grants.runtime_grants())
        maintenance = os.environ.get("MESSAGES_MAINTENANCE_ROLE", "messages_maintenance")
        if maintenance not in (owner, role) and grants.role_exists(maintenance):
            grants.grant(maintenance, grants.maintenance_grants())
