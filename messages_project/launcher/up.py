"""`messages up`: everything on one machine, in the foreground. Imports no Django."""

import argparse
import http.client
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress

from messages_project.core.startup import CannotStart, Superseded
from messages_project.launcher.data_folder import DataFolder
from messages_project.launcher.environment import PRIVILEGED_URLS, for_role, unprivileged
from messages_project.launcher.postgres import Postgres
from messages_project.launcher.supervisor import MESSAGES, ChildProcess, import_path, stop

READY_SECONDS = 120
# A stuck mail server or subscriber never shares a process with the inboxes.
WORKER_QUEUES = {"worker": "delivery,discovery,upkeep,digests", "network worker": "mail,outbox,directories"}


def up(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("messages up", description="Run everything on this machine.")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--demo", action="store_true", help="add sample data once, and print how to try it")
    parser.add_argument("--prune", action="store_true", help="apply each tenant's `retention`, daily")
    options = parser.parse_args(arguments)

    is_stopping = _interrupt_on_signals()
    folder = DataFolder.from_environment()
    try:
        with suppress(KeyboardInterrupt), folder.locked():
            _require_free(options.port)
            _run(folder, is_stopping, port=options.port, demo=options.demo, prune=options.prune)
    except PermissionError as error:
        raise CannotStart(f"{error}. Set MESSAGES_DATA_DIR to a folder that you can write.") from None


def _interrupt_on_signals() -> threading.Event:
    """The event is set too, since Python drops an exception that is raised in a fork hook or a destructor."""
    is_stopping = threading.Event()

    def interrupt(*_: object) -> None:
        # A second Ctrl-C must not cut the shutdown short.
        if not is_stopping.is_set():
            is_stopping.set()
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, interrupt)
    return is_stopping


def _require_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        raise CannotStart(
            f"Port {port} is in use or not allowed ({error}). Choose another with --port, or `make run PORT=…`."
        ) from None


def _run(folder: DataFolder, is_stopping: threading.Event, *, port: int, demo: bool, prune: bool) -> None:
    with ExitStack() as cleanup:
        supplied = {
            "MESSAGES_BASE_URL": f"http://127.0.0.1:{port}",
            "MESSAGES_SECRET_KEY": folder.secret("secret_key"),
            "MESSAGES_SIGNING_KEYS": folder.secret("signing_key"),
            "MESSAGES_METRICS_TOKEN": folder.secret("metrics_token"),
            "MESSAGES_LOG_LEVEL": "WARNING",
            "MESSAGES_CONSOLE_FILES_DIR": str(folder.path / "chat"),
            "EMAIL_URL": folder.mail.as_uri().replace("file:", "filemail:", 1),
        }
        watched = []
        if not os.environ.get("DATABASE_URL"):
            postgres = Postgres(folder)
            watched.append(cleanup.enter_context(postgres.running()))
            supplied |= postgres.settings()
        elif not os.environ.get("CELERY_BROKER_URL"):
            raise CannotStart("With an outside DATABASE_URL, set CELERY_BROKER_URL too.")
        names = {*supplied, "DATABASE_URL", "CELERY_BROKER_URL", "MESSAGES_ENCRYPTION_KEYS", *PRIVILEGED_URLS}
        settings = supplied | {name: os.environ[name] for name in names if os.environ.get(name)}

        environment = {**os.environ, **settings, "PYTHONPATH": import_path()}
        maintainer = _maintainer(environment, prune=prune)
        invitation = _prepare(environment | {"DEMO_PASSWORD": folder.secret("demo")[:16] if demo else ""})
        folder.announce(settings)

        children = [*_children(port, unprivileged(environment)), *maintainer]
        cleanup.callback(stop, children)
        for child in children:
            child.start()
        _await_ready(port, web=children[0])
        # One write, so that a script which waits for the first line finds the rest too.
        running = f"Messages is running at {settings['MESSAGES_BASE_URL']}. Ctrl-C stops it."
        print(f"{running}\nData folder: {folder.path}\n{invitation}", end="", flush=True)

        while not is_stopping.is_set():
            time.sleep(0.5)
            for child in [*watched, *children]:
                if child.exit_status == Superseded.exit_status:
                    raise Superseded("Stopping; the cause is above.")
                child.restart_if_dead()


def _children(port: int, environment: Mapping[str, str]) -> list[ChildProcess]:
    commands = {"web": ["serve", f"--port={port}"], "beat": ["beat"]}
    commands |= {name: ["worker", f"--queues={queues}"] for name, queues in WORKER_QUEUES.items()}
    if environment["CELERY_BROKER_URL"].startswith(("amqp", "pyamqp")):
        commands["consumer"] = ["consume"]
    return [ChildProcess(name, [*MESSAGES, *command], {"env": environment}) for name, command in commands.items()]


def _maintainer(environment: Mapping[str, str], *, prune: bool) -> list[ChildProcess]:
    """None with an outside database whose maintenance role was not given."""
    if url := environment.get("MAINTENANCE_DATABASE_URL"):
        own = unprivileged(environment) | {"MAINTENANCE_DATABASE_URL": url}
        return [ChildProcess("maintainer", [*MESSAGES, "maintain", *(["--prune"] if prune else [])], {"env": own})]
    if prune:
        raise CannotStart("With an outside DATABASE_URL, --prune needs MAINTENANCE_DATABASE_URL too.")
    print("MAINTENANCE_DATABASE_URL is not set, so run `messages maintain` for erasures and sensitive content.")
    return []


def _prepare(environment: Mapping[str, str]) -> str:
    """Migrates if it may, and checks the settings once, so that a fault is not reported by every child."""
    command = [*MESSAGES, "prepare", *(["--migrate"] if "MIGRATION_DATABASE_URL" in environment else [])]
    environment = for_role(environment, "MIGRATION_DATABASE_URL")
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise CannotStart("Could not start; the cause is above.")
    return result.stdout


def _await_ready(port: int, *, web: ChildProcess) -> None:
    deadline = time.monotonic() + READY_SECONDS
    while web.is_running and time.monotonic() < deadline:
        with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as probe:
            probe.request("GET", "/readyz")
            if probe.getresponse().status == 200:
                return
        time.sleep(0.1)
    raise CannotStart("The web server did not become ready; the cause is above.")
