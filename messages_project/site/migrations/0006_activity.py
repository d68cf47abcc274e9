from django.db import migrations

# The tallies become counters among the statistics, with whatever had yet to be tallied.
MOVE_TALLIES = """
    INSERT INTO publications_pendingcount (tenant_id, day, category, channel, measure, count)
    SELECT tenant_id, day, '', channel, measure || ' ' || outcome, count FROM messages_site_tally WHERE tenant_id <> 0
    UNION ALL
    SELECT tenant_id, (at AT TIME ZONE 'UTC')::date, '', channel, measure, sum(count) FROM (
        SELECT finished_at AS at, tenant_id, channel, 'digests ' || state AS measure, 1 AS count
        FROM digests_digest WHERE state IN ('sent', 'failed', 'skipped_empty') AND finished_at IS NOT NULL
        UNION ALL
        SELECT started_at, tenant_id, channel, 'attempts ' || outcome, 1
        FROM digests_attempt attempt JOIN digests_digest digest ON digest.id = digest_id
        WHERE attempt.finished_at IS NOT NULL
        UNION ALL
        SELECT at, tenant_id, channel, 'entries spilled', count
        FROM digests_spill JOIN digests_digest digest ON digest.id = digest_id
        UNION ALL
        SELECT at, tenant_id, channel, 'feedback ' || kind, 1
        FROM digests_feedback JOIN digests_attempt attempt ON attempt.id = attempt_id
        JOIN digests_digest digest ON digest.id = digest_id
    ) happened
    WHERE at >= coalesce((SELECT up_to FROM messages_site_tallymark), '-infinity')
    GROUP BY 1, 2, 4, 5
"""


class Migration(migrations.Migration):
    dependencies = [
        ("messages_site", "0005_step_totals"),
        ("digests", "0012_lines"),
        ("publications", "0025_activity"),
    ]

    operations = [
        migrations.RunSQL(MOVE_TALLIES, migrations.RunSQL.noop),
        migrations.DeleteModel(name="Tally"),
        migrations.DeleteModel(name="TallyMark"),
    ]
