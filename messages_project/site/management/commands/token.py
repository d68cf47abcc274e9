from datetime import timedelta
from typing import Any

from django.core.management.base import CommandError, CommandParser

from audiences.identity.tokens import issue_person_token, read_own
from audiences.queries import person_named, tenant_named
from messages_project.core.audit_log.recording import record
from messages_project.core.validation import format_duration, parse_duration
from messages_project.site.management.base import DatabaseCommand
from publications.models import Publisher
from publications.models.tokens import LONGEST_LABEL
from publications.tokens.operations import make_token


class Command(DatabaseCommand):
    help = "Print a token from the built-in issuer."

    def add_arguments(self, parser: CommandParser) -> None:
        who = parser.add_mutually_exclusive_group(required=True)
        who.add_argument("--publisher", metavar="NAME")
        who.add_argument("--person", metavar="ID")
        parser.add_argument("--tenant", help="the person's tenant")
        parser.add_argument("--ttl", help="how long it lasts; default: 30d for a publisher, 1h for a person")
        parser.add_argument("--label", default="", help="a note beside a publisher's token in the console")

    def handle(self, *args: Any, publisher: str, person: str, tenant: str, ttl: str, label: str, **options: Any) -> str:
        try:
            lifetime = parse_duration(ttl or ("30d" if publisher else "1h"))
        except ValueError as error:
            raise CommandError(f"--ttl: {error}") from None
        if bool(person) != bool(tenant):
            raise CommandError("Give --tenant and --person together, or --publisher alone.")
        token = _of_person(tenant, person, lifetime) if person else _of_publisher(publisher, lifetime, label)
        ends = f"This token ends at {read_own(token).expires_at:%Y-%m-%dT%H:%M:%SZ}, in {format_duration(lifetime)}."
        self.stderr.write(ends if person else f"{ends} Replace it before then, or choose a longer --ttl.", str)
        return token


def _of_person(tenant: str, external_id: str, lifetime: timedelta) -> str:
    person = person_named(tenant_named(tenant), external_id)
    if not person.active:
        raise CommandError(f"{external_id} is deactivated, so their token would be refused.")
    token = issue_person_token(tenant, external_id, lifetime)
    record("token.made", person, {"expires_at": read_own(token).expires_at})
    return token


def _of_publisher(name: str, lifetime: timedelta, label: str) -> str:
    if not (publisher := Publisher.objects.filter(name=name).first()):
        raise CommandError(f"There is no publisher {name}. Add it in the console, or with `messages apply`.")
    if len(label) > LONGEST_LABEL or not label.isprintable():
        raise CommandError(f"--label: Give one line of at most {LONGEST_LABEL} characters.")
    _, token = make_token(publisher, lifetime, by="messages token", label=label)
    assert token
    return token
