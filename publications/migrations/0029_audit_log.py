from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("publications", "0028_encrypted_columns"),
    ]

    operations = [
        migrations.AddField(
            model_name="publisher",
            name="audit_log",
            field=models.BooleanField(db_default=False, default=False, help_text="It may read the whole audit log."),
        ),
    ]
