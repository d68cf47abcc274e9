import pytest
from django.db import connection

from messages_project.core.database import base
from messages_project.core.database.sql import fetch


@pytest.mark.parametrize(
    ("name", "value"),
    [("statement_timeout", "2min"), ("lock_timeout", "1min"), ("idle_in_transaction_session_timeout", "1min")],
)
def test_no_connection_can_run_wait_or_idle_for_ever(db, name, value):
    assert fetch(f"SHOW {name}") == [(value,)]


def test_a_slow_statement_on_a_living_server_is_waited_for(db, monkeypatch):
    monkeypatch.setattr(base, "QUIET_SECONDS", 0.1)
    with base.WatchfulConnection.open(connection.get_connection_params()) as watchful:
        assert watchful.execute("SELECT 1 FROM pg_sleep(0.8)").fetchall() == [(1,)]
