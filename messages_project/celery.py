"""What `celery -A messages_project` loads: the app, with the checks and the database role of `messages worker`."""

import click
from celery import signals
from django.core.management.base import CommandError
from django.db import connection

from messages_project.core.startup import CannotStart
from messages_project.site import cli

# This needs no database, so `inspect` answers while that is down.
with cli.exiting_if_refused():
    cli.read_environment()
    cli.set_up_django(cli.COMMANDS["worker"].needs)

from messages_project.site.celery import app
from messages_project.site.management.base import ServiceCommand

__all__ = ["app"]


@signals.celeryd_init.connect
@signals.beat_init.connect
def check_ready(**_: object) -> None:
    """Only an exit stops Celery here: it logs any other exception of a signal's receiver, and carries on."""
    command = click.get_current_context()
    command.with_resource(cli.exiting_if_refused())
    with cli.exiting_if_refused():
        command.with_resource(cli.using_database())
        try:
            ServiceCommand().check_ready()
        except CommandError as error:
            raise CannotStart(error) from None
    connection.close()
