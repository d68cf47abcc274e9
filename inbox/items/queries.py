"""Every read of a person's inbox. Each checks the boundary in the statement that reads the rows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from django.contrib.postgres.fields import ArrayField
from django.db.models import BigIntegerField, BooleanField, Exists, F, Func, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce, Concat, NullIf
from django.db.models.lookups import In

from inbox.items.presentation import present, standing_entries
from inbox.items.schemas import (
    CountFilter,
    Counts,
    CountsByType,
    ItemFilter,
    ItemPage,
    ItemView,
    Narrowing,
    Remove,
    Status,
    Upsert,
)
from inbox.models import IS_FILED, STATUS_AND_TYPE, Item
from messages_project.core.database.sql import Prepared, columns, fetch, instance
from messages_project.core.problems import CursorExpired, NotFound
from messages_project.core.search import has_phrase, has_words, searchable_for
from messages_project.core.web import cursors
from messages_project.core.web.callers import PersonCaller
from publications import content
from publications.content import ActorName, count_fitting, latest_search_text, size_of
from publications.models import Delivery

# Whether the summary that `entry` belongs to has anything left to show.
HAS_STANDING_ENTRY = """EXISTS (
    SELECT FROM inbox_summaryentry other
    WHERE other.item_id = entry.item_id
      AND (SELECT withdrawn_at IS NULL FROM publications_delivery WHERE publication_id = other.publication_id)
)"""

# Whether `item` is withdrawn.
_IS_HIDDEN = f"""CASE WHEN item.publication_id IS NULL
    THEN (SELECT NOT {HAS_STANDING_ENTRY} FROM inbox_summaryentry entry WHERE item_id = item.id LIMIT 1)
    ELSE (SELECT withdrawn_at IS NOT NULL FROM publications_delivery WHERE publication_id = item.publication_id)
END IS TRUE"""

# The bytes of content that showing `item` would load.
_SIZE = size_of("""CASE WHEN item.publication_id IS NULL
    THEN ARRAY(SELECT publication_id FROM inbox_summaryentry WHERE item_id = item.id AND shown)
    ELSE ARRAY[item.publication_id]
END""")

# A counter includes withdrawn items until the sweep reaches them. They are found from the tenant's unswept deliveries,
# or, while there are more than this, from the person's own items.
FEW_UNSWEPT = 50

# The unread ones, as `hidden`. Relies on delivery_unswept.
_WITH_HIDDEN = f"""
    WITH unswept AS (
        SELECT publication_id FROM publications_delivery WHERE tenant_id = %(tenant)s AND step = 'sweep'
        ORDER BY withdrawn_at LIMIT {FEW_UNSWEPT} + 1
    ), hidden AS (
        SELECT id, seen_at FROM inbox_item WHERE status = 'unread' AND id = ANY(
            CASE WHEN (SELECT count(*) FROM unswept) > {FEW_UNSWEPT}
            THEN ARRAY(
                SELECT id FROM inbox_item item WHERE person_id = %(person)s AND status = 'unread' AND {_IS_HIDDEN}
            )
            ELSE ARRAY(SELECT showing.id FROM unswept, LATERAL (
                    SELECT id FROM inbox_item WHERE publication_id = unswept.publication_id AND person_id = %(person)s
                UNION ALL
                    SELECT item_id FROM inbox_summaryentry entry
                    WHERE publication_id = unswept.publication_id AND person_id = %(person)s
                      AND NOT {HAS_STANDING_ENTRY}
            ) showing)
            END
        )
    )
"""
_COUNTS = Prepared(f"""
    {_WITH_HIDDEN}
    SELECT unread - (SELECT count(*) FROM hidden), unseen - (SELECT count(*) FROM hidden WHERE seen_at IS NULL)
    FROM inbox_counter WHERE person_id = %(person)s
""")
# The types of what is left in the summary with a given id.
_ENTRY_TYPES = """ARRAY(
    SELECT DISTINCT (SELECT type FROM publications_publication WHERE id = entry.publication_id)
    FROM inbox_summaryentry entry WHERE item_id = {}
      AND (SELECT withdrawn_at IS NULL FROM publications_delivery WHERE publication_id = entry.publication_id)
)"""
# Counts the unread items that have each set of types. Only a summary has several. Relies on item_list.
_COUNTS_BY_TYPES = Prepared(f"""
    {_WITH_HIDDEN}
    SELECT CASE
        WHEN filed_type <> '' THEN ARRAY[filed_type]
        WHEN publication_id IS NULL THEN {_ENTRY_TYPES.format("item.id")}
        ELSE ARRAY[(SELECT type FROM publications_publication WHERE id = item.publication_id)]
    END AS types, count(*), count(*) - count(seen_at)
    FROM inbox_item item WHERE person_id = %(person)s AND status = 'unread' AND id NOT IN (SELECT id FROM hidden)
    GROUP BY types
""")

# One short walk of an index for each part of a list, however many items lie elsewhere. `listed` is given before it.
_WALKS = """
    SELECT walk.* FROM unnest(%s::text[]) wanted(part), unnest(%s::boolean[]) kind(grouped), LATERAL (
        SELECT * FROM listed WHERE {} = wanted.part AND grouped = kind.grouped ORDER BY arrival DESC LIMIT %s
    ) walk
"""
_BY_STATUS = _WALKS.format("status")  # Relies on item_list.
_BY_TYPE = _WALKS.format(f"{IS_FILED} AND {STATUS_AND_TYPE}")  # Relies on item_by_type.
_NEWEST, _NEWEST_OF_TYPES = (
    f"""
    SELECT id, arrival, subject, publication_id, read_at, {_SIZE}
    FROM ({walks} ORDER BY arrival DESC LIMIT %s) item ORDER BY arrival DESC
    """
    for walks in (_BY_STATUS, f"{_BY_STATUS} UNION ALL {_BY_TYPE}")
)
_SIZES = Prepared(f"SELECT id, publication_id, {_SIZE} FROM inbox_item item WHERE id = ANY(%(ids)s::bigint[])")

# Building such a query with Django takes longer than running it.
_WITH_CONTENT = f"""
    SELECT has_next, status = 'removed' OR {_IS_HIDDEN}, {columns(Item, "item")}, {content.CONTENT_COLUMNS}
    FROM item
    LEFT JOIN publications_publication own ON own.id = item.publication_id
    {content.CONTENT_JOINS}
"""
_PAGE = Prepared(f"""
    WITH item AS (SELECT *, false AS has_next FROM inbox_item WHERE id = ANY(%(ids)s::bigint[]))
    {_WITH_CONTENT} ORDER BY arrival DESC
""")
# Every open stream reads this at each change. Relies on item_feed.
_FEED = Prepared(f"""
    WITH item AS (
        SELECT *, sum(size) OVER feed - size AS bytes_before, lead(id) OVER feed IS NOT NULL AS has_next FROM (
            SELECT *, {_SIZE} AS size FROM inbox_item item
            WHERE person_id = %(person)s AND changed > %(after)s ORDER BY changed LIMIT %(limit)s + 1
        ) candidate WINDOW feed AS (ORDER BY changed)
    )
    {_WITH_CONTENT} WHERE bytes_before < %(bytes)s ORDER BY changed LIMIT %(limit)s
""")
_BOUNDS = Prepared("SELECT sequence, horizon FROM inbox_counter WHERE person_id = %(person)s")


class _IsHidden(Func):
    template = f"(SELECT {_IS_HIDDEN} FROM (VALUES (%(expressions)s)) item(id, publication_id))"
    output_field = BooleanField()


class _TypeOf(Func):
    """Not a join, for which PostgreSQL could read every publication."""

    template = "(SELECT type FROM publications_publication WHERE id = %(expressions)s)"
    output_field = TextField()


class _EntryTypes(Func):
    template = _ENTRY_TYPES.format("%(expressions)s")
    output_field = ArrayField(TextField())


class ListedItem(NamedTuple):
    id: int
    arrival: int
    subject: str | None
    publication_id: int | None
    read_at: datetime | None
    size: int


def _standing_items() -> QuerySet[Item]:
    return Item.objects.filter(~_IsHidden("pk", "publication"), ~Q(status=Item.Status.REMOVED))


def visible_items(person: PersonCaller) -> QuerySet[Item]:
    return _standing_items().filter(person=person.id)


def visible_among(person: PersonCaller, ids: Collection[int]) -> QuerySet[Item]:
    """No index has the sum, so each is found by its id even when old statistics say that the person has few items."""
    return _standing_items().alias(owner=F("person") + 0).filter(pk__in=ids, owner=person.id)


def subjects_with_hidden_items(person: PersonCaller) -> list[str | None]:
    """The threads whose stored totals may still count a withdrawn item. Relies on delivery_unswept."""
    waiting = Delivery.objects.filter(tenant=person.tenant_id, step=Delivery.NextStep.SWEEP).order_by("withdrawn_at")
    unswept = list(waiting.values_list("pk", flat=True)[: FEW_UNSWEPT + 1])
    is_hidden = _IsHidden("pk", "publication") if len(unswept) > FEW_UNSWEPT else Q(publication__in=unswept)
    items = Item.objects.filter(is_hidden, person=person.id, subject__isnull=False, grouped=True)
    return list(items.values_list("subject", flat=True))


def item_sizes(ids: list[int]) -> list[tuple[Any, ...]]:
    """Each item's id, its publication's, and the bytes of content that showing it would load."""
    return fetch(_SIZES, ids=ids)


def statuses_listed(status: Status | None) -> list[str]:
    return [status] if status else [Item.Status.UNREAD, Item.Status.READ]


def access_inbox_item(person: PersonCaller, item_id: str) -> ItemView:
    """Another person's item is the same as one that does not exist."""
    for item, is_gone, _ in _load(_PAGE, ids=[cursors.parse_id(item_id) or 0]):
        if item.person_id == person.id and not is_gone:
            return present([item])[0]
    raise NotFound("Your inbox has no such item.")


def counts_of(person: PersonCaller) -> Counts:
    [(unread, unseen)] = fetch(_COUNTS, tenant=person.tenant_id, person=person.id) or [(0, 0)]
    return Counts(unread=unread, unseen=unseen)


def counts_by_type(person: PersonCaller, query: CountFilter) -> CountsByType:
    if not (query.type or query.by):
        return CountsByType(**counts_of(person).model_dump())
    total, types = Counts(unread=0, unseen=0), dict[str, Counts]()
    for held, unread, unseen in fetch(_COUNTS_BY_TYPES, tenant=person.tenant_id, person=person.id):
        if wanted := [name for name in held if not query.type or name in query.type]:
            for counts in (total, *(types.setdefault(name, Counts(unread=0, unseen=0)) for name in wanted)):
                counts.unread += unread
                counts.unseen += unseen
    return CountsByType(**total.model_dump(), types=dict(sorted(types.items())) if query.by else None)


def matching(items: QuerySet[Item], narrowing: Narrowing) -> QuerySet[Item]:
    """A summary matches if one of its entries does."""
    if narrowing.subject:
        items = items.filter(subject=narrowing.subject)
    if narrowing.type:
        filed = NullIf("filed_type", Value(""), output_field=TextField())
        is_of_type = Q(In(Coalesce(filed, _TypeOf("publication")), narrowing.type))
        holds_type = Q(publication__isnull=False) | Q(entry_types__overlap=narrowing.type)
        # Two conditions, since PostgreSQL tries the cheapest first.
        items = items.alias(entry_types=_EntryTypes("pk")).filter(is_of_type | Q(publication=None), holds_type)
    has_text = has_words("text", narrowing.words or "")
    if narrowing.q:
        has_text &= has_phrase("text", narrowing.q)
    if has_text:
        actor = searchable_for(f"{narrowing.q or ''} {narrowing.words or ''}", ActorName("publication"))
        text = Concat(latest_search_text("publication"), Value("\n"), actor, output_field=TextField())
        entries = standing_entries().alias(text=text).filter(has_text, item=OuterRef("pk"))
        if narrowing.type:
            entries = entries.filter(publication__type__in=narrowing.type)
        items = items.alias(text=text).filter(has_text | Q(publication=None) & Exists(entries))
    return items


def last_change(person: PersonCaller) -> int:
    return int(next((sequence for sequence, _ in fetch(_BOUNDS, person=person.id)), 0))


def feed_cursor(person: PersonCaller, position: int, *, horizon: int = 0) -> str:
    """One from below the horizon notes it: a client that starts from nothing has missed nothing pruned by then."""
    return cursors.encode(f"changes:{person.id}", position) + (f".{horizon}" if position < horizon else "")


def feed_position(person: PersonCaller, cursor: str, *, field: str = "cursor") -> int:
    return cursors.decode(f"changes:{person.id}", cursor.partition(".")[0], field=field)


def list_scope(person: PersonCaller) -> str:
    return f"items:{person.id}"


def list_position(person: PersonCaller, cursor: str | None) -> int:
    """With no cursor, a position after every item."""
    return cursors.decode(list_scope(person), cursor) if cursor else BigIntegerField.MAX_BIGINT


def fetch_over(items: QuerySet[Item], narrowing: Narrowing, statement: str, *values: Any) -> list[tuple[Any, ...]]:
    """Runs a statement that reads these items as `listed`."""
    listed, own_values = items.query.sql_with_params()
    statement = f"WITH listed AS NOT MATERIALIZED ({listed}) {statement}"
    # The best plan for a filter depends on its value.
    if not any(getattr(narrowing, name) for name in Narrowing.model_fields):
        statement = Prepared(statement)
    return fetch(statement, *own_values, *values)


def newest_items(
    items: QuerySet[Item], query: ItemFilter, *, grouped: Sequence[bool] = (False, True), statuses: Sequence[str] = ()
) -> list[ListedItem]:
    """One more than a page of them."""
    limit, statuses, kinds = query.limit + 1, list(statuses) or statuses_listed(query.status), list(grouped)
    if query.type and not query.subject:
        unread = [status for status in statuses if status == Item.Status.UNREAD]
        filed = [f"{status} {name}" for status in statuses if status not in unread for name in {*query.type, ""}]
        rows = fetch_over(items, query, _NEWEST_OF_TYPES, unread, kinds, limit, filed, kinds, limit, limit)
    else:
        rows = fetch_over(items, query, _NEWEST, statuses, kinds, limit, limit)
    return list(map(ListedItem._make, rows))


def list_items(person: PersonCaller, query: ItemFilter, *, statuses: Sequence[str] = ()) -> ItemPage:
    """`statuses` take the place of the query's."""
    # Read before the rows, so that following it repeats a change rather than misses one.
    changes_cursor = feed_cursor(person, last_change(person))
    items = matching(visible_items(person), query)
    rows = newest_items(items.filter(arrival__lt=list_position(person, query.cursor)), query, statuses=statuses)
    fitting = min(query.limit, count_fitting(row.size for row in rows))
    chosen, following = cursors.cut_page(rows, fitting, list_scope(person), lambda row: row.arrival)
    page = [item for item, is_gone, _ in _load(_PAGE, ids=[row.id for row in chosen]) if not is_gone]
    return ItemPage(items=present(page), next=following, changes_cursor=changes_cursor)


@dataclass(frozen=True)
class Feed:
    changes: list[tuple[str, Upsert | Remove]]  # Each with the cursor that follows it.
    cursor: str
    more: bool


def _load(statement: Prepared, **parameters: Any) -> Iterator[tuple[Item, bool, bool]]:
    """Each with its content, whether it is gone, and whether another follows."""
    for row in fetch(statement, **parameters):
        values = iter(row)
        has_next, is_gone, item = next(values), next(values), instance(Item, values)
        if item.publication_id:
            item.publication = content.publication_in(values)
        yield item, is_gone, has_next


def read_feed(person: PersonCaller, cursor: str | None, limit: int, max_bytes: int | None = None) -> Feed:
    position = feed_position(person, cursor) if cursor else 0
    rows = list(_load(_FEED, person=person.id, after=position, limit=limit, bytes=max_bytes or content.PAGE_BYTES))

    # Read after the rows: it only rises, so nothing that was pruned from under them is overlooked.
    [(sequence, horizon)] = fetch(_BOUNDS, person=person.id) or [(0, 0)]
    if cursor and max(position, cursors.parse_id(cursor.partition(".")[2]) or 0) < horizon:
        raise CursorExpired("Changes after this cursor have been pruned. Start again with no cursor.")
    if position > sequence:
        # The database was restored from before this cursor.
        raise CursorExpired("This cursor is ahead of your inbox. Start again with no cursor.")

    page, after = [row[:2] for row in rows], partial(feed_cursor, person, horizon=horizon)
    views = iter(present([item for item, is_gone in page if not is_gone]))
    changes: list[tuple[str, Upsert | Remove]] = [
        (after(item.changed), Remove(id=str(item.pk)) if is_gone else Upsert(item=next(views)))
        for item, is_gone in page
    ]
    return Feed(changes, changes[-1][0] if changes else after(position), more=bool(rows) and rows[-1][2])
