"""Gives the runtime and maintenance roles exactly the privileges that are listed for them."""

from django.db import connection, transaction
from psycopg import sql

from messages_project.core.database.sql import fetch
from messages_project.core.database.tables import declared_tables


def runtime_grants() -> dict[str, str]:
    return {name: table.runtime for name, table in declared_tables().items()}


def maintenance_grants() -> dict[str, str]:
    return {name: table.maintenance for name, table in declared_tables().items()}


def role_exists(role: str) -> bool:
    return bool(fetch("SELECT FROM pg_roles WHERE rolname = %(role)s", role=role))


@transaction.atomic(durable=True)
def grant(role: str, privileges_by_table: dict[str, str]) -> None:
    """Owns its transaction, so running processes never see a moment without their privileges."""
    [(schema,)] = fetch("SELECT current_schema()")
    names = {"schema": sql.Identifier(schema), "role": sql.Identifier(role)}
    statements = [
        sql.SQL("GRANT USAGE ON SCHEMA {schema} TO {role}").format(**names),
        sql.SQL("GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO {role}").format(**names),
    ]
    statements += [
        sql.SQL("REVOKE ALL ON {table} FROM {role}; GRANT {privileges} ON {table} TO {role}").format(
            table=sql.Identifier(table), privileges=sql.SQL(privileges), **names
        )
        for table, privileges in privileges_by_table.items()
    ]
    with connection.cursor() as cursor:
        cursor.execute(sql.SQL("; ").join(statements).as_string())
