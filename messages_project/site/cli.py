"""The `messages` command: finds the settings, picks the database role, and hands over to Django."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import NamedTuple

from messages_project.core.startup import CannotStart
from messages_project.launcher.data_folder import DataFolder
from messages_project.launcher.environment import PRIVILEGED_URLS, blank_settings, check_settings, for_role

# With Python's 700, the collector runs several times in each batch of work.
OBJECTS_BETWEEN_COLLECTIONS = 20_000

_KEYS = ("DATABASE_URL", "MESSAGES_SECRET_KEY")
_SERVICE = (*_KEYS, "CELERY_BROKER_URL", "EMAIL_URL", "MESSAGES_BASE_URL")


class Command(NamedTuple):
    purpose: str
    needs: tuple[str, ...] = ("DATABASE_URL",)  # The first gives its database role.
    launcher_module: str = ""  # It is this module's function of the same name, and needs no Django.
    starts_database: bool = False  # That of a data folder whose `up` is not running.


COMMANDS = {
    "up": Command("Run everything on this machine; --demo adds sample data", launcher_module="up"),
    "backup": Command("Write the database and secrets of `up` to a file", launcher_module="backups"),
    "restore": Command("Fill a new data folder from such a file", launcher_module="backups"),
    "apply": Command("Make the configuration match a set-up file", _KEYS),
    "token": Command("Print a token for a publisher or a person", _KEYS),
    "people": Command("Import or export a tenant's people, or show all that is held on one", _KEYS),
    "check": Command("Compile the layouts and catalogues, and check the settings", ()),
    "catalogue": Command("Start or update a translation of Messages' own words", ()),
    "audit": Command("Check the guarantees against the database"),
    "serve": Command("Run the web server", _SERVICE),
    "worker": Command("Run a worker", _SERVICE),
    "beat": Command("Run the clock that wakes the workers", _SERVICE),
    "consume": Command("Accept publications from RabbitMQ", _SERVICE),
    "migrate": Command("Bring the database up to date, as its owner", ("MIGRATION_DATABASE_URL",)),
    "rekey": Command("Encrypt every stored secret with the first key", _KEYS, starts_database=True),
    "maintain": Command("Keep removing sensitive content; --prune also prunes daily", ("MAINTENANCE_DATABASE_URL",)),
    "prune": Command("Remove what is past its tenant's retention", ("MAINTENANCE_DATABASE_URL",)),
    "erase": Command("Forget a person or a tenant", ("MAINTENANCE_DATABASE_URL",)),
    "createsuperuser": Command("Make an operator for the admin", _KEYS),
    "account": Command("Reset an operator's second factor", _KEYS),
}


def _usage() -> str:
    lines = "".join(f"  {name:<16} {command.purpose}\n" for name, command in COMMANDS.items())
    return f"usage: messages COMMAND [--help]\n\n{lines}"


def _find_running_installation(needs: tuple[str, ...]) -> None:
    """A database that was named outright is never mixed with the settings of another."""
    # A process reads the privileged URLs only if it needs one, or was given one that must be compared.
    privileged = any(name in needs or name in os.environ for name in PRIVILEGED_URLS)
    announced = DataFolder.from_environment().announced(privileged=privileged)
    if all(os.environ.get(name) in (None, announced.get(name)) for name in ("DATABASE_URL", *PRIVILEGED_URLS)):
        for name, value in announced.items():
            os.environ[name] = os.environ.get(name) or value


def _require(names: tuple[str, ...]) -> None:
    if missing := [name for name in names if not os.environ.get(name)]:
        advice = f"Set {', '.join(missing)}"
        if not any(map(os.environ.get, ("DATABASE_URL", *PRIVILEGED_URLS))):
            advice += f", or start `messages up` first: none is running on {DataFolder.from_environment().path}"
        raise CannotStart(f"{advice}.")


def _choose_role(needs: tuple[str, ...]) -> None:
    os.environ.update(for_role(os.environ, *needs[:1]))
    for name in PRIVILEGED_URLS:
        os.environ.pop(name, None)


def read_environment() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    os.environ["DJANGO_SETTINGS_MODULE"] = "messages_project.settings"
    for blank in blank_settings(os.environ):
        del os.environ[blank]
    check_settings(os.environ)


def set_up_django(needs: tuple[str, ...]) -> None:
    _find_running_installation(needs)
    _require(needs)
    _choose_role(needs)

    import django

    django.setup()


@contextmanager
def using_database(*, watches_schema: bool = True) -> Iterator[None]:
    from django.db import OperationalError

    from messages_project.monitoring.health import stopping_if_superseded

    try:
        with stopping_if_superseded() if watches_schema else nullcontext():
            yield
    except OperationalError as error:
        raise CannotStart(f"The database did not answer. Is it running? {error}") from None


@contextmanager
def exiting_if_refused() -> Iterator[None]:
    try:
        yield
    except CannotStart as error:
        print(f"messages: {error}", file=sys.stderr)
        sys.exit(error.exit_status)


def _run_django(name: str, arguments: list[str], needs: tuple[str, ...]) -> None:
    from django.core.management import execute_from_command_line

    if {"-h", "--help"} & set(arguments):
        needs = ()
    set_up_django(needs)
    with using_database(watches_schema=bool(needs)):
        execute_from_command_line(["messages", name, *arguments])


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help", "help"):
        print(_usage(), end="")
        return
    command = COMMANDS.get(name, Command("One of Django's own", ()))
    with exiting_if_refused():
        read_environment()
        if command.launcher_module:
            getattr(import_module(f"messages_project.launcher.{command.launcher_module}"), name)(arguments)
        elif command.starts_database:
            with import_module("messages_project.launcher.backups").database_of_stopped_up():
                _run_django(name, arguments, command.needs)
        else:
            _run_django(name, arguments, command.needs)
