import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("publications", "0026_uncounted_deliveries"),
    ]

    operations = [
        migrations.CreateModel(
            name="ActivityCursor",
            fields=[
                ("due_at", models.DateTimeField(editable=False, null=True, verbose_name="next turn")),
                ("failures", models.PositiveIntegerField(db_default=0, default=0, editable=False)),
                ("error", models.TextField(db_default="", default="", editable=False, verbose_name="last error")),
                (
                    "subscriber",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="cursor",
                        serialize=False,
                        to="publications.subscriber",
                    ),
                ),
                ("position", models.BigIntegerField()),
                ("offered", models.PositiveSmallIntegerField(null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("gap_at", models.DateTimeField(null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="subscriber",
            name="activity",
            field=models.JSONField(blank=True, null=True),
        ),
    ]
