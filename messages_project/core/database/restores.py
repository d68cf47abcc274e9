"""Keeps a restored database from giving a new meaning to an id or a cursor that was handed out before the restore.

Every id sequence jumps ahead, and records where it jumped to as its start value. Cursors carry that value.
"""

from datetime import datetime

from django.db import transaction

from messages_project.core.caching import briefly_cached
from messages_project.core.database.sql import execute, fetch
from messages_project.core.database.tables import declared_tables

NEVER_RESTORED = 1
# In case this machine's clock is behind that of an earlier restore.
_LEAST_JUMP = 10**10

# Django's tables of operators have 32-bit ids, which have no room to jump, and which the API never shows.
_SEQUENCES = """
    SELECT seqrelid::regclass::text, coalesce(pg_sequence_last_value(seqrelid), seqstart)
    FROM pg_sequence JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = seqrelid
    WHERE refobjid = ANY(%(tables)s::regclass[]) AND seqtypid = 'bigint'::regtype
"""
_FIRST_ID = "SELECT seqstart FROM pg_sequence WHERE seqrelid = 'django_migrations_id_seq'::regclass"


@transaction.atomic(durable=True)
def mark_restored(*, now: datetime) -> None:
    """Owns its transaction, and needs the owner's role.

    A backup cannot know which ids were used after it, perhaps by an earlier restore of the same file. So new ids start
    from the clock, in microseconds, which no sequence outruns and which a JavaScript number still holds exactly.
    """
    last_ids = dict(fetch(_SEQUENCES, tables=list(declared_tables())))
    first = max(int(now.timestamp() * 1_000_000), max(last_ids.values()) + _LEAST_JUMP)
    for sequence in last_ids:
        execute(f"ALTER SEQUENCE {sequence} START WITH {first} RESTART")


@briefly_cached
def last_restore() -> int:
    """A number that is different after each restore."""
    [(first_id,)] = fetch(_FIRST_ID)
    return int(first_id)
