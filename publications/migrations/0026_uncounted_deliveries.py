from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models

INDEX = models.Index(
    condition=models.Q(("batches_done__gt", 0), ("day", None)), fields=["publication"], name="delivery_uncounted"
)


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("publications", "0025_activity"),
    ]

    operations = [
        # A run that was interrupted leaves an unusable index behind.
        migrations.RunSQL(f"DROP INDEX CONCURRENTLY IF EXISTS {INDEX.name}", migrations.RunSQL.noop),
        AddIndexConcurrently("delivery", INDEX),
    ]
