"""Checks the guarantees against the database. Each check is a query for the rows that break one."""

from typing import Any

from django.db import connection

import digests.audit
import inbox.audit
import publications.audit
from audiences.routing.channels import INBOX
from digests.models import Entry
from messages_project.core.database.encryption import encryption_keys
from messages_project.core.database.sql import snapshot
from messages_project.core.database.stored_secrets import cells
from messages_project.monitoring.recounting import MISCOUNTED

MOST_ROWS_SHOWN = 20

_ONE_OUTCOME_EACH = f"""
    WITH fact AS (
        SELECT delivery_id AS publication_id, person_id, channel, 1 AS meant, 0 AS recorded
        FROM publications_batch, unnest(people) person_id, unnest(channels) channel
        WHERE processed_at IS NOT NULL
      UNION ALL
        SELECT delivery_id, unnest(people), channel, 0, 1 FROM publications_skipped
      UNION ALL
        SELECT publication_id, person_id, '{INBOX.name}', 0, 1 FROM inbox_item WHERE publication_id IS NOT NULL
      UNION ALL
        SELECT publication_id, person_id, channel, 0, 1 FROM digests_entry
        WHERE {Entry.IS_LAST}
    ), odd AS (
        SELECT publication_id, channel, min(person_id) AS a_person,
               count(*) FILTER (WHERE (meant, recorded) = (1, 0)) AS without_outcome,
               count(*) FILTER (WHERE (meant, recorded) <> (1, 0)) AS doubled_or_unmeant
        FROM (
            SELECT publication_id, person_id, channel, sum(meant) AS meant, sum(recorded) AS recorded
            FROM fact GROUP BY 1, 2, 3 HAVING sum(meant) <> 1 OR sum(recorded) <> 1
        ) person
        GROUP BY 1, 2
    )
    SELECT publication_id AS publication, channel, a_person, without_outcome, pruned, doubled_or_unmeant
    FROM odd FULL JOIN (
        SELECT delivery_id AS publication_id, channel, sum(people) AS pruned FROM publications_prunedtotal GROUP BY 1, 2
    ) total USING (publication_id, channel)
    WHERE doubled_or_unmeant > 0 OR coalesce(without_outcome, 0) <> coalesce(pruned, 0)
"""

CHECKS = {
    **publications.audit.CHECKS,
    **inbox.audit.CHECKS,
    **digests.audit.CHECKS,
    "every (publication, person, channel) has exactly one outcome": _ONE_OUTCOME_EACH,
    "the statistics equal a count from the outcomes": MISCOUNTED,
    "the audit log holds no value of someone who was erased": """
        SELECT id AS record, action FROM messages_site_auditrecord
        WHERE person_id IS NOT NULL AND changes <> '{}' AND action <> 'person.opened'
          AND NOT EXISTS (SELECT FROM audiences_person WHERE id = person_id)
    """,
    "someone whose erasure is pending is deactivated, and is gone once it is done": """
        SELECT person.id AS person, erasure_id::text AS erasure
        FROM audiences_person person JOIN audiences_erasure erasure ON erasure.id = erasure_id
        WHERE active OR finished_at IS NOT NULL
    """,
}


@snapshot()
def audit() -> dict[str, list[dict[str, Any]]]:
    """Owns its transaction: one snapshot, so it is right while the service runs. Returns offenders by check."""
    findings = {}
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL statement_timeout = 0")
        for promise, offenders in CHECKS.items():
            cursor.execute(offenders)
            names = [column.name for column in cursor.description]
            findings[promise] = [dict(zip(names, row, strict=True)) for row in cursor.fetchmany(MOST_ROWS_SHOWN)]
    return findings | _secret_findings()


def _secret_findings() -> dict[str, list[dict[str, Any]]]:
    """Given no key, the audit can tell only the first."""
    stored, keys = list(cells()), encryption_keys()
    offenders = {"every secret is encrypted": [cell for cell in stored if cell.is_plain]}
    if keys:
        offenders["every secret can be read with these keys"] = [cell for cell in stored if not cell.opens_with(keys)]
    return {
        promise: [{"column": str(cell.field), "row": cell.pk} for cell in found[:MOST_ROWS_SHOWN]]
        for promise, found in offenders.items()
    }
