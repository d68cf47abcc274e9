from typing import Any

from django.core.management.base import CommandError

from messages_project.monitoring.audit import audit
from messages_project.site.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Check the guarantees against the database. Exit 1, with the offending rows, if one is broken."

    def handle(self, *args: Any, **options: Any) -> None:
        findings = audit()
        for promise, rows in findings.items():
            self.stdout.write(f"{'BROKEN' if rows else 'ok':<7}{promise}")
            for row in rows:
                self.stdout.write("         " + " ".join(f"{name}={value}" for name, value in row.items()))
        if broken := sum(map(bool, findings.values())):
            raise CommandError(f"{broken} of {len(findings)} checks failed.")
