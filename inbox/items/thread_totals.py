"""Keeps the totals of threads in step with their items, so that a page of threads reads no more than it shows.

An item is `grouped` once its person has a second one with that subject. Only those are counted here, so the first
item of a subject costs no row. The caller of each write holds the people's locks.
"""

from collections.abc import Collection, Iterable

from inbox.models import Thread
from messages_project.core.database.sql import Prepared, execute, fetch, fetch_unsorted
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


_SHOWN = "id, publication_id, actor_key, status, arrival"
# The columns of two indexes after the subject and the person, and the condition of each.
_IN_ORDER = ("status", "arrival"), "grouped"
_BY_ACTOR = ("grouped", "actor_key", "status", "arrival"), "subject IS NOT NULL"


def _walk(index: tuple[tuple[str, ...], str], thread: str, compare: str, start: str, limit: object = 1) -> str:
    """SQL for the items of a thread that are among the next few of item_in_order or item_by_actor, from `start`.

    The subject is given as a list and the person as a range, so that no other index has this order. Given equalities,
    the planner may take one that it expects to be as short, and read all of a long thread.
    """
    columns, (bound, way) = ("person_id", *index[0]), (">=", "DESC") if "<" in compare else ("<=", "ASC")
    return f"""
        SELECT {_SHOWN} FROM (
            SELECT {_SHOWN}, grouped FROM inbox_item
            WHERE subject = ANY(ARRAY[{thread}.subject])
              AND ({", ".join(columns)}) {compare} ({thread}.person_id, {start})
              AND person_id {bound} {thread}.person_id AND {index[1]}
            ORDER BY {", ".join(f"{column} {way}" for column in ("subject", *columns))} LIMIT {limit}
        ) walk WHERE grouped
    """


_END = 2**63 - 1  # After every arrival.
_GIVEN = f"(SELECT {_ITEM} FROM inbox_item WHERE id = ANY(%(ids)s::bigint[]))"
_THEIR_THREADS = f"(SELECT DISTINCT person_id, subject FROM {_GIVEN} given) touched"
# Relies on item_by_actor, as do the other lookups by subject.
_IN_THREAD = f"SELECT {_ITEM} FROM inbox_item WHERE person_id = touched.person_id AND subject = touched.subject"
_ACTOR_IS_NEW = f"""(
    SELECT true FROM unnest(statuses) wanted, LATERAL (
        {_walk(_BY_ACTOR, "listed", ">", "true, listed.actor_key, wanted, 0")}
    ) oldest
    WHERE oldest.actor_key = listed.actor_key AND oldest.status = wanted AND oldest.id < %(first)s LIMIT 1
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

# SQL for what `adjust_threads` takes, from a table `after` of changed items. Each leaves its thread as it was, and
# joins it as it is. `thread` is the subject of one that is grouped.
MOVES = """(
    SELECT json_agg(move)::text FROM (
        SELECT person_id, thread AS subject, side.actor_key, side.status, sum(sign) AS items,
               sum(sign * (side.read_at IS NULL)::int) AS unread
        FROM after, LATERAL (
            VALUES (-1, old_actor, old_status, old_read_at), (1, actor_key, status, read_at)
        ) side(sign, actor_key, status, read_at)
        WHERE thread IS NOT NULL AND (old_actor, old_status, old_read_at)
            IS DISTINCT FROM (after.actor_key, after.status, after.read_at)
        GROUP BY person_id, thread, side.actor_key, side.status, sign
    ) move
)"""

_NEARBY = 10
_AFTER_EVERY_ACTOR = "repeat(chr(1114111), 256)"


def _newest(limit: int, up_to: object = _END) -> str:
    """SQL for the last items of the thread `total`."""
    return f"""
        SELECT some_items.* FROM unnest(total.statuses) wanted, LATERAL (
            {_walk(_IN_ORDER, "total", "<=", f"wanted, {up_to}", limit)} AND status = wanted
        ) some_items ORDER BY arrival DESC LIMIT {limit}
    """


def _lacks_actors(items: str, down_to: str) -> str:
    """SQL for whether the last actors are still in doubt, given items that name all who have one from `down_to` up."""
    return f"""(
        SELECT count(DISTINCT actor_key) < total.actor_count
           AND count(DISTINCT actor_key) FILTER (WHERE arrival >= {down_to}) < {ACTORS_KEPT}
        FROM {items}
    )"""


# The last items of its last actors. Above `floor`, only its `suspects` have any. If they are too few, the items just
# below nearly always show who comes next. Failing that, it hops from actor to actor, past their other items.
_LAST_ACTORS = f"""
    WITH RECURSIVE suspected AS (
        SELECT last.* FROM unnest(total.suspects) suspect, unnest(total.statuses) wanted, LATERAL (
            {_walk(_BY_ACTOR, "total", "<", f"true, suspect, wanted, {_END}")}
            AND actor_key = suspect AND status = wanted
        ) last
    ), nearby AS (
        SELECT * FROM ({_newest(_NEARBY, "total.floor")}) below WHERE {_lacks_actors("suspected", "total.floor")}
    ), known AS (
        TABLE suspected UNION ALL TABLE nearby
    ), hops AS (
            {_walk(_BY_ACTOR, "total", "<", f"true, {_AFTER_EVERY_ACTOR}, {_AFTER_EVERY_ACTOR}, 0")}
        UNION ALL
            SELECT hop.* FROM hops, LATERAL (
                {_walk(_BY_ACTOR, "total", "<", "true, hops.actor_key, hops.status, 0")}
            ) hop
    )
    SELECT DISTINCT ON (actor_key) * FROM (
            TABLE known
        UNION ALL
            SELECT * FROM hops WHERE status = ANY(total.statuses)
               AND {_lacks_actors("known", "least(total.floor, (SELECT min(arrival) FROM nearby))")}
    ) found
    WHERE actor_key IS NOT NULL ORDER BY actor_key, arrival DESC
"""

# An actor has joined or left a list if it holds no item of theirs but those that they have just gained.
_ADJUST = Prepared(f"""
    WITH by_actor AS (
        SELECT person_id, subject, listing, statuses, actor_key, sum(items) AS items, sum(unread) AS unread,
               greatest(sum(items), 0) AS gained, bool_or(items > 0) AS has_joiner
        FROM json_to_recordset(%(moves)s::json)
            AS move(person_id bigint, subject text, actor_key text, status text, items int, unread int)
        JOIN {_LISTINGS} ON status = ANY(statuses)
        GROUP BY person_id, subject, listing, statuses, actor_key
    ), difference AS (
        SELECT person_id, subject, listing, statuses, sum(items) AS items, sum(unread) AS unread,
               array_agg(actor_key) FILTER (WHERE has_joiner AND actor_key IS NOT NULL) AS gainers,
               sum(CASE WHEN actor_key IS NULL OR items = 0 THEN 0 WHEN (
                   SELECT true FROM unnest(statuses) wanted, LATERAL (
                       {_walk(_BY_ACTOR, "by_actor", "<", f"true, by_actor.actor_key, wanted, {_END}", "gained + 1")}
                   ) theirs WHERE theirs.actor_key = by_actor.actor_key AND theirs.status = wanted
                   OFFSET gained LIMIT 1
               ) THEN 0 ELSE sign(items)::int END) AS actors
        FROM by_actor GROUP BY person_id, subject, listing, statuses
    ), total AS MATERIALIZED (
        SELECT stored.id AS stored_id, difference.person_id, difference.subject, difference.listing, sums.*,
               -- Those that it has items of.
               array_remove(array_remove(
                   statuses, CASE sums.unread WHEN 0 THEN 'unread' END
               ), CASE sums.unread WHEN sums.count THEN 'read' END) AS statuses,
               ARRAY(SELECT DISTINCT unnest(actor_keys || gainers)) AS suspects,
               coalesce((
                   SELECT arrival FROM inbox_item
                   WHERE publication_id = actor_publications[{ACTORS_KEPT}] AND person_id = difference.person_id
               ), {_END}) AS floor
        FROM difference LEFT JOIN LATERAL (
            SELECT * FROM inbox_thread
            WHERE (person_id, subject, listing) = (difference.person_id, difference.subject, difference.listing)
            OFFSET 0
        ) stored ON true, LATERAL (
            SELECT coalesce(stored.count, 0) + items AS count, coalesce(stored.unread, 0) + difference.unread AS unread,
                   coalesce(stored.actor_count, 0) + actors AS actor_count
        ) sums
    ), adjusted AS (
        SELECT * FROM total, LATERAL (
            SELECT max(arrival) AS arrival, array_agg(id ORDER BY arrival DESC) AS recent
            FROM ({_newest(ITEMS_KEPT)}) newest
        ) items, LATERAL (
            SELECT coalesce(array_agg(actor_key ORDER BY arrival DESC), '{{}}') AS actor_keys,
                   coalesce(array_agg(publication_id ORDER BY arrival DESC), '{{}}') AS actor_publications
            FROM (SELECT * FROM ({_LAST_ACTORS}) last ORDER BY arrival DESC LIMIT {ACTORS_KEPT}) kept
        ) actors
    ), emptied AS (
        DELETE FROM inbox_thread WHERE id = ANY(ARRAY(SELECT stored_id FROM adjusted WHERE arrival IS NULL))
    )
    INSERT INTO inbox_thread ({COLUMNS}) SELECT {COLUMNS} FROM adjusted WHERE arrival IS NOT NULL
    ON CONFLICT (person_id, subject, listing) DO UPDATE SET
        ({COLUMNS}) = ({", ".join(f"excluded.{column}" for column in COLUMNS.split(", "))})
    RETURNING id
""")
_COUNT_NOW = f"""
    SELECT * FROM ({totals_of(_GIVEN)}) AS thread({COLUMNS})
    WHERE listing = %(listing)s AND arrival < %(before)s ORDER BY arrival DESC LIMIT %(limit)s
"""
# Relies on a_person_gets_a_publication_once.
_FOLLOW_ACTOR = Prepared(f"""
    WITH corrected AS (
        SELECT id, {actor_of("p")} ->> 'id' AS actor_key FROM publications_publication p
        WHERE id = %(publication)s AND subject IS NOT NULL
    ), before AS (
        SELECT item.id, item.actor_key AS old_actor, corrected.actor_key AS new_actor
        FROM corrected, unnest(%(people)s::bigint[]) person, LATERAL (
            SELECT id, actor_key FROM inbox_item WHERE publication_id = corrected.id AND person_id = person OFFSET 0
        ) item
        WHERE item.actor_key IS DISTINCT FROM corrected.actor_key
    ), after AS (
        UPDATE inbox_item item SET actor_key = new_actor FROM before
        WHERE item.id = before.id AND item.id = ANY(ARRAY(SELECT id FROM before))
        RETURNING person_id, CASE WHEN grouped THEN subject END AS thread,
                  old_actor, status AS old_status, read_at AS old_read_at, actor_key, status, read_at
    )
    SELECT {MOVES}
""")


def extend_threads(new_ids: Collection[int]) -> None:
    """Takes grouped items that have just arrived. Its cost does not depend on the length of their threads."""
    if new_ids:
        execute(_EXTEND, ids=list(new_ids), first=min(new_ids))


def adjust_threads(moves: str | None) -> None:
    """Takes the `MOVES` of items that have just changed. Its cost does not depend on the length of their threads."""
    if moves:
        fetch_unsorted(_ADJUST, moves=moves)  # Or a thread that is expected to be short would be read whole.


def follow_actors(holders: Iterable[Holders]) -> None:
    """A correction may name another actor, and an erasure takes one away."""
    for each in holders:
        [(moves,)] = fetch(_FOLLOW_ACTOR, publication=each.publication_id, people=list(each.people))
        adjust_threads(moves)


def count_now(ids: Collection[int], listing: str, *, before: int, limit: int) -> list[Thread]:
    """The newest threads that only these items would make. Stores nothing."""
    rows = fetch(_COUNT_NOW, ids=list(ids), listing=listing, before=before, limit=limit) if ids else []
    return [Thread(**dict(zip(COLUMNS.split(", "), row, strict=True))) for row in rows]
