from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0017_editors"),
        ("publications", "0022_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="messagetemplate",
            name="checked",
            field=models.JSONField(null=True),
        ),
        migrations.AddIndex(
            model_name="publication",
            index=models.Index(
                condition=models.Q(
                    ("pruned_at", None), ("sensitive_on__isnull", True), ("template_version__isnull", False)
                ),
                fields=["type", "tenant", "id"],
                name="publication_templated",
            ),
        ),
    ]
