"""Set-based statements, run with named parameters.

Some have a subquery with `OFFSET 0`. It changes no result, but stops PostgreSQL from merging the subquery into a join.
So each row is looked up through its index, even when old statistics suggest a scan of the whole table.
A test fails without each of them: for most, tests/system/test_statistics.py.
"""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from operator import attrgetter
from typing import Any, Self, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.backends.utils import CursorWrapper
from django.db.models.base import ModelState
from django.db.models.expressions import RawSQL
from psycopg.types.datetime import TimestamptzLoader
from pydantic_core import from_json

Row = TypeVar("Row", bound=models.Model)

# A plan that was made while a table was small would scan all of it after a burst, until the next ANALYZE.
PLAN_SECONDS = 2
_planned = threading.local()


class Prepared(str):
    """A statement on a hot path. Its plan is kept for a while, since planning takes longer than running it."""


def _as_sent(value: Any) -> Any:
    # The driver writes an array one member at a time, in Python. This is twenty times quicker.
    if isinstance(value, list) and value and type(value[0]) is int and None not in value:
        return f"{{{','.join(map(str, value))}}}"
    return value


def is_among(model: type[models.Model], column: str, ids: Collection[int]) -> RawSQL:
    """A filter like `column__in`, for long lists: Django would prepare and quote each member on its own."""
    condition = f"{model._meta.db_table}.{column} = ANY(%s::bigint[])"
    return RawSQL(condition, [_as_sent(list(ids))], output_field=models.BooleanField())


def _cursor_for(statement: str) -> CursorWrapper:
    database = connections[DEFAULT_DB_ALIAS]
    if not isinstance(statement, Prepared):
        return database.cursor()
    if time.monotonic() > _planned.__dict__.get("until", 0):
        with database.cursor() as plain, database.wrap_database_errors:
            plain.cursor.execute("DISCARD PLANS")
        _planned.until = time.monotonic() + PLAN_SECONDS
    # Django's own cursors fill in the parameters themselves, so the server never sees a statement twice.
    return _own_cursor(psycopg.Cursor)


def _own_cursor(kind: type[psycopg.Cursor[Any]]) -> CursorWrapper:
    database = connections[DEFAULT_DB_ALIAS]
    database.close_if_health_check_failed()
    database.ensure_connection()
    with database.wrap_database_errors:
        cursor: Any = kind(database.connection)
    # Django's loader is written in Python, and only sets the zone that the connection has already.
    cursor.adapters.register_loader("timestamptz", TimestamptzLoader)
    return database.make_debug_cursor(cursor) if database.queries_logged else database.make_cursor(cursor)


@contextmanager
def _run(statement: str, parameters: dict[str, Any], values: Sequence[Any] = ()) -> Iterator[CursorWrapper]:
    with _cursor_for(statement) as cursor:
        cursor.execute(str(statement), values or {name: _as_sent(value) for name, value in parameters.items()})
        yield cursor


def fetch(statement: str, /, *values: Any, **parameters: Any) -> list[tuple[Any, ...]]:
    """Takes `values` by place only for a statement that is partly a queryset's."""
    with _run(statement, parameters, values) as cursor:
        return list(cursor.fetchall())


def execute(statement: str, /, **parameters: Any) -> int:
    """Returns the number of rows written."""
    with _run(statement, parameters) as cursor:
        return int(cursor.rowcount)


def fetch_unsorted(statement: str, /, **parameters: Any) -> list[Any]:
    """In the caller's transaction. It takes its order from indexes wherever one has it, whatever the statistics say."""
    execute("SET LOCAL enable_sort = off; SET LOCAL enable_incremental_sort = off")
    rows = fetch(statement, **parameters)
    execute("SET LOCAL enable_sort = DEFAULT; SET LOCAL enable_incremental_sort = DEFAULT")
    return rows


def _fields(model: type[models.Model], without: tuple[str, ...]) -> "list[models.Field[Any, Any]]":
    return [field for field in model._meta.concrete_fields if field.name not in without]


def columns(model: type[models.Model], alias: str, without: tuple[str, ...] = ()) -> str:
    """A model's columns, in the order that `instance` takes them."""
    return ", ".join(f'{alias}."{field.column}"' for field in _fields(model, without))


@cache
def _layout(model: type[models.Model], without: tuple[str, ...]) -> tuple[list[str], list[str]]:
    fields = _fields(model, without)
    return [each.attname for each in fields], [each.attname for each in fields if isinstance(each, models.JSONField)]


def instance(model: type[Row], values: Iterator[Any], without: tuple[str, ...] = ()) -> Row:
    """Takes the model's share of a fetched row. It spares a hot path the cost of compiling a query."""
    names, in_json = _layout(model, without)
    # As unpickling does. The constructor, with its signals and descriptors, takes five times as long.
    row = model.__new__(model)
    row._state = ModelState()
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    (stored := vars(row)).update(zip(names, values, strict=False))
    for name in in_json:
        stored[name] = stored[name] and from_json(stored[name])
    return row


class _Copying(psycopg.Cursor[Any]):
    """Runs a COPY as if it were any statement, so that Django translates its errors and tests can count it."""

    def execute(self, query: Any, params: Any = None, **_: Any) -> Self:
        types, rows = params
        with self.copy(query) as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)
        return self


def insert(rows: Sequence[models.Model]) -> None:
    """Like `bulk_create`, but neither side quotes or parses the long texts. It sets no ids."""
    if rows:
        table, fields = rows[0]._meta.db_table, _fields(type(rows[0]), without=("id",))
        names, database = ", ".join(f'"{field.column}"' for field in fields), connections[DEFAULT_DB_ALIAS]
        types = [str(field.db_type(database)).partition("(")[0] for field in fields]
        values = map(attrgetter(*(field.attname for field in fields)), rows)
        with _own_cursor(_Copying) as cursor:
            cursor.execute(f"COPY {table} ({names}) FROM STDIN (FORMAT binary)", (types, list(values)))


@contextmanager
def snapshot() -> Iterator[None]:
    """Owns a read-only transaction, whose statements all see the same moment."""
    with transaction.atomic(durable=True):
        execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield
