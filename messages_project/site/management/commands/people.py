import gc
import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db.models import Q
from rich.console import Console
from rich.progress import Progress

from audiences.directory import people_file
from audiences.directory.writing import write_people
from audiences.models import Tenant
from audiences.queries import all_people, tenant_named
from messages_project.core.audit_log.recording import record
from messages_project.core.problems import MOST_FAULTS_SHOWN, Invalid
from messages_project.site.management.base import DatabaseCommand

LONG_IMPORT = 10_000


class Command(DatabaseCommand):
    help = "Import or export a tenant's people as CSV, or show all that is held on one."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        importing = actions.add_parser("import", help="read a CSV file, all or nothing")
        importing.add_argument("tenant")
        importing.add_argument("file", type=Path)
        importing.add_argument("--replace", action="store_true", help="deactivate those who are not in it")
        actions.add_parser("export", help="print the CSV, ordered by id").add_argument("tenant")
        showing = actions.add_parser("show", help="print all that is held on one person, as JSON")
        showing.add_argument("tenant")
        showing.add_argument("id")

    def handle(self, *args: Any, action: str, tenant: str, **options: Any) -> str | None:
        found = tenant_named(tenant)
        if action == "show":
            from messages_project.privacy.export import dossier  # Slow to load, and only needed here.

            return dossier(found, options["id"]).model_dump_json(indent=2, by_alias=True)
        if action == "import":
            self._import(found, options["file"], replace=options["replace"])
        else:
            record("people.exported", found)
            has_guests, has_languages = (found.person_set.filter(q).exists() for q in (Q(guest=True), ~Q(language="")))
            lines = people_file.write(all_people(found), has_guests=has_guests, has_languages=has_languages)
            sys.stdout.buffer.writelines(line.encode() for line in lines)
        return None

    def _import(self, tenant: Tenant, path: Path, *, replace: bool) -> None:
        # All that is read stays in use to the end, so the collector would search it again and again in vain.
        gc.disable()
        try:
            found = people_file.read(path.read_bytes())
        except OSError as error:
            raise CommandError(f"Cannot read {path}: {error.strerror}.") from None
        except Invalid as invalid:
            lines = [fault.detail for fault in invalid.faults[:MOST_FAULTS_SHOWN]]
            raise CommandError("\n".join([f"Nothing was imported from {path}.", *lines])) from None
        finally:
            gc.freeze()
            gc.enable()
        if replace and not found.people:
            raise CommandError(f"{path} names nobody, so --replace would deactivate everyone. Nothing was changed.")
        if found.ignored_columns:
            self.stderr.write(f"Ignoring the columns: {', '.join(found.ignored_columns)}")
        for note in found.notes:
            self.stderr.write(note)

        total, console = len(found.people), Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Importing", total=total)

            def show(done: int) -> None:
                bar.update(task, completed=done)
                if not console.is_terminal and total >= LONG_IMPORT:
                    console.print(f"{done:,} of {total:,} people")

            counts = write_people(tenant, found.people, replace=replace, progress=show)
        self.stdout.write(", ".join(f"{count:,} {what}" for what, count in counts.model_dump().items()))
