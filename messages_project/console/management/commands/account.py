from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser

from messages_project.console.sign_in import second_factor
from messages_project.core.audit_log.recording import as_this_user


class Command(BaseCommand):
    help = "Let an operator who has lost their second factor back in to the console."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the name that they log in with")
        parser.add_argument("--reset-second-factor", action="store_true", required=True)

    def handle(self, *args: Any, name: str, **options: Any) -> str:
        user = User.objects.filter(username=name).first()
        if user is None:
            raise CommandError(f"There is no operator {name}. The name is case-sensitive.")
        if not (factor := getattr(user, "second_factor", None)):
            return f"{name} has no second factor."
        with as_this_user():
            second_factor.remove(factor)
        return f"Removed the second factor of {name}, and ended their sessions."
