from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models

INDEXES = [
    models.Index(
        fields=["subject", "person", "created_at", "publication"],
        condition=models.Q(grouped=True, removed_at=None),
        name="item_by_age",
    ),
    models.Index(
        fields=["person", "subject", "status", "arrival"],
        condition=models.Q(urgent=True, read_at=None),
        name="item_urgent",
    ),
]


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("inbox", "0009_urgent_items")]

    operations = [
        # A run that was interrupted leaves an unusable index behind.
        *(
            migrations.RunSQL(f"DROP INDEX CONCURRENTLY IF EXISTS {each.name}", migrations.RunSQL.noop)
            for each in INDEXES
        ),
        *(AddIndexConcurrently("item", index) for index in INDEXES),
    ]
