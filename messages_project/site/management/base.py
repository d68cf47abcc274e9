from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from digests.providers.registry import make_mail_adapter
from messages_project.core.audit_log.recording import as_this_user
from messages_project.core.database.encryption import encryption_keys
from messages_project.core.database.stored_secrets import encrypt_plain, key_fault
from messages_project.core.problems import Problem
from messages_project.monitoring.health import schema_fault


class DatabaseCommand(BaseCommand):
    """A command that works on the database, and turns a refusal into a plain message."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }

    def acting(self) -> AbstractContextManager[None]:
        return as_this_user()

    def check_ready(self) -> None:
        if fault := schema_fault():
            raise CommandError(fault)

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            self.check_ready()
            with self.acting():
                return super().execute(*args, **options)
        except Problem as problem:
            raise CommandError(problem.detail) from None


class SecretsCommand(DatabaseCommand):
    """A command that reads or stores secrets."""

    def check_ready(self) -> None:
        super().check_ready()
        if fault := key_fault(encryption_keys()):
            raise CommandError(fault)


class ServiceCommand(SecretsCommand):
    """A long-running process."""

    def acting(self) -> AbstractContextManager[None]:
        return nullcontext()

    def check_ready(self) -> None:
        super().check_ready()
        encrypt_plain()  # If `migrate` had no key.
        try:
            make_mail_adapter()
        except (ImportError, ValueError) as error:
            raise CommandError(error) from None
