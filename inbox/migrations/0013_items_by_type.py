from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("inbox", "0012_threads_in_order")]

    operations = [
        # A run that was interrupted leaves the column behind, and an unusable index that goes with it.
        migrations.RunSQL("ALTER TABLE inbox_item DROP COLUMN IF EXISTS filed_type", migrations.RunSQL.noop),
        migrations.AddField("item", "filed_type", models.TextField(db_collation="C", db_default="")),
        AddIndexConcurrently(
            "item",
            models.Index(
                "person",
                models.Func(template="(status || ' ' || filed_type)", output_field=models.TextField()),
                "grouped",
                "arrival",
                condition=~models.Q(status__in=["unread", "removed"]),
                name="item_by_type",
            ),
        ),
    ]
