from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User
from django.core.management.base import CommandError

from messages_project.console.management.recorded import recording_users
from messages_project.core.audit_log.recording import record


class Command(changepassword.Command):
    def handle(self, *args: Any, **options: Any) -> str | None:
        if User.objects.filter(username=options["username"], sign_on__isnull=False).exists():
            raise CommandError(f"{options['username']} logs in through an issuer, and has no password.")
        with recording_users(lambda user: record("user.password_changed", user)):
            return super().handle(*args, **options)
