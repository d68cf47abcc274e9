import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0016_suppressions_by_provider"),
        ("publications", "0021_templates"),
    ]

    operations = [
        migrations.CreateModel(
            name="File",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sha256", models.TextField(db_collation="C")),
                ("size", models.IntegerField()),
                ("content", models.BinaryField()),
                ("kept_until", models.DateTimeField(null=True)),
                (
                    "publisher",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="publications.publisher"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="audiences.tenant"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FileUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="uses", to="publications.file"
                    ),
                ),
                (
                    "publication",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="publications.publication",
                    ),
                ),
            ],
        ),
        migrations.RunSQL("ALTER TABLE publications_file ALTER content SET STORAGE EXTERNAL", migrations.RunSQL.noop),
        migrations.AddIndex(
            model_name="file",
            index=models.Index(
                condition=models.Q(("kept_until__isnull", False)), fields=["kept_until"], name="file_due"
            ),
        ),
        migrations.AddConstraint(
            model_name="file",
            constraint=models.UniqueConstraint(fields=("tenant", "publisher", "sha256"), name="a_file_is_stored_once"),
        ),
        migrations.AddConstraint(
            model_name="fileuse",
            constraint=models.UniqueConstraint(fields=("publication", "file"), name="a_file_is_used_once"),
        ),
    ]
