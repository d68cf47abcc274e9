from django.db import connection

from messages_project.core.database import sql
from messages_project.core.database.sql import Prepared, fetch
from tests.support.counting import READ, rows_by_relation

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
