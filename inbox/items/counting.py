"""What items count as in the statistics, and the records of reading and clicking them."""

from datetime import datetime

from audiences.routing.channels import INBOX
from messages_project.core.database.sql import execute
from publications.activity.writing import INSERT_RECORDS

HAS_BEEN_READ = "(read_at IS NOT NULL OR was_read)"
# A summary stands for the entries that it shows. Relies on summary_entries.
_PUBLICATIONS_WHERE = """CASE WHEN item.publication_id IS NOT NULL THEN ARRAY[item.publication_id] ELSE ARRAY(
    SELECT publication_id FROM inbox_summaryentry entry WHERE item_id = item.id AND shown AND {} ORDER BY id
) END"""
_PUBLICATIONS = _PUBLICATIONS_WHERE.format("true")
_MEASURED = _PUBLICATIONS_WHERE.format("(measure <> 'clicked' OR entry.clicked_at IS NOT NULL)")


def measured_items(condition: str) -> str:
    """SQL for a (publication_id, channel, measure) for each thing that these items count as.

    A summary was sent as a digest, whose entries count that.
    """
    return f"""
        SELECT unnest({_MEASURED}) AS publication_id, '{INBOX.name}' AS channel, measure
        FROM inbox_item item, LATERAL (VALUES
            ('sent', item.publication_id IS NOT NULL), ('read', {HAS_BEEN_READ}), ('clicked', clicked_at IS NOT NULL)
        ) measures (measure, applies)
        WHERE applies AND {condition}
    """


def insert_records(type: str, items: str, publications: str = _PUBLICATIONS) -> str:
    """SQL that records it of rows with an item's id, publication and person. All are of the same person."""
    tenant = f"SELECT tenant_id FROM audiences_person WHERE id = (SELECT person_id FROM {items} LIMIT 1)"
    return f"""{INSERT_RECORDS}
        SELECT '{type}', %(now)s, ({tenant}), person_id, '{INBOX.name}', {publications}, '{type}', NULL
        FROM {items} item
    """


_CLICK = f"""
    WITH clicked AS (
        UPDATE inbox_item SET clicked_at = %(now)s WHERE id = %(item)s AND clicked_at IS NULL
        RETURNING person_id, publication_id
    ), entries AS (
        UPDATE inbox_summaryentry SET clicked_at = %(now)s
        WHERE item_id = %(item)s AND shown AND clicked_at IS NULL
          AND coalesce(id = %(entry)s::bigint, EXISTS (TABLE clicked))
        RETURNING id, person_id, publication_id
    ), counted AS (
            SELECT person_id, ARRAY[publication_id] AS publications FROM clicked WHERE publication_id IS NOT NULL
        UNION ALL
            SELECT person_id, array_agg(publication_id ORDER BY id) FROM entries GROUP BY person_id
    ) {insert_records("clicked", "counted", "publications")}
"""


def record_click(item_id: int, entry_id: int | None = None, *, now: datetime) -> None:
    """Joins a transaction that holds the person's lock. Only the first click counts, and the item shows none.

    A summary's entries count one by one. A first click that names none of them counts for all that it shows.
    """
    execute(_CLICK, item=item_id, entry=entry_id, now=now)
