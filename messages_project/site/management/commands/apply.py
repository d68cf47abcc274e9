import os
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from digests.composing.layouts import layout_faults
from messages_project.core.problems import Invalid
from messages_project.setup.applying import apply_setup
from messages_project.setup.reading import SetupFile, UnreadableSetup
from messages_project.site.management.base import SecretsCommand


class Command(SecretsCommand):
    help = "Make the configuration match a set-up file, all or nothing, and print what changed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="print what would change, and change nothing")
        parser.add_argument(
            "--discard-waiting",
            action="store_true",
            help="take a channel's last provider from a tenant even though messages wait on it",
        )

    def handle(self, *args: Any, file: Path, dry_run: bool, discard_waiting: bool, **options: Any) -> str:
        try:
            setup = SetupFile(file.read_bytes(), os.environ)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        except UnreadableSetup as error:
            raise CommandError(f"Nothing was changed.\n{file}, {error}") from None
        if faults := list(layout_faults()):
            raise CommandError("\n".join(["Nothing was changed.", *faults]))
        try:
            changes = apply_setup(setup.content, dry_run=dry_run, discard_waiting=discard_waiting)
        except Invalid as invalid:
            lines = [f"{file}, {setup.explain(fault)}" for fault in invalid.faults]
            raise CommandError("\n".join(["Nothing was changed.", *lines])) from None
        if changes and dry_run:
            changes.append("This was a dry run: nothing was changed.")
        return "\n".join(changes) or "Nothing to change."
