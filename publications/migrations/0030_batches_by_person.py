from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models

FIRST, LAST = (
    models.Func("people", template=f"%(expressions)s[{place}]", output_field=models.BigIntegerField())
    for place in ("1", "cardinality(%(expressions)s)")
)
INDEXES = {
    "batch": models.Index(models.F("delivery"), FIRST, LAST, name="batch_by_person"),
    "skipped": models.Index(models.F("delivery"), FIRST, name="skips_of_batch"),
}


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("publications", "0029_audit_log"),
    ]

    operations = [
        # A run that was interrupted leaves an unusable index behind.
        *(
            migrations.RunSQL(f"DROP INDEX CONCURRENTLY IF EXISTS {each.name}", migrations.RunSQL.noop)
            for each in INDEXES.values()
        ),
        *(AddIndexConcurrently(model, index) for model, index in INDEXES.items()),
    ]
