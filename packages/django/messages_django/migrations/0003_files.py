import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("messages_django", "0002_subjects_and_cancelling")]

    operations = [
        migrations.CreateModel(
            name="OutboxFile",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("sha256", models.CharField(max_length=64)),
                ("content", models.BinaryField()),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="messages_django.outboxentry",
                    ),
                ),
            ],
        ),
    ]
