"""Each query returns the rows that break the promise it is filed under."""

from inbox.items.thread_totals import COLUMNS, totals_of

_COUNTED = totals_of("(SELECT * FROM inbox_item WHERE grouped)")

CHECKS = {
    "a person's counter matches their items": """
        SELECT person_id AS person, unread, items_unread, unseen, items_unseen, sequence, last_change
        FROM inbox_counter FULL JOIN (
            SELECT person_id, count(*) FILTER (WHERE status = 'unread') AS items_unread,
                   count(*) FILTER (WHERE status = 'unread' AND seen_at IS NULL) AS items_unseen,
                   max(changed) AS last_change
            FROM inbox_item GROUP BY person_id
        ) items USING (person_id)
        WHERE (unread, unseen) IS DISTINCT FROM (coalesce(items_unread, 0), coalesce(items_unseen, 0))
           OR sequence < last_change
    """,
    "no two changes of one person share a number": """
        SELECT person_id AS person, changed AS number FROM inbox_item GROUP BY 1, 2 HAVING count(*) > 1
    """,
    "a change to an item has its own place in the feed": """
            SELECT person_id AS person, id AS item, changed AS number FROM inbox_item
            WHERE changed <= arrival AND num_nonnulls(seen_at, read_at, archived_at, snoozed_until, removed_at) > 0
        UNION ALL  -- The last number is an item's, unless pruning or erasure has taken that item.
            SELECT person_id, NULL, sequence FROM inbox_counter counter
            WHERE sequence > horizon AND (SELECT active FROM audiences_person WHERE id = counter.person_id)
              AND NOT EXISTS (SELECT FROM inbox_item WHERE person_id = counter.person_id AND changed = sequence)
    """,
    "no item or summary is an orphan": """
            SELECT item.id AS item FROM inbox_item item
            LEFT JOIN audiences_person person ON person.id = item.person_id
            LEFT JOIN publications_publication publication ON publication.id = item.publication_id
            LEFT JOIN inbox_summary summary ON summary.item_id = item.id
            WHERE person.id IS NULL
               OR item.publication_id IS NOT NULL AND publication.tenant_id IS DISTINCT FROM person.tenant_id
               OR item.publication_id IS NULL AND summary.item_id IS NULL AND removed_at IS NULL
        UNION ALL
            SELECT item_id FROM inbox_summaryentry entry
            LEFT JOIN inbox_item item ON item.id = entry.item_id
            LEFT JOIN publications_publication publication ON publication.id = entry.publication_id
            WHERE item.id IS NULL OR publication.id IS NULL
    """,
    "an item has its publication's subject, and is grouped if another has it too": """
        SELECT item.id AS item FROM (
            SELECT *, count(*) OVER (PARTITION BY person_id, subject) AS alike FROM inbox_item
        ) item JOIN publications_publication publication ON publication.id = item.publication_id
        WHERE item.subject IS DISTINCT FROM publication.subject
           OR item.subject IS NOT NULL AND alike > 1 AND NOT grouped
    """,
    "an item is filed under its publication's type, or under none": """
        SELECT item.id AS item, filed_type, type
        FROM inbox_item item LEFT JOIN publications_publication publication ON publication.id = item.publication_id
        WHERE filed_type <> '' AND filed_type IS DISTINCT FROM type COLLATE "C"
    """,
    # A resolution's walk may miss a batch that is under way, so a mark may outlast it. Readers check.
    "an item is marked urgent only if it has a subject, and always if its event is urgent and unresolved": """
        SELECT item.id AS item, urgent, priority
        FROM inbox_item item JOIN publications_publication p ON p.id = item.publication_id
        LEFT JOIN publications_amended amended ON amended.publication_id = coalesce(p.parent_id, p.id)
        WHERE CASE WHEN item.subject IS NULL THEN urgent
                   ELSE NOT urgent AND priority = 'urgent' AND resolution_id IS NULL END
    """,
    "a thread's totals are those of its items": f"""
        WITH stored AS (SELECT {COLUMNS} FROM inbox_thread), counted ({COLUMNS}) AS ({_COUNTED})
        SELECT DISTINCT person_id AS person, subject, listing
        FROM ((TABLE stored EXCEPT TABLE counted) UNION ALL (TABLE counted EXCEPT TABLE stored)) differing
    """,
    "a swept publication has left every inbox, and no other has": """
        SELECT item.id AS item, publication_id AS publication, status, state
        FROM inbox_item item JOIN publications_delivery USING (publication_id)
        WHERE step IS DISTINCT FROM 'sweep' AND (withdrawn_at IS NULL) <> (removed_at IS NULL)
    """,
}
