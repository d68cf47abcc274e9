"""What PostgreSQL counts for one statement. No other session's work is in it."""

from collections import Counter
from contextlib import contextmanager, nullcontext

from django.db import connection

READ = "pg_stat_get_xact_tuples_returned(oid)"
WRITTEN = " + ".join(f"pg_stat_get_xact_tuples_{how}(oid)" for how in ("inserted", "updated", "deleted"))


@contextmanager
def rows_by_relation(measure, statement):
    """Run the statement in the block. After it, the yielded counter has each table and index that it touched."""
    database, rows = connection.connection, Counter()
    if statement.startswith(("SET", "SAVEPOINT", "RELEASE", "ROLLBACK")):
        yield rows
        return
    so_far = f"SELECT relname, {measure} FROM pg_class WHERE relnamespace = 'public'::regnamespace AND {measure} > 0"
    with database.transaction() if database.autocommit else nullcontext():  # Outside one, the counts may be reset.
        before = Counter(dict(database.execute(so_far)))
        yield rows
        rows += Counter(dict(database.execute(so_far))) - before
