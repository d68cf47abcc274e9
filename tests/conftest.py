from tests.support import environment  # isort: skip

import gc
import os
import pkgutil
import subprocess

import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from messages_project.core.caching import forget_configuration
from messages_project.core.database import group_commit
from messages_project.core.database.sql import Prepared, fetch
from messages_project.launcher.postgres import SERVER_SETTINGS, SUPERUSER
from messages_project.monitoring.audit import CHECKS, audit
from messages_project.setup.grants import runtime_grants
from messages_project.site import urls  # noqa: F401 - It registers the console's pages, which some tests list.
from tests import fixtures
from tests.support import world as the_world
from tests.support.clients import Person, Publisher
from tests.support.copying import copy_rows
from tests.support.installation import MESSAGES, Installation
from tests.support.live_server import end_requests
from tests.support.mail import MailServer
from tests.support.workers import Clock, Workers

pytest_plugins = [
    *(f"tests.support.{name}" for name in ("browser", "reading", "threads", "tls")),
    *(f"tests.fixtures.{module.name}" for module in pkgutil.iter_modules(fixtures.__path__)),
]

_FILLED_BY_MIGRATIONS = {"auth_permission", "django_content_type", "django_migrations"}
_TABLES = runtime_grants().keys() - _FILLED_BY_MIGRATIONS
_DELETE, _TRUNCATE = "".join(f"DELETE FROM {table};" for table in _TABLES), f"TRUNCATE {', '.join(_TABLES)};"
# The audit's checks as one statement, whose plan is kept: planning them is most of what an audit costs.
_ANY_FINDING = Prepared("SELECT " + " OR ".join(f"EXISTS ({check})" for check in CHECKS.values()).replace("%", "%%"))


def _without_triggers(superuser, statements):
    with superuser.transaction():  # Which rolls back, so that one failure does not fail every later test.
        superuser.execute(f"SET LOCAL session_replication_role = replica; {statements}")
    forget_configuration()


def _empty(superuser, statements=_DELETE):
    end_requests()
    _without_triggers(superuser, statements)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Undoes pytest-django's sorting, which splits a file's tests and so starts its servers twice."""
    position = {item: number for number, item in enumerate(items)}
    yield
    items.sort(key=position.get)


def pytest_collection_finish():
    """All that has been imported stays, so the garbage collector need not walk it again."""
    gc.freeze()


@pytest.fixture(scope="session")
def django_test_environment(django_db_blocker):
    """Replaces pytest-django's, so that hosts, templates and database connections work as in production."""
    with django_db_blocker.unblock():
        yield


@pytest.fixture(scope="session")
def superuser():
    """A connection that may do anything. Everything else in the tests runs as the runtime role."""
    postgres = environment.postgres
    with postgres.running(SERVER_SETTINGS | {"fsync": "off"}):
        subprocess.run([*MESSAGES, "migrate", "-v0"], env=os.environ | postgres.settings(), check=True)
        with psycopg.connect(postgres.url(SUPERUSER), autocommit=True, options="-c jit=off") as privileged:
            yield privileged
        connection.close()


@pytest.fixture
def db(superuser, request):
    """An empty database. It replaces pytest-django's, since these tests need real commits as the runtime role."""
    # Deleting is quicker, but leaves dead rows in the indexes, which `read_by` would count.
    _empty(superuser, _TRUNCATE if "read_by" in request.fixturenames else _DELETE)


@pytest.fixture(scope="session")
def _world_rows(superuser):
    _empty(superuser)
    the_world.build()
    rows = copy_rows(superuser, _TABLES)
    _empty(superuser)
    return rows


@pytest.fixture
def world(_world_rows, db, superuser, request):
    """See support/world.py. Unless a test breaks a promise on purpose, the audit must pass after it."""
    _without_triggers(superuser, _world_rows)
    yield
    if not request.node.get_closest_marker("breaks_a_promise"):
        [(is_broken,)] = fetch(_ANY_FINDING)
        assert not is_broken, {promise: rows for promise, rows in audit().items() if rows}


@pytest.fixture
def billing(world):
    return Publisher("billing")


@pytest.fixture
def backend(world):
    return Publisher("backend")


@pytest.fixture
def rival(world):
    return Publisher("rival", "globex")


@pytest.fixture
def ada(world):
    return Person("ada")


@pytest.fixture
def grace(world):
    return Person("grace")


@pytest.fixture
def workers(world):
    return Workers()


@pytest.fixture
def clock(monkeypatch):
    """A Monday at noon."""
    clock = Clock("2027-03-01T12:00:00Z")
    monkeypatch.setattr(timezone, "now", lambda: clock.now)
    return clock


@pytest.fixture(params=["as threads", "as processes"])
def racers(request, monkeypatch):
    """Threads that race share their trips to the database, and processes each make their own."""
    if request.param == "as processes":
        monkeypatch.setattr(group_commit, "PATIENCE_SECONDS", 0)


@pytest.fixture
def smtp(settings):
    with MailServer() as server:
        settings.EMAIL_URL = server.url
        yield server


@pytest.fixture
def install():
    """Makes an `Installation`, not yet started, with a data folder of its own."""
    return lambda *arguments, **settings: Installation(
        environment.scratch_folder(), *arguments, environment=environment.bare_environment(), **settings
    )


@pytest.fixture
def tables_holding(superuser):
    def find(text):
        assert len(text) >= 6, "keys and ciphertexts spell a shorter word by chance"
        holds = "SELECT FROM {} row WHERE row::text ILIKE %s"
        return {table for table in runtime_grants() if superuser.execute(holds.format(table), [f"%{text}%"]).rowcount}

    return find
