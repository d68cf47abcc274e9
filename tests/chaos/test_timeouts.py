import pytest
from django.db import connection

from messages_project.core.database.base import QUIET_SECONDS, WatchfulConnection
from messages_project.core.database.sql import fetch


@pytest.mark.parametrize(
    ("name", "value"),
    [("statement_timeout", "2min"), ("lock_timeout", "1min"), ("idle_in_transaction_session_timeout", "1min")],
)
def test_no_connection_can_run_wait_or_idle_for_ever(db, name, value):
    assert fetch(f"SHOW {name}") == [(value,)]


def test_a_slow_statement_on_a_living_server_is_waited_for(db):
    with WatchfulConnection.open(connection.get_connection_params()) as watchful:
        assert watchful.execute("SELECT 1 FROM pg_sleep(%s)", [QUIET_SECONDS + 1]).fetchall() == [(1,)]
