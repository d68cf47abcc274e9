"""A new migration must not stop the writers of a table that may be large."""

from django.contrib.postgres.operations import AddIndexConcurrently, RemoveIndexConcurrently
from django.db import migrations
from django.db.migrations.loader import MigrationLoader

# The last of each app that was written before this rule.
EXEMPT = {"audiences": "0016", "digests": "0012", "inbox": "0006", "publications": "0019", "messages_site": "0005"}
# Has a row for each of the console's users.
SMALL = {"operator"}


def _in_the_database(field):
    return {name: value for name, value in field.deconstruct()[3].items() if name not in field.non_db_attrs}, type(
        field
    )


def _locks_for_long(operation, loader, key):
    if isinstance(operation, migrations.AlterField):
        before = loader.project_state(key, at_end=False).models[key[0], operation.model_name].fields[operation.name]
        return _in_the_database(before) != _in_the_database(operation.field)
    if isinstance(operation, migrations.AddField):
        field = operation.field
        return not (field.null or field.has_db_default()) or field.db_index or field.unique
    return not isinstance(operation, AddIndexConcurrently | RemoveIndexConcurrently)


def test_a_table_that_exists_only_gains_optional_columns_and_concurrent_indexes():
    locking, loader = [], MigrationLoader(None)
    for (app, name), migration in loader.disk_migrations.items():
        if name[:4] > EXEMPT.get(app, "9999"):
            new = {each.name_lower for each in migration.operations if isinstance(each, migrations.CreateModel)}
            changes = [
                each for each in migration.operations if getattr(each, "model_name", "") not in {"", *new, *SMALL}
            ]
            locking += [
                f"{app} {name}: {each.describe()}" for each in changes if _locks_for_long(each, loader, (app, name))
            ]
    assert locking == []
