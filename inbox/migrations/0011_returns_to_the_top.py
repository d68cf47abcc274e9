from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inbox", "0010_titles_and_urgency")]

    operations = [
        migrations.AddField("item", "returned_at", models.DateTimeField(null=True)),
        # An item's `arrival` now says it. The column stays behind, optional and unused.
        migrations.SeparateDatabaseAndState(state_operations=[migrations.RemoveField("item", "returned")]),
    ]
