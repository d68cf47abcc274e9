from typing import Any

from django.core.management.base import CommandError, CommandParser

from audiences.queries import person_named, tenant_named
from messages_project.core import clock
from messages_project.privacy.erasure import erase_people, erase_tenant
from messages_project.site.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Forget one person, or a whole tenant. It cannot be undone."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--tenant", required=True)
        parser.add_argument("--person", metavar="ID", help="without it, the whole tenant is erased")
        parser.add_argument("--yes", action="store_true", help="do not ask before erasing a whole tenant")

    def handle(self, *args: Any, tenant: str, person: str | None, yes: bool, **options: Any) -> str:
        found = tenant_named(tenant)
        if person is not None:
            erase_people(found, [person_named(found, person).pk], now=clock.now())
            return f"Erased {person} from {tenant}."
        if not yes:
            self._confirm(tenant, found.person_set.count())
        erase_tenant(found, now=clock.now())
        return f"Erased the tenant {tenant}."

    @staticmethod
    def _confirm(key: str, people: int) -> None:
        try:
            answer = input(f"This erases {key} and its {people:,} people for good. Type {key} to go on: ")
        except EOFError:
            answer = ""
        if answer.strip() != key:
            raise CommandError("Nothing was erased. Type the tenant's key when asked, or pass --yes.")
