from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from messages_project.console.management.recorded import recording_users
from messages_project.core.audit_log.differences import values_of
from messages_project.core.audit_log.recording import record_change


class Command(createsuperuser.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        with recording_users(lambda user: record_change(user, None, values_of(user))):
            super().handle(*args, **options)
