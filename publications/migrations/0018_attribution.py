import django.db.models.deletion
from django.db import migrations, models

# Where that changes the actor shown, the latest correction walks the inboxes again, so that feeds and threads follow.
ATTRIBUTE = """
    WITH attributed AS (
        UPDATE publications_amended amended SET attribution_id = (
            SELECT max(correction.id) FROM publications_publication original
            JOIN publications_publication correction
                ON (correction.replaces, correction.source) = (original.event_id, original.source)
            WHERE original.id = amended.publication_id AND correction.id <= correction_id
              AND jsonb_typeof(correction.actor) = 'object'
        )
        WHERE correction_id IS NOT NULL
        RETURNING correction_id, attribution_id
    )
    UPDATE publications_delivery SET step = 'announce', due_at = now(), announced = NULL, already_sent = NULL
    WHERE withdrawn_at IS NULL
      AND publication_id IN (SELECT correction_id FROM attributed WHERE attribution_id < correction_id)
"""


class Migration(migrations.Migration):
    dependencies = [
        ("publications", "0017_retracted_at"),
    ]

    operations = [
        migrations.AddField(
            model_name="amended",
            name="attribution",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="publications.publication",
            ),
        ),
        migrations.RunSQL(ATTRIBUTE, migrations.RunSQL.noop),
    ]
