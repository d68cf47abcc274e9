"""What entries count as in the statistics, and the one way to change an entry, which keeps them in step."""

from collections.abc import Iterable
from functools import cache

from digests.models import Entry
from messages_project.core.database.sql import execute
from publications.activity.writing import INSERT_COUNTS


def measured_entries(entries: str) -> str:
    """SQL for a (publication_id, channel, measure) for each thing that a query's entries count as."""
    return f"""
        SELECT publication_id, channel, measure FROM ({entries}) entry, LATERAL (
            SELECT CASE WHEN {Entry.WAS_CARRIED} THEN (SELECT state FROM digests_digest WHERE id = digest_id) END
            OFFSET 0
        ) digest (state), LATERAL (VALUES
            ('sent', state = 'sent'),
            ('failed', state = 'failed' OR outcome = 'quarantined'),
            ('bounced', outcome = 'bounced'),
            ('skipped', NOT {Entry.WAS_CARRIED} AND outcome <> 'quarantined'),
            ('opened', opened_at IS NOT NULL),
            ('clicked', clicked_at IS NOT NULL),
            ('unsubscribed', unsubscribed_at IS NOT NULL)
        ) measures (measure, applies)
        WHERE applies AND {Entry.IS_LAST}
    """


@cache
def changing_entries(ids: str, *columns: str) -> str:
    """A statement that sets each column to the parameter of its name. `ids` is SQL for an array."""
    return f"""
        WITH before AS (
            SELECT entry.* FROM unnest({ids}) wanted, LATERAL (
                SELECT * FROM digests_entry WHERE id = wanted OFFSET 0
            ) entry
        ), after AS (
            UPDATE digests_entry SET {", ".join(f"{column} = %({column})s" for column in columns)}
            WHERE id = ANY(ARRAY(SELECT id FROM before)) RETURNING *
        )
        {INSERT_COUNTS}
        SELECT publication_id, channel, measure, sum(change) FROM (
                SELECT *, -1 AS change FROM ({measured_entries("TABLE before")}) was
            UNION ALL
                SELECT *, 1 FROM ({measured_entries("TABLE after")}) became
        ) changes
        GROUP BY 1, 2, 3 HAVING sum(change) <> 0
    """


def change_entries(ids: Iterable[int], **columns: object) -> None:
    """Joins a transaction that holds the people's locks."""
    if ids := list(ids):
        execute(changing_entries("%(ids)s::bigint[]", *columns), ids=ids, **columns)
