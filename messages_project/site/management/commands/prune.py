from typing import Any

from messages_project.core import clock
from messages_project.privacy.retention import prune
from messages_project.site.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Remove what is older than each tenant's `retention`. It can run while the service does."

    def handle(self, *args: Any, **options: Any) -> str:
        for line in (lines := list(prune(now=clock.now()))):
            self.stdout.write(line)
        return "" if lines else "Nothing to prune."
