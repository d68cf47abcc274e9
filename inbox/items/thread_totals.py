"""Keeps the totals of threads in step with their items, so that a page of threads reads no more than it shows.

An item is `grouped` once its person has a second one with that subject. Only those are counted here, so the first
item of a subject costs no row. The caller of each write holds the people's locks.
"""

from collections.abc import Collection, Iterable

from inbox.models import Thread
from messages_project.core.database.sql import Prepared, execute, fetch
from publications.content import actor_of
from publications.delivery.sinks import Holders

ACTORS_KEPT, ITEMS_KEPT = 3, 5

_ITEM = "id, person_id, subject, publication_id, actor_key, arrival, status, read_at"
_LISTINGS = """(
    VALUES ('inbox', '{unread, read}'::text[]), ('unread', '{unread}'), ('read', '{read}'),
           ('archived', '{archived}'), ('snoozed', '{snoozed}')
) AS listings(listing, statuses)"""
COLUMNS = "person_id, subject, listing, arrival, count, unread, recent, actor_keys, actor_publications, actor_count"


def totals_of(items: str, *, actor_is_new: str = "true") -> str:
    """SQL for the `COLUMNS` of the threads that these rows make. `items` is SQL for a table."""
    return f"""
        SELECT person_id, subject, listing, max(arrival), count(*), count(*) - count(read_at),
               (array_agg(id ORDER BY arrival DESC))[:{ITEMS_KEPT}],
               coalesce((array_agg(actor_key ORDER BY arrival DESC) FILTER (WHERE is_last))[:{ACTORS_KEPT}], '{{}}'),
               coalesce(
                   (array_agg(publication_id ORDER BY arrival DESC) FILTER (WHERE is_last))[:{ACTORS_KEPT}], '{{}}'
               ),
               count(*) FILTER (WHERE CASE WHEN is_last THEN {actor_is_new} END)
        FROM (
            SELECT {_ITEM}, listing, statuses, actor_key IS NOT NULL AND 1 = row_number() OVER (
                PARTITION BY person_id, subject, listing, actor_key ORDER BY arrival DESC
            ) AS is_last
            FROM {items} AS item JOIN {_LISTINGS} ON status = ANY(statuses)
        ) listed
        GROUP BY person_id, subject, listing
    """


_GIVEN = f"(SELECT {_ITEM} FROM inbox_item WHERE id = ANY(%(ids)s::bigint[]))"
_THEIR_THREADS = f"(SELECT DISTINCT person_id, subject FROM {_GIVEN} given) touched"
_NAMED = "unnest(%(people)s::bigint[], %(subjects)s::text[]) AS touched(person_id, subject)"
# Relies on item_in_thread, as do the other lookups by subject.
_IN_THREAD = f"SELECT {_ITEM} FROM inbox_item WHERE person_id = touched.person_id AND subject = touched.subject"
_ACTOR_IS_NEW = """(
    SELECT true FROM inbox_item counted
    WHERE (counted.person_id, counted.subject, counted.actor_key) = (listed.person_id, listed.subject, listed.actor_key)
      AND grouped AND counted.status = ANY(statuses) AND counted.id < %(first)s
    ORDER BY counted.status LIMIT 1
) IS NULL"""
_EARLIER_ACTORS = """
    FROM unnest(thread.actor_keys, thread.actor_publications) AS actor(key, publication)
    WHERE key <> ALL(excluded.actor_keys)
"""

_EXTEND = Prepared(f"""
    WITH opener AS (
        UPDATE inbox_item SET grouped = true WHERE id = ANY(ARRAY(
            SELECT id FROM {_THEIR_THREADS}, LATERAL ({_IN_THREAD} AND NOT grouped OFFSET 0) alone
        ))
        RETURNING {_ITEM}
    )
    INSERT INTO inbox_thread AS thread ({COLUMNS})
    {totals_of(f"({_GIVEN} UNION ALL TABLE opener)", actor_is_new=_ACTOR_IS_NEW)}
    ON CONFLICT (person_id, subject, listing) DO UPDATE SET
        arrival = excluded.arrival,
        count = thread.count + excluded.count,
        unread = thread.unread + excluded.unread,
        recent = (excluded.recent || thread.recent)[:{ITEMS_KEPT}],
        actor_keys = (excluded.actor_keys || ARRAY(SELECT key {_EARLIER_ACTORS}))[:{ACTORS_KEPT}],
        actor_publications =
            (excluded.actor_publications || ARRAY(SELECT publication {_EARLIER_ACTORS}))[:{ACTORS_KEPT}],
        actor_count = thread.actor_count + excluded.actor_count
""")

_FORGET = f"""
    DELETE FROM inbox_thread WHERE id = ANY(ARRAY(
        SELECT id FROM {_NAMED}, LATERAL (
            SELECT id FROM inbox_thread WHERE person_id = touched.person_id AND subject = touched.subject OFFSET 0
        ) stored
    ))
"""
_RECOUNT = f"""
    INSERT INTO inbox_thread ({COLUMNS})
    {totals_of(f"(SELECT member.* FROM {_NAMED}, LATERAL ({_IN_THREAD} AND grouped OFFSET 0) member)")}
"""
_COUNT_NOW = f"""
    SELECT * FROM ({totals_of(_GIVEN)}) AS thread({COLUMNS})
    WHERE listing = %(listing)s AND arrival < %(before)s ORDER BY arrival DESC LIMIT %(limit)s
"""
# Relies on a_person_gets_a_publication_once.
_FOLLOW_ACTOR = Prepared(f"""
    WITH corrected AS (
        SELECT id, {actor_of("p")} ->> 'id' AS actor_key FROM publications_publication p
        WHERE id = %(publication)s AND subject IS NOT NULL
    )
    UPDATE inbox_item SET actor_key = (SELECT actor_key FROM corrected) WHERE id = ANY(ARRAY(
        SELECT item.id FROM corrected, unnest(%(people)s::bigint[]) person, LATERAL (
            SELECT id, actor_key FROM inbox_item WHERE publication_id = corrected.id AND person_id = person OFFSET 0
        ) item
        WHERE item.actor_key IS DISTINCT FROM corrected.actor_key
    ))
    RETURNING person_id, subject, grouped
""")


def extend_threads(new_ids: Collection[int]) -> None:
    """Takes grouped items that have just arrived. Its cost does not depend on the length of their threads."""
    if new_ids:
        execute(_EXTEND, ids=list(new_ids), first=min(new_ids))


def recount_threads(threads: Collection[tuple[int, str]]) -> None:
    """Counts each (person, subject) again, from all the items that it holds."""
    for statement in (_FORGET, _RECOUNT) if threads else ():
        execute(statement, people=[person for person, _ in threads], subjects=[subject for _, subject in threads])


def follow_actors(holders: Iterable[Holders]) -> None:
    """A correction may name another actor, and an erasure takes one away. Each thread is counted once."""
    changed = (fetch(_FOLLOW_ACTOR, publication=each.publication_id, people=list(each.people)) for each in holders)
    recount_threads(list({(person, subject) for rows in changed for person, subject, grouped in rows if grouped}))


def count_now(ids: Collection[int], listing: str, *, before: int, limit: int) -> list[Thread]:
    """The newest threads that only these items would make. Stores nothing."""
    rows = fetch(_COUNT_NOW, ids=list(ids), listing=listing, before=before, limit=limit) if ids else []
    return [Thread(**dict(zip(COLUMNS.split(", "), row, strict=True))) for row in rows]
