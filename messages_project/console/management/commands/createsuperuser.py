from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.contrib.auth.models import User

from messages_project.core.audit_log.differences import values_of
from messages_project.core.audit_log.recording import as_this_user, record_change


class Command(createsuperuser.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        """Django's command does not say whom it made."""
        known = list(User.objects.values_list("pk", flat=True))
        super().handle(*args, **options)
        with as_this_user():
            for user in User.objects.filter(is_superuser=True).exclude(pk__in=known):
                record_change(user, None, values_of(user))
