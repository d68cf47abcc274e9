from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inbox", "0006_undo_and_returns"),
    ]

    operations = [
        migrations.AddField(
            model_name="item",
            name="clicked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="item",
            name="was_read",
            field=models.BooleanField(db_default=False),
        ),
    ]
