from django.db import migrations

# The week counts from the upgrade, so that the upgrade itself takes nothing from an inbox.
EXPIRE = """
    UPDATE publications_delivery delivery
    SET expires_at = least(greatest(p.effective_at, now()) + interval '168 hours', '9999-12-31 23:59:59Z')
    FROM publications_publication p
    WHERE p.id = delivery.publication_id AND p.sensitive_on IS NOT NULL AND p.pruned_at IS NULL
      AND p.replaces IS NULL AND p.resolves IS NULL AND expires_at IS NULL AND withdrawn_at IS NULL;

    UPDATE publications_delivery delivery SET expires_at = broadcast.expires_at
    FROM publications_publication child JOIN publications_delivery broadcast ON broadcast.publication_id = child.parent_id
    WHERE child.id = delivery.publication_id AND delivery.expires_at IS NULL AND broadcast.expires_at IS NOT NULL
"""


class Migration(migrations.Migration):
    dependencies = [
        ("publications", "0018_attribution"),
    ]

    operations = [migrations.RunSQL(EXPIRE, migrations.RunSQL.noop)]
