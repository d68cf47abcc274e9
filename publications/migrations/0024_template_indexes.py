from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models

INDEXES = [
    models.Index(
        condition=models.Q(("parent", None), ("template_fallback__isnull", False)),
        fields=["template_id", "id"],
        name="publication_fallbacks",
    ),
    models.Index(
        condition=models.Q(("pruned_at", None), ("sensitive_on__isnull", True), ("template_version__isnull", False)),
        fields=["type", "tenant", "id"],
        name="publication_templated",
    ),
]


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("publications", "0023_editor"),
    ]

    operations = [
        # A run that was interrupted leaves its indexes behind, the last of them unusable.
        *(
            migrations.RunSQL(f"DROP INDEX CONCURRENTLY IF EXISTS {each.name}", migrations.RunSQL.noop)
            for each in INDEXES
        ),
        *(AddIndexConcurrently("publication", each) for each in INDEXES),
    ]
