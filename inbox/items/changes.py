"""Every write to items. Each takes its number from the person's counter, and keeps the counts in step.

The caller holds the people's locks.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal

from inbox.items.counting import HAS_BEEN_READ, insert_records
from inbox.items.thread_totals import MOVES, adjust_threads, extend_threads
from messages_project.core.database.sql import Prepared, execute, fetch
from publications.content import actor_of, still_urgent

# Listeners hear which people's feeds have moved, and nothing of the content.
CHANNEL = "inbox_changes"
EVERYONE = "*"
_NOTIFY_BYTES = 7900
# A change of so few items takes longer to plan than to run, and one plan suits them all.
_FEW = 20

Column = Literal[
    "seen_at",
    "read_at",
    "clicked_at",
    "returned_at",
    "archived_at",
    "snoozed_until",
    "removed_at",
    "publication_id",
    "subject",
    "actor_key",
]

# Each of these two raises the counters, and gives the items that are to be inserted as `arriving`.
_NUMBER = """
    WITH pair AS (
        SELECT publication_id, person_id,
               row_number() OVER (PARTITION BY person_id ORDER BY publication_id DESC) - 1 AS later
        FROM unnest(%(publications)s::bigint[], %(people)s::bigint[]) AS given(publication_id, person_id)
    ), counter AS (
        INSERT INTO inbox_counter AS counter (person_id, sequence, unread, unseen)
        SELECT person_id, count(*), count(*), count(*) FROM pair GROUP BY person_id
        ON CONFLICT (person_id) DO UPDATE SET
            sequence = counter.sequence + excluded.sequence,
            unread = counter.unread + excluded.unread,
            unseen = counter.unseen + excluded.unseen
        RETURNING person_id, sequence
    ), arriving AS (
        SELECT person_id, publication_id, sequence - later AS number FROM pair JOIN counter USING (person_id)
    )
"""
# The usual batch of a fanout. It needs no sorting or joining, and an UPDATE costs half of what an upsert does.
_NUMBER_ALIKE = """
    WITH raised AS (
        UPDATE inbox_counter SET sequence = sequence + 1, unread = unread + 1, unseen = unseen + 1
        WHERE person_id = ANY(%(people)s::bigint[]) RETURNING person_id, sequence
    ), begun AS (
        INSERT INTO inbox_counter (person_id, sequence, unread, unseen)
        SELECT person_id, 1, 1, 1 FROM unnest(%(people)s::bigint[]) person_id
        WHERE (SELECT count(*) FROM raised) < cardinality(%(people)s::bigint[])
          AND person_id NOT IN (SELECT person_id FROM raised)
        RETURNING person_id, sequence
    ), arriving AS (
        SELECT person_id, %(publication)s::bigint AS publication_id, sequence AS number
        FROM (TABLE raised UNION ALL TABLE begun) counter
    )
"""

# `types` has each publication's by its id, which spares a lookup for each item.
_INSERT = """
    INSERT INTO inbox_item (person_id, publication_id, arrival, changed, created_at, filed_type)
    SELECT person_id, publication_id, number, number, %(now)s, coalesce(%(types)s::jsonb ->> publication_id::text, '')
    FROM arriving
"""
# Returns those that join a thread. Relies on item_by_actor.
_INSERT_WITH_SUBJECTS = f"""
    , about AS MATERIALIZED (
        SELECT each.* FROM unnest(%(distinct)s::bigint[]) wanted, LATERAL (
            SELECT id AS publication_id, type, subject, {actor_of("p")} ->> 'id' AS actor_key,
                   subject IS NOT NULL AND {still_urgent("p")} AS urgent
            FROM publications_publication p WHERE id = wanted OFFSET 0
        ) each
    ), arrived AS (
        INSERT INTO inbox_item
            (person_id, publication_id, arrival, changed, created_at, filed_type, subject, actor_key, urgent, grouped)
        SELECT person_id, publication_id, number, number, %(now)s, type, subject, actor_key, urgent,
               subject IS NOT NULL AND (
            count(*) OVER (PARTITION BY person_id, subject) > 1 OR (
                SELECT true FROM inbox_item earlier
                WHERE earlier.person_id = arriving.person_id AND earlier.subject = about.subject COLLATE "C"
                ORDER BY grouped LIMIT 1
            ) IS NOT NULL
        )
        FROM arriving JOIN about USING (publication_id)
        RETURNING id, grouped
    )
    SELECT id FROM arrived WHERE grouped
"""
_ANY_SUBJECT_AND_TYPES = Prepared("""
    SELECT bool_or(subject IS NOT NULL), json_object_agg(wanted, type)::text
    FROM unnest(%(ids)s::bigint[]) wanted, LATERAL (
        SELECT subject, type FROM publications_publication WHERE id = wanted OFFSET 0
    ) each
""")

_CHANGE = f"""
    WITH before AS (
        SELECT id, status = 'unread' AS was_unread, status = 'unread' AND seen_at IS NULL AS was_unseen,
               CASE WHEN grouped THEN subject END AS thread, actor_key AS old_actor, status AS old_status,
               read_at AS old_read_at, {HAS_BEEN_READ} AS has_been_read,
               (SELECT sequence FROM inbox_counter counter WHERE counter.person_id = item.person_id)
                   + row_number() OVER (PARTITION BY person_id ORDER BY arrival) AS number
        FROM inbox_item item WHERE id = ANY(%(ids)s::bigint[])
    ), after AS (
        UPDATE inbox_item item SET {{assignments}} FROM before WHERE item.id = before.id
        RETURNING person_id, number, (status = 'unread')::int - was_unread::int AS unread,
                  (status = 'unread' AND seen_at IS NULL)::int - was_unseen::int AS unseen,
                  item.id, publication_id, has_been_read,
                  thread, old_actor, old_status, old_read_at, actor_key, status, read_at
    ){{recording}}, counted AS (
        UPDATE inbox_counter counter
        SET sequence = total.sequence, unread = counter.unread + total.unread, unseen = counter.unseen + total.unseen
        FROM (
            SELECT person_id, max(number) AS sequence, sum(unread) AS unread, sum(unseen) AS unseen
            FROM after GROUP BY person_id
        ) total
        WHERE counter.person_id = total.person_id
        RETURNING counter.person_id
    )
    SELECT ARRAY(TABLE counted), {MOVES}
"""
# For an item that was stored without its type.
_FILE = """filed_type = coalesce(
    nullif(filed_type, ''), (SELECT type FROM publications_publication WHERE id = item.publication_id), ''
)"""
# Only people read, so all the items are one person's.
_RECORD_READING = f"""
    , first_read AS (SELECT * FROM after WHERE NOT has_been_read), recorded AS ({insert_records("read", "first_read")})
"""


def add_items(*, publications: Sequence[int], people: Sequence[int], now: datetime) -> None:
    """Takes parallel arrays."""
    if not people:
        return
    distinct = list(set(publications))
    given: dict[str, object] = {"publication": distinct[0]} if len(distinct) == 1 else {"publications": publications}
    numbering = _NUMBER_ALIKE if len(distinct) == 1 else _NUMBER
    [(any_subject, types)] = fetch(_ANY_SUBJECT_AND_TYPES, ids=distinct)
    if any_subject:
        grouped = fetch(Prepared(numbering + _INSERT_WITH_SUBJECTS), people=people, distinct=distinct, now=now, **given)
        extend_threads([pk for (pk,) in grouped])
    else:
        execute(Prepared(numbering + _INSERT), people=people, types=types, now=now, **given)
    _announce(people)


def add_summary_item(person_id: int, *, now: datetime) -> int:
    statement = f"{_NUMBER} {_INSERT} RETURNING id"
    [(item_id,)] = fetch(statement, publications=[None], people=[person_id], types="{}", now=now)
    _announce([person_id])
    return int(item_id)


def change_items(
    ids: Collection[int],
    *,
    now: datetime,
    stamp: Collection[Column] = (),
    clear: Collection[Column] = (),
    snooze_until: datetime | None = None,
    is_return: bool = False,
) -> None:
    """A stamp that is already set keeps its time. With nothing else given, the items only reappear in the feed."""
    if not ids:
        return
    assignments = [
        "changed = number",
        "filed_type = ''" if "removed_at" in stamp else _FILE,
        f"state_changed = {'NULL' if stamp or clear or snooze_until else 'coalesce(state_changed, changed)'}",
        *(["arrival = number", "returned_at = %(now)s"] if is_return else []),
        *(f"{column} = coalesce({column}, %(now)s)" for column in stamp),
        *(f"{column} = NULL" for column in clear),
        *(["was_read = has_been_read"] if "read_at" in clear else []),
        *(["snoozed_until = %(until)s"] if snooze_until else []),
    ]
    statement = _CHANGE.format(
        assignments=", ".join(assignments), recording=_RECORD_READING if "read_at" in stamp else ""
    )
    if len(ids) <= _FEW:
        statement = Prepared(statement)
    [(people, moves)] = fetch(statement, ids=list(ids), now=now, until=snooze_until)
    adjust_threads(moves)
    _announce(people)


def _announce(people: Collection[int]) -> None:
    hint = ",".join(map(str, set(people)))
    execute(f"SELECT pg_notify('{CHANNEL}', %(hint)s)", hint=hint if len(hint) <= _NOTIFY_BYTES else EVERYONE)
