from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User
from django.core.management.base import CommandError

from messages_project.core.audit_log.recording import as_this_user, record


class Command(changepassword.Command):
    def handle(self, *args: Any, **options: Any) -> str | None:
        """Django's command does not say whose it changed."""
        if User.objects.filter(username=options["username"], sign_on__isnull=False).exists():
            raise CommandError(f"{options['username']} logs in through an issuer, and has no password.")
        before = list(User.objects.values_list("password", flat=True))
        answer = super().handle(*args, **options)
        with as_this_user():
            for user in User.objects.exclude(password__in=before):
                record("user.password_changed", user)
        return answer
