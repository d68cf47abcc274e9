import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0023_search_by_part"),
        ("messages_site", "0006_activity"),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("actor", models.TextField()),
                ("via", models.TextField(choices=[("console", "Console"), ("api", "API"), ("command", "Command")])),
                ("action", models.TextField()),
                ("kind", models.TextField()),
                ("row_id", models.TextField()),
                ("label", models.TextField()),
                ("changes", models.JSONField()),
                (
                    "person",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="audiences.person",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="audiences.tenant",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "audit log",
                "indexes": [
                    models.Index(
                        condition=models.Q(("row_id", ""), _negated=True),
                        fields=["kind", "row_id", "id"],
                        name="audit_by_object",
                    ),
                    models.Index(
                        condition=models.Q(("person__isnull", False)), fields=["person", "id"], name="audit_by_person"
                    ),
                    models.Index(fields=["tenant", "id"], name="audit_by_tenant"),
                    models.Index(fields=["actor", "id"], name="audit_by_actor"),
                    models.Index(fields=["action", "id"], name="audit_by_action"),
                ],
            },
        ),
    ]
