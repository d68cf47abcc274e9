from typing import Any

from django.core.management.base import CommandError, CommandParser

from audiences.identity.tokens import issue_person_token, issue_publisher_token
from audiences.queries import person_named, tenant_named
from messages_project.core.validation import parse_duration
from messages_project.site.management.base import DatabaseCommand
from publications.models import Publisher


class Command(DatabaseCommand):
    help = "Print a token from the built-in issuer."

    def add_arguments(self, parser: CommandParser) -> None:
        who = parser.add_mutually_exclusive_group(required=True)
        who.add_argument("--publisher", metavar="NAME")
        who.add_argument("--person", metavar="ID")
        parser.add_argument("--tenant", help="the person's tenant")
        parser.add_argument("--ttl", help="how long it lasts; default: 30d for a publisher, 1h for a person")

    def handle(self, *args: Any, publisher: str, person: str, tenant: str, ttl: str, **options: Any) -> str:
        try:
            lifetime = parse_duration(ttl or ("30d" if publisher else "1h"))
        except ValueError as error:
            raise CommandError(f"--ttl: {error}") from None
        if bool(person) != bool(tenant):
            raise CommandError("Give --tenant and --person together, or --publisher alone.")
        if person:
            member = person_named(tenant_named(tenant), person)
            if not member.active:
                raise CommandError(f"{person} is deactivated, so their token would be refused.")
            return issue_person_token(tenant, person, lifetime)
        found = Publisher.objects.filter(name=publisher).select_related("issuer").first()
        if found is None:
            raise CommandError(f"There is no publisher {publisher}. Add it with `messages apply`.")
        if found.issuer:
            raise CommandError(f"{publisher} gets its tokens from the issuer {found.issuer}.")
        return issue_publisher_token(publisher, lifetime)
