from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models

INDEXES = {model: models.Index(fields=["tenant", "id"], name=f"{model}_in_order") for model in ("group", "suppression")}


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("audiences", "0023_search_by_part")]

    operations = [
        # A run that was interrupted leaves an unusable index behind.
        *(
            migrations.RunSQL(f"DROP INDEX CONCURRENTLY IF EXISTS {each.name}", migrations.RunSQL.noop)
            for each in INDEXES.values()
        ),
        *(AddIndexConcurrently(model, index) for model, index in INDEXES.items()),
    ]
