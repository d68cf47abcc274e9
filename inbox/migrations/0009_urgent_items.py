from django.db import migrations, models

MARK = """
    UPDATE inbox_item item SET urgent = true
    FROM publications_publication p JOIN audiences_tenant tenant ON tenant.id = p.tenant_id
    WHERE p.id = item.publication_id AND item.subject IS NOT NULL
      AND 'urgent' IN (p.priority, tenant.categories -> p.type ->> 'priority')
      AND NOT EXISTS (
          SELECT FROM publications_amended
          WHERE publication_id = coalesce(p.parent_id, p.id) AND resolution_id IS NOT NULL
      )
"""


class Migration(migrations.Migration):
    dependencies = [("inbox", "0008_clicked_entries"), ("publications", "0033_lists_in_order")]

    operations = [
        migrations.AddField("item", "urgent", models.BooleanField(db_default=False)),
        migrations.RunSQL(MARK, migrations.RunSQL.noop),
    ]
