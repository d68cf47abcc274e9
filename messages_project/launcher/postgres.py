"""A private PostgreSQL in the data folder, on loopback, with the roles that production has."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
from pgmq.install import install_pgmq_from_sql
from psycopg import sql

from messages_project.core.startup import CannotStart
from messages_project.launcher import programs, supervisor
from messages_project.launcher.data_folder import DataFolder, write_private

SUPERUSER = "postgres"
OWNER, RUNTIME, MAINTENANCE, BROKER = (f"messages_{role}" for role in ("owner", "runtime", "maintenance", "broker"))
DATABASE, BROKER_DATABASE = "messages", "messages_broker"
START_SECONDS = 120

SERVER_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "200",
    "shared_buffers": "256MB",
    "work_mem": "16MB",
    "max_wal_size": "4GB",
    "random_page_cost": "1.1",
    # The log tells of the server only. A failed statement's text, detail and even its message can quote a row.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}

# Every process declares its queues as it starts, and pgmq then drops and remakes a trigger with no lock: of two at
# once, one fails. This makes the trigger once.
_ENABLE_NOTIFY_ONCE = """
    ALTER FUNCTION pgmq.enable_notify_insert RENAME TO remake_notify_trigger;
    CREATE FUNCTION pgmq.enable_notify_insert(queue_name text, throttle_interval_ms integer) RETURNS void AS $$
        SELECT pgmq.acquire_queue_lock($1);
        SELECT pgmq.remake_notify_trigger($1, $2)
        WHERE NOT EXISTS (SELECT FROM pgmq.notify_insert_throttle known WHERE known.queue_name = $1);
    $$ LANGUAGE sql
"""


def free_port() -> int:
    """For a minute, only a server that asks for this port by number can have it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        # The side that closes first is left in TIME_WAIT, and the system does not choose a port in that state.
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


class Postgres:
    def __init__(
        self, folder: DataFolder, *, port: int | None = None, oldest_version: int = programs.OLDEST_VERSION
    ) -> None:
        self.folder = folder
        self.oldest_version = oldest_version
        self.port = port or free_port()
        self.data = folder.path / "postgres"
        self.log = folder.path / "postgres.log"

    @property
    def version(self) -> int | None:
        """None until its first start."""
        return int((self.data / "PG_VERSION").read_text()) if self.data.exists() else None

    def find_programs(self) -> Path:
        version, copies = self.version, self.folder.path / "programs"
        return programs.find_programs(version or self.oldest_version, or_later=not version, copies=copies)

    def url(self, role: str, database: str = DATABASE, *, scheme: str = "postgresql") -> str:
        return f"{scheme}://{role}:{self.folder.secret(role)}@127.0.0.1:{self.port}/{database}"

    def settings(self) -> dict[str, str]:
        return {
            "DATABASE_URL": self.url(RUNTIME),
            "MIGRATION_DATABASE_URL": self.url(OWNER),
            "MAINTENANCE_DATABASE_URL": self.url(MAINTENANCE),
            "CELERY_BROKER_URL": self.url(BROKER, BROKER_DATABASE, scheme="pgmq"),
        }

    @contextmanager
    def running(self, server_settings: Mapping[str, str] = SERVER_SETTINGS) -> Iterator[supervisor.ChildProcess]:
        """The caller holds the data folder's lock."""
        with self.started(server_settings) as server:
            with psycopg.connect(self.url(SUPERUSER, "postgres"), autocommit=True) as connection:
                self._create_roles_and_databases(connection)
            self._install_broker()
            yield server

    @contextmanager
    def started(self, server_settings: Mapping[str, str] = SERVER_SETTINGS) -> Iterator[supervisor.ChildProcess]:
        """Only the server, with none of Messages' roles and databases."""
        binaries = self._prepare()
        self._clear_leftover()
        options = [f"--{name}={value}" for name, value in {**server_settings, "port": self.port}.items()]
        self.log.touch(mode=0o600)
        with self.log.open("ab") as log:
            server = supervisor.ChildProcess(
                "PostgreSQL",
                [str(binaries / "postgres"), "-D", str(self.data), *options],
                programs.as_server_account() | {"stdout": log, "stderr": log},
                stop_signal=signal.SIGINT,
                orphan_signal=signal.SIGINT,
            )
            server.start()
            try:
                self._connect_when_ready(server).close()
                yield server
            finally:
                supervisor.stop([server])

    def _prepare(self) -> Path:
        if closed := programs.folder_in_the_way(self.folder.path):
            raise CannotStart(
                f"PostgreSQL runs as the user {programs.server_account().pw_name}, who cannot enter {closed}. "
                f"Allow it with `chmod o+x '{closed}'`, or set MESSAGES_DATA_DIR to another folder."
            )
        binaries = self.find_programs()
        if not self.version:
            self._initialize(binaries)
        return binaries

    def _initialize(self, binaries: Path) -> None:
        """Builds the cluster aside, so that an interrupted first start leaves no half of one."""
        scratch = self.folder.path / "postgres.new"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(mode=0o700)
        password = scratch / "password"
        write_private(password, self.folder.secret(SUPERUSER))
        account = programs.server_account()
        for path in (scratch, password):
            os.chown(path, account.pw_uid, -1)
        options = ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", f"--username={SUPERUSER}"]
        result = subprocess.run(
            [binaries / "initdb", *options, f"--pwfile={password}", scratch / "cluster"],
            capture_output=True,
            text=True,
            **programs.as_server_account(),
        )
        if result.returncode:
            raise CannotStart(f"PostgreSQL could not make its database:\n{result.stderr}")
        (scratch / "cluster").rename(self.data)
        shutil.rmtree(scratch)

    def _clear_leftover(self) -> None:
        """After `kill -9`, the server may still be stopping, or its process id may be another's."""
        pid_file = self.data / "postmaster.pid"
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
            process = psutil.Process(int(pid_file.read_text().partition("\n")[0]))
            while process.status() != psutil.STATUS_ZOMBIE and str(self.data) in process.cmdline():
                process.send_signal(signal.SIGINT)
                time.sleep(0.1)
            pid_file.unlink()

    def _connect_when_ready(self, server: supervisor.ChildProcess) -> psycopg.Connection:
        deadline = time.monotonic() + START_SECONDS
        while server.is_running and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError):
                return psycopg.connect(self.url(SUPERUSER, "postgres"), autocommit=True, connect_timeout=5)
            time.sleep(0.05)
        last_lines = "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])
        raise CannotStart(f"PostgreSQL did not start. The end of {self.log}:\n{last_lines}")

    def _create_roles_and_databases(self, connection: psycopg.Connection) -> None:
        def run(statement: str, *names: str, **values: str) -> None:
            connection.execute(sql.SQL(statement).format(*map(sql.Identifier, names), **values))

        for role in (OWNER, RUNTIME, MAINTENANCE, BROKER):
            with suppress(psycopg.errors.DuplicateObject):
                run("CREATE ROLE {} LOGIN PASSWORD {password}", role, password=self.folder.secret(role))
        for database, owner in ((DATABASE, OWNER), (BROKER_DATABASE, BROKER)):
            with suppress(psycopg.errors.DuplicateDatabase):
                run("CREATE DATABASE {} OWNER {}", database, owner)
            run("REVOKE ALL ON DATABASE {} FROM PUBLIC", database)
        run("GRANT CONNECT ON DATABASE {} TO {}, {}", DATABASE, RUNTIME, MAINTENANCE)
        # The broker holds only wake-ups, which may be lost.
        run("ALTER ROLE {} SET synchronous_commit = off", BROKER)
        with psycopg.connect(self.url(SUPERUSER)) as database_connection:
            # Before version 15, everyone may create tables here.
            database_connection.execute(f"ALTER SCHEMA public OWNER TO {OWNER}")
            database_connection.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")

    def _install_broker(self) -> None:
        with psycopg.connect(self.url(BROKER, BROKER_DATABASE)) as connection:
            if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'pgmq'").fetchone():
                install_pgmq_from_sql(conn=connection)
            if connection.execute("SELECT 1 WHERE to_regproc('pgmq.remake_notify_trigger') IS NULL").fetchone():
                connection.execute(_ENABLE_NOTIFY_ONCE)
            # Wake-ups never expire here, and another release's may name a task that this one lacks.
            connection.execute("SELECT pgmq.purge_queue(queue_name) FROM pgmq.list_queues()")
