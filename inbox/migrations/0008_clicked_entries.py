from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inbox", "0007_activity"),
    ]

    operations = [
        migrations.AddField(
            model_name="summaryentry",
            name="clicked_at",
            field=models.DateTimeField(null=True),
        ),
    ]
