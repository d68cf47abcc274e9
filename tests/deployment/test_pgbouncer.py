"""Messages behind a real PgBouncer, in session mode and otherwise with its defaults."""

import subprocess

import psycopg
import pytest

from messages_project.launcher import programs
from messages_project.launcher.postgres import MAINTENANCE, OWNER, RUNTIME, Postgres, free_port
from tests.deployment.databases import Database
from tests.support import environment, needs
from tests.support.clients import event, ok
from tests.support.workers import eventually

pytestmark = pytest.mark.long

CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = session
default_pool_size = 80
"""
SHOW = """
from messages_project.core.database.sql import fetch
for name in ("statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "jit", "plan_cache_mode"):
    print(fetch(f"SHOW {name}")[0][0])
"""


def answers(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


@pytest.fixture(scope="module")
def pooled(superuser):
    """The tests' server, as it is reached through PgBouncer."""
    program, folder = needs.program("pgbouncer", "/usr/sbin/pgbouncer"), environment.scratch_folder()
    pooler = Postgres(environment.postgres.folder, port=free_port())
    users = "".join(f'"{role}" "{pooler.folder.secret(role)}"\n' for role in (OWNER, RUNTIME, MAINTENANCE))
    configuration = CONFIGURATION.format(server_port=environment.postgres.port, port=pooler.port)
    for name, text in {"users.txt": users, "pgbouncer.ini": configuration}.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o644)
    with subprocess.Popen([program, "pgbouncer.ini"], **programs.as_server_account() | {"cwd": folder}) as process:
        try:
            eventually(lambda: answers(pooler.url(RUNTIME)))
            yield pooler
        finally:
            process.kill()


def session_settings(url):
    database = Database()
    database.environment["DATABASE_URL"] = url
    result = database.run("shell", "--verbosity=0", f"--command={SHOW}")
    assert not result.returncode, result.stderr
    return result.stdout.split()


def test_a_pooled_connection_has_its_timeouts(pooled):
    assert session_settings(pooled.url(RUNTIME)) == ["2min", "1min", "1min", "off", "force_generic_plan"]


def test_a_timeout_in_the_urls_own_options_still_wins(superuser):
    url = f"{environment.postgres.url(RUNTIME)}?options=-c%20lock_timeout%3D5s"

    assert session_settings(url)[:2] == ["2min", "5s"]


def test_migrating_delivering_streaming_and_pruning_work_through_it(pooled, install):
    name = Database().name
    running = install(
        "--demo",
        DATABASE_URL=pooled.url(RUNTIME, name),
        MIGRATION_DATABASE_URL=pooled.url(OWNER, name),
        MAINTENANCE_DATABASE_URL=pooled.url(MAINTENANCE, name),
        CELERY_BROKER_URL=environment.postgres.settings()["CELERY_BROKER_URL"],
    )
    with running:
        publisher, reader = running.publisher("demo"), running.person("demo", "ada")
        with reader.stream("GET", "/inbox/stream") as stream:
            ok(publisher.post("/publications", json=event("Pooled", tenant="demo", source="/demo")), 202)
            assert any("Pooled" in line for line in stream.iter_lines())
        running.run("prune")
        running.run("audit")

    assert "cannot listen" not in running.output
