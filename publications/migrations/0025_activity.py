import django.contrib.postgres.fields
import django.contrib.postgres.functions
import django.db.models.deletion
from django.db import migrations, models

# What pruned rows had counted as, as far as their outcomes say. In the inbox, a withdrawn one is taken for an item.
COUNT_PRUNED = """
    INSERT INTO publications_prunedcount (delivery_id, channel, measure, count)
    SELECT delivery_id, channel, measure, sum(people) FROM publications_prunedtotal, unnest(CASE
        WHEN outcome = 'read' THEN ARRAY['sent', 'read']
        WHEN outcome = 'bounced' THEN ARRAY['sent', 'bounced']
        WHEN outcome IN ('sent', 'unread', 'snoozed', 'archived', 'removed') THEN ARRAY['sent']
        WHEN outcome IN ('retracted', 'expired') AND channel = 'inbox' THEN ARRAY['sent']
        WHEN outcome IN ('failed', 'quarantined') THEN ARRAY['failed']
        ELSE ARRAY['skipped']
    END) measure
    GROUP BY 1, 2, 3
"""
# They are often empty, and a vacuum that truncates a table stops its writers.
KEEP_PAGES = [f"ALTER TABLE publications_pending{name} SET (vacuum_truncate = off)" for name in ("record", "count")]


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0017_editors"),
        ("publications", "0024_template_indexes"),
    ]

    operations = [
        migrations.CreateModel(
            name="FeedHead",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("last", models.BigIntegerField(default=0)),
                ("pruned_to", models.BigIntegerField(default=0)),
                ("epoch", models.BigIntegerField(default=0)),
                ("epoch_ends", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="PendingCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("publication_id", models.BigIntegerField(null=True)),
                ("tenant_id", models.BigIntegerField(null=True)),
                ("day", models.DateField(null=True)),
                ("category", models.TextField(null=True)),
                ("channel", models.TextField()),
                ("measure", models.TextField()),
                ("count", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="PendingRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(db_default=django.contrib.postgres.functions.RandomUUID())),
                (
                    "type",
                    models.TextField(
                        choices=[
                            ("completed", "Completed"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("delivered", "Delivered"),
                            ("bounced", "Bounced"),
                            ("complained", "Complained"),
                            ("opened", "Opened"),
                            ("read", "Read"),
                            ("clicked", "Clicked"),
                            ("unsubscribed", "Unsubscribed"),
                        ]
                    ),
                ),
                ("at", models.DateTimeField()),
                ("channel", models.TextField(null=True)),
                (
                    "publications",
                    django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None),
                ),
                ("details", models.JSONField(null=True)),
                ("measure", models.TextField(null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="PrunedCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("channel", models.TextField()),
                ("measure", models.TextField()),
                ("count", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Record",
            fields=[
                ("uuid", models.UUIDField(db_default=django.contrib.postgres.functions.RandomUUID())),
                (
                    "type",
                    models.TextField(
                        choices=[
                            ("completed", "Completed"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("delivered", "Delivered"),
                            ("bounced", "Bounced"),
                            ("complained", "Complained"),
                            ("opened", "Opened"),
                            ("read", "Read"),
                            ("clicked", "Clicked"),
                            ("unsubscribed", "Unsubscribed"),
                        ]
                    ),
                ),
                ("at", models.DateTimeField()),
                ("channel", models.TextField(null=True)),
                (
                    "publications",
                    django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None),
                ),
                ("details", models.JSONField(null=True)),
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Statistic",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tenant_id", models.BigIntegerField()),
                ("day", models.DateField()),
                ("category", models.TextField(db_collation="C")),
                ("channel", models.TextField(db_collation="C")),
                ("measure", models.TextField(db_collation="C")),
                ("count", models.BigIntegerField()),
            ],
        ),
        migrations.AddField(
            model_name="delivery",
            name="day",
            field=models.DateField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="delivery",
            name="totals",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="pendingrecord",
            name="person",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="audiences.person",
            ),
        ),
        migrations.AddField(
            model_name="pendingrecord",
            name="tenant",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="audiences.tenant",
            ),
        ),
        migrations.AddField(
            model_name="prunedcount",
            name="delivery",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="publications.delivery",
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="person",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="audiences.person",
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="tenant",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="audiences.tenant",
            ),
        ),
        migrations.AddConstraint(
            model_name="statistic",
            constraint=models.UniqueConstraint(
                fields=("tenant_id", "day", "category", "channel", "measure"), name="one_count_for_a_day"
            ),
        ),
        migrations.AddConstraint(
            model_name="prunedcount",
            constraint=models.UniqueConstraint(fields=("delivery", "channel", "measure"), name="one_pruned_count_each"),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                condition=models.Q(("person__isnull", False)), fields=["person"], name="record_by_person"
            ),
        ),
        migrations.RunSQL([COUNT_PRUNED, *KEEP_PAGES], migrations.RunSQL.noop),
    ]
