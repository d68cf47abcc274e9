from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models

INDEXES = {model: models.Index(fields=["tenant", "id"], name=f"{model}_in_order") for model in ("mute", "watcher")}


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("publications", "0032_tenants_of_mutes")]

    operations = [
        # A run that was interrupted leaves an unusable index behind.
        *(
            migrations.RunSQL(f"DROP INDEX CONCURRENTLY IF EXISTS {each.name}", migrations.RunSQL.noop)
            for each in INDEXES.values()
        ),
        *(AddIndexConcurrently(model, index) for model, index in INDEXES.items()),
    ]
