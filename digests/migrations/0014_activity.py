from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("digests", "0013_attached_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="entry",
            name="clicked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="entry",
            name="opened_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="entry",
            name="unsubscribed_at",
            field=models.DateTimeField(null=True),
        ),
    ]
