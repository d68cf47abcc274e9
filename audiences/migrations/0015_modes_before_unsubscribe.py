from django.db import migrations, models

# Nothing says which of these a link turned off. So each keeps its way back, which leads to the category's default.
KEEP_THE_WAY_BACK = """
    UPDATE audiences_person SET modes_before_unsubscribe = (
        SELECT jsonb_object_agg(key, NULL::text) FROM jsonb_each(preferences -> 'categories')
        WHERE value ->> 'email' = 'off'
    )
    WHERE preferences @? '$.categories.*.email ? (@ == "off")'
"""


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0014_whose_tokens_and_devices"),
    ]

    operations = [
        migrations.AddField(
            model_name="person",
            name="modes_before_unsubscribe",
            field=models.JSONField(db_default={}, default=dict, editable=False),
        ),
        migrations.RunSQL(KEEP_THE_WAY_BACK, migrations.RunSQL.noop),
    ]
