from collections import Counter

import pytest
from django.db import connection

from messages_project.core.database import sql
from messages_project.core.database.sql import Prepared, fetch
from tests.support.counting import READ, rows_by_relation
from tests.support.piling import TABLES, pile_up
from tests.support.world import configure

LOOK_UP = Prepared("SELECT name FROM audiences_person WHERE id = %(id)s")
MORE_PEOPLE = """
    INSERT INTO audiences_person (tenant_id, external_id)
    SELECT tenant_id, 'more-' || n FROM audiences_person, generate_series(1, 5000) n WHERE external_id = 'ada'
"""


def test_a_plan_for_a_small_table_does_not_outlive_a_burst(world, superuser, monkeypatch):
    monkeypatch.setattr(sql, "PLAN_SECONDS", 0)
    monkeypatch.setattr(sql._planned, "until", 0, raising=False)
    superuser.execute("VACUUM FULL ANALYZE audiences_person")

    def rows_read():
        with rows_by_relation(READ, LOOK_UP) as rows:
            fetch(LOOK_UP, id=0)
        return rows.total()

    connection.ensure_connection()
    assert all(rows_read() for _ in range(10))  # Scanning so few is the best plan.
    superuser.execute(MORE_PEOPLE)

    assert rows_read() == 0


@pytest.mark.breaks_a_promise  # The piled rows are not all as the product would have written them.
def test_saving_a_row_reads_no_other_in_a_young_installation(superuser, billing, backend, workers, clock, smtp):
    """PostgreSQL expects 100 rows of any JSON, and would scan a small table for so many. So the ids are given too."""
    superuser.execute(f"VACUUM FULL {', '.join(TABLES)}")  # Earlier tests have left empty pages.
    configure(default={"email": "instant"})
    backend.add_people(100)
    billing.send(people=["p0"])
    workers.drain()
    pile_up(superuser, 1000)
    connection.close()
    read = Counter()

    def count(execute, statement, *others):
        with rows_by_relation(READ, statement) as rows:
            result = execute(statement, *others)
        if "UPDATE" in statement and "json_populate_recordset" in statement:
            read.update(rows)
        return result

    with connection.execute_wrapper(count):
        billing.send(people=["p1"])
        workers.drain()

    assert 0 < max(read.values()) < 100, read
