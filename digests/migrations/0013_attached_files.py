from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("digests", "0012_lines"),
    ]

    operations = [
        migrations.AddField(
            model_name="render",
            name="attached",
            field=models.BigIntegerField(null=True),
        ),
    ]
