from django.db import migrations, models

FILL = "UPDATE publications_mute SET tenant_id = (SELECT tenant_id FROM audiences_person WHERE id = person_id)"


class Migration(migrations.Migration):
    dependencies = [("audiences", "0023_search_by_part"), ("publications", "0031_tokens")]

    operations = [
        migrations.AddField(
            "mute",
            "tenant",
            models.ForeignKey(
                "audiences.tenant", models.DO_NOTHING, db_constraint=False, db_index=False, null=True, related_name="+"
            ),
        ),
        migrations.RunSQL(FILL, migrations.RunSQL.noop),
    ]
