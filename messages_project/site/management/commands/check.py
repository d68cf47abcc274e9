from typing import Any

from django.core.management.base import CommandError
from django.core.management.commands import check

from audiences.languages.catalogues import own_catalogue_faults
from digests.composing.layouts import layout_faults


class Command(check.Command):
    """Not a system check, since one broken file must not keep every process from starting."""

    help = "Compile the layouts and the catalogues, and run Django's checks."

    def handle(self, *args: Any, **options: Any) -> None:
        if faults := [*layout_faults(), *own_catalogue_faults()]:
            raise CommandError("\n".join(faults))
        super().handle(*args, **options)
