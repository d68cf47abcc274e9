"""Counts the rows that PostgreSQL reads, which does not depend on the machine."""

import pytest
from django.db import connection

from tests.support.piling import rows_read
from tests.support.workers import eventually


@pytest.fixture
def read_by(superuser):
    """The most rows that a call reads of any one table, with that table."""

    def so_far():
        # A session reports what it has read when it ends.
        connection.ensure_connection()
        pid = connection.connection.info.backend_pid
        connection.close()
        eventually(lambda: not superuser.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [pid]).rowcount)
        superuser.execute("SELECT pg_stat_force_next_flush()")  # Or what the test read through it could come later.
        return rows_read(superuser)

    def count(function):
        before = so_far()
        function()
        most = max((rows - before[table], table) for table, rows in so_far().items())
        assert most[0]
        return most

    return count
