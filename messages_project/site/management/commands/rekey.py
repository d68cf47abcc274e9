from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from messages_project.core.audit_log.recording import record
from messages_project.core.database.encryption import encryption_keys
from messages_project.core.database.stored_secrets import cells, key_fault, rekey
from messages_project.site.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Encrypt every secret in the database with the first of MESSAGES_ENCRYPTION_KEYS."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--forget-unreadable",
            action="store_true",
            help="a key is lost: remove the secrets that no key opens, so that they can be set again",
        )

    def handle(self, *args: Any, forget_unreadable: bool, **options: Any) -> str:
        # The secret key was the key until the list was set, and may hold a comma, which the list cannot.
        keys = (*encryption_keys(), *filter(None, [settings.SECRET_KEY]))
        if not forget_unreadable and (fault := key_fault(keys)):
            raise CommandError(f"Nothing was changed. {fault}")
        stored = list(cells())
        lost = [str(cell) for cell in stored if not cell.opens_with(keys)]
        if behind := sum(cell.is_behind for cell in stored):
            # First, since each row has its own transaction, and a run may be cut short.
            record("secrets.rekeyed", "the secrets", {"encrypted": behind - len(lost), "forgotten": lost})
        moved = rekey(keys, forget_unreadable=forget_unreadable) - len(lost)
        lines = [f"forgot {each}" for each in lost]
        lines += ["Set them again, with `messages apply` or in the console."] if lost else []
        return "\n".join([*lines, f"Values encrypted again: {moved:,}. Only the first key is needed now."])
