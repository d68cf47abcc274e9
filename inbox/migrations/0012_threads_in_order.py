from django.contrib.postgres.operations import AddIndexConcurrently, RemoveIndexConcurrently
from django.db import migrations, models

INDEXES = [
    models.Index(
        fields=["subject", "person", "grouped", "actor_key", "status", "arrival"],
        condition=models.Q(subject__isnull=False),
        name="item_by_actor",
    ),
    models.Index(
        fields=["subject", "person", "status", "arrival"], condition=models.Q(grouped=True), name="item_in_order"
    ),
    models.Index(
        fields=["snoozed_until", "person", "arrival"],
        condition=models.Q(snoozed_until__isnull=False),
        name="item_returning",
    ),
]


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("inbox", "0011_returns_to_the_top")]

    operations = [
        # A run that was interrupted leaves an unusable index behind.
        *(
            migrations.RunSQL(f"DROP INDEX CONCURRENTLY IF EXISTS {each.name}", migrations.RunSQL.noop)
            for each in INDEXES
        ),
        *(AddIndexConcurrently("item", index) for index in INDEXES),
        *(RemoveIndexConcurrently("item", name) for name in ("item_in_thread", "item_snoozed")),
    ]
