from django.db import migrations

# Django's log says which fields changed, and not their values. It is emptied, since erasure no longer looks there.
MOVE = """
    WITH moved AS (DELETE FROM django_admin_log RETURNING *)
    INSERT INTO messages_site_auditrecord (at, actor, via, action, tenant_id, person_id, kind, row_id, label, changes)
    SELECT action_time, 'operator ' || username, 'console',
           kind || (ARRAY['.created', '.changed', '.removed'])[action_flag],
           coalesce(person.tenant_id, tenant.id), person.id, kind,
           CASE WHEN kind = 'person' THEN '' ELSE coalesce(provider.id::text, object_id, '') END,
           CASE WHEN kind = 'person' THEN '' ELSE kind || ' ' || object_repr END,
           CASE WHEN change_message IN ('', '[]', '[{"added": {}}]') THEN '{}'
                ELSE jsonb_build_object('note', change_message) END
    FROM moved
    JOIN auth_user ON auth_user.id = user_id
    CROSS JOIN LATERAL (
        SELECT coalesce((SELECT model FROM django_content_type WHERE id = content_type_id), 'object') AS kind,
               CASE WHEN object_id ~ '^[0-9]{1,18}$' THEN object_id::bigint END AS number
    ) object
    LEFT JOIN audiences_person person ON kind = 'person' AND person.id = number
    LEFT JOIN audiences_tenant tenant ON kind = 'tenant' AND tenant.id = number
    LEFT JOIN audiences_provider provider ON kind = 'provider' AND provider.name = object_id COLLATE "C"
    ORDER BY moved.id
"""


class Migration(migrations.Migration):
    dependencies = [
        ("admin", "0003_logentry_add_action_flag_choices"),
        ("contenttypes", "0002_remove_content_type_name"),
        ("messages_site", "0007_audit_log"),
    ]

    operations = [migrations.RunSQL([(MOVE, None)], migrations.RunSQL.noop)]
