import pytest
from django.db import IntegrityError, ProgrammingError, connection

from inbox.models import Item
from messages_project.core.database.sql import execute, fetch
from messages_project.setup.grants import runtime_grants

FORBIDDEN = [
    "UPDATE publications_receipt SET publisher = 'x'",
    "DELETE FROM publications_receipt",
    "TRUNCATE publications_receipt",
    "UPDATE publications_publication SET title = 'x'",
    "DELETE FROM publications_publication",
    "DELETE FROM audiences_person",
    "DELETE FROM inbox_item",
    "DELETE FROM digests_entry",
    "UPDATE digests_transition SET actor = 'x'",
    "DELETE FROM django_migrations",
    "CREATE TABLE mine (id int)",
    "CREATE TEMPORARY TABLE mine (id int)",
    "CREATE SCHEMA mine",
    "ALTER TABLE publications_receipt ADD mine int",
    "DROP TABLE publications_receipt",
]


def test_the_runtime_role_cannot_rewrite_the_record_or_change_the_schema(billing):
    billing.send()

    assert fetch("SELECT current_user") == [("messages_runtime",)]
    for statement in FORBIDDEN:
        with pytest.raises(ProgrammingError, match=r"permission denied|must be owner"):
            execute(statement)


def test_every_table_has_its_listed_grant(db):
    assert set(connection.introspection.table_names()) == set(runtime_grants())


def test_the_database_itself_refuses_a_second_item_for_one_person(billing, workers):
    billing.send()
    workers.drain()
    item = Item.objects.get()

    with pytest.raises(IntegrityError, match="a_person_gets_a_publication_once"):
        Item.objects.create(
            person=item.person, publication=item.publication, arrival=9, changed=9, created_at=item.created_at
        )
