from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0016_suppressions_by_provider"),
    ]

    operations = [
        migrations.AddField(
            model_name="operator",
            name="editor",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="They reach only templates, and the events that those are tried on.",
            ),
        ),
    ]
