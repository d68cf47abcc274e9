import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("messages_django", "0003_files")]

    operations = [
        migrations.CreateModel(
            name="ReceivedEvent",
            fields=[
                ("id", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("received_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
    ]
