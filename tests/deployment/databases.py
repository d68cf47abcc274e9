"""Further databases on the tests' PostgreSQL, and their frozen form."""

import os
import re
import secrets
import shlex
import subprocess
from contextlib import contextmanager
from functools import cache

import psycopg
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from psycopg.types.json import Json

from messages_project.core.caching import forget_configuration
from messages_project.launcher.postgres import OWNER, RUNTIME, SUPERUSER
from tests.support.environment import ROOT, postgres
from tests.support.installation import MESSAGES

RELEASES = ROOT / "tests/deployment/releases"
_FILLED_BY_MIGRATIONS = {"auth_permission", "django_content_type", "django_migrations"}
_STORED_COLUMNS = """
    SELECT string_agg(quote_ident(column_name), ', ') FROM information_schema.columns
    WHERE table_schema = 'public' AND table_name = %s AND is_generated = 'NEVER'
"""


class Database:
    """A new, empty one."""

    def __init__(self):
        self.name = f"messages_{secrets.token_hex(4)}"
        with psycopg.connect(postgres.url(SUPERUSER), autocommit=True) as superuser:
            superuser.execute(f"CREATE DATABASE {self.name} OWNER {OWNER}")
        self.environment = os.environ | {
            "DATABASE_URL": postgres.url(RUNTIME, self.name),
            "MIGRATION_DATABASE_URL": postgres.url(OWNER, self.name),
        }

    def connect(self, role=OWNER):
        return psycopg.connect(postgres.url(role, self.name))

    def run(self, *arguments):
        command = [*MESSAGES, *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=300)

    def migrate(self):
        result = self.run("migrate")
        assert not result.returncode, result.stderr

    @contextmanager
    def in_use(self, role=RUNTIME):
        """By this process's Django."""
        usual = dict(connection.settings_dict)
        try:
            _switch_to({"NAME": self.name, "USER": role, "PASSWORD": postgres.folder.secret(role)})
            yield
        finally:
            _switch_to(usual)

    def freeze(self):
        with self.connect() as owner:
            names = {name for (name,) in owner.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}
            tables = {
                name: owner.execute(f"SELECT json_agg(whole) FROM {name} whole").fetchone()[0]
                for name in sorted(names - _FILLED_BY_MIGRATIONS)
            }
            sequences = owner.execute("SELECT sequencename, last_value FROM pg_sequences ORDER BY 1").fetchall()
        return {
            "migrations": MigrationLoader(None).graph.leaf_nodes(),
            "tables": {name: rows for name, rows in tables.items() if rows},
            "sequences": {name: value for name, value in sequences if value},
        }

    def thaw(self, frozen):
        template = _migrated_to(*map(tuple, frozen["migrations"]))
        with psycopg.connect(postgres.url(SUPERUSER), autocommit=True) as superuser:
            superuser.execute(f"DROP DATABASE {self.name}")
            superuser.execute(f"CREATE DATABASE {self.name} OWNER {OWNER} TEMPLATE {template.name}")
        with self.connect() as owner:
            for name, rows in frozen["tables"].items():
                [columns] = owner.execute(_STORED_COLUMNS, [name]).fetchone()
                select = f"SELECT {columns} FROM json_populate_recordset(NULL::{name}, %s)"
                owner.execute(f"DELETE FROM {name}")
                owner.execute(f"INSERT INTO {name} ({columns}) {select}", [Json(rows)])
            for name, value in frozen["sequences"].items():
                owner.execute("SELECT setval(%s, %s)", [name, value])


@cache
def _migrated_to(*migrations):
    database = Database()
    with database.in_use(OWNER):
        MigrationExecutor(connection).migrate(list(migrations))
    return database


def _switch_to(settings):
    connection.close()
    connection.settings_dict.update(settings)
    forget_configuration()


def _run_documented(program, folder, settings):
    """The manual's whole block of commands that begins with this program."""
    [commands] = re.findall(rf"```sh\n({program} [^`]*)```", (ROOT / "docs/how-to/operators/upgrade.md").read_text())
    script = f'messages() {{ {shlex.join(MESSAGES)} "$@"; }}\n{commands}'
    path = f"{postgres.find_programs()}{os.pathsep}{os.defpath}"
    subprocess.run(["sh", "-ec", script], check=True, cwd=folder, env={**settings, "PATH": path})


def dump_as_documented(folder, owner_url):
    _run_documented("pg_dump", folder, {"MIGRATION_DATABASE_URL": owner_url})


def restore_as_documented(folder):
    restored = Database()
    _run_documented("pg_restore", folder, restored.environment)
    return restored


def migrate_beyond_this_release(owner):
    owner.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('inbox', '9999_next', now())")
