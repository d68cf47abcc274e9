from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inbox", "0005_threads"),
    ]

    operations = [
        migrations.AddField(
            model_name="item",
            name="returned",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="item",
            name="state_changed",
            field=models.BigIntegerField(null=True),
        ),
    ]
