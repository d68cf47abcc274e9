"""Counts the rows that PostgreSQL reads, which does not depend on the machine."""

import pytest
from django.db import connection

from tests.support.piling import rows_read
from tests.support.workers import eventually

# An idle session, such as a live server's from an earlier test, reports what it has read up to ten seconds later.
_REPORTED = """
    SELECT max(state_change) + interval '10.5 s' FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid NOT IN (pg_backend_pid(), %s)
"""


@pytest.fixture
def read_by(superuser):
    """The most rows that a call reads of any one table, with that table."""
    connection.ensure_connection()
    [(reported,)] = superuser.execute(_REPORTED, [connection.connection.info.backend_pid])

    def so_far():
        # A session reports what it has read when it ends.
        connection.ensure_connection()
        pid = connection.connection.info.backend_pid
        connection.close()
        eventually(lambda: not superuser.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [pid]).rowcount)
        superuser.execute("SELECT pg_stat_force_next_flush()")  # Or what the test read through it could come later.
        return rows_read(superuser)

    def count(function):
        superuser.execute("SELECT pg_sleep_until(%s)", [reported])
        before = so_far()
        function()
        most = max((rows - before[table], table) for table, rows in so_far().items())
        assert most[0]
        return most

    return count
