from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0017_editors"),
        ("publications", "0022_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="messagetemplate",
            name="checked",
            field=models.JSONField(null=True),
        ),
    ]
