"""Every read of a person's inbox. Each checks the boundary in the statement that reads the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db.models import BigIntegerField, BooleanField, Exists, Func, IntegerField, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

from inbox.items.presentation import present, standing_entries
from inbox.items.schemas import Counts, ItemFilter, ItemPage, ItemView, Narrowing, Remove, Status, Upsert
from inbox.models import Item
from messages_project.core.database.sql import Prepared, columns, fetch, instance
from messages_project.core.problems import CursorExpired, NotFound
from messages_project.core.search import has_phrase, has_words
from messages_project.core.web import cursors
from messages_project.core.web.callers import PersonCaller
from publications import content
from publications.content import SIZE_OF, count_fitting, latest_search_text, with_content
from publications.models import Amended, Publication

# Whether the summary that `entry` belongs to has anything left to show.
HAS_STANDING_ENTRY = """EXISTS (
    SELECT FROM inbox_summaryentry other
    WHERE other.item_id = entry.item_id
      AND (SELECT withdrawn_at IS NULL FROM publications_delivery WHERE publication_id = other.publication_id)
)"""

# While a tenant has more deliveries than this to sweep, the counts look at the person's own unread items instead.
FEW_UNSWEPT = 50

# Whether one item is withdrawn. Its scalar subqueries stay look-ups by key, whatever the planner believes.
_IS_HIDDEN = f"""CASE WHEN {{publication}} IS NULL
    THEN coalesce((SELECT NOT {HAS_STANDING_ENTRY} FROM inbox_summaryentry entry WHERE item_id = {{id}} LIMIT 1), false)
    ELSE coalesce(
        (SELECT withdrawn_at IS NOT NULL FROM publications_delivery WHERE publication_id = {{publication}}), false
    )
END"""

_SIZE = SIZE_OF.format(
    ids="""CASE WHEN {publication} IS NULL
        THEN ARRAY(SELECT publication_id FROM inbox_summaryentry WHERE item_id = {id} AND shown)
        ELSE ARRAY[{publication}] END"""
)
_OF_ITEM = {"id": "item.id", "publication": "item.publication_id"}

# The ids of a person's items that are withdrawn, and that the sweep may not have reached. It may hold other items that
# are withdrawn, and lack those that `{among}` leaves out. Relies on delivery_unswept.
_HIDDEN = f"""(
    WITH unswept AS MATERIALIZED (
        SELECT publication_id FROM publications_delivery WHERE tenant_id = {{tenant}} AND step = 'sweep'
        ORDER BY withdrawn_at LIMIT {FEW_UNSWEPT} + 1
    )
    SELECT CASE WHEN (SELECT count(*) FROM unswept) > {FEW_UNSWEPT}
        THEN ARRAY(
            SELECT id FROM inbox_item item
            WHERE person_id = {{person}} AND {{among}} AND {_IS_HIDDEN.format(**_OF_ITEM)}
        )
        ELSE ARRAY(SELECT hidden.id FROM unswept, LATERAL (
                SELECT id FROM inbox_item WHERE publication_id = unswept.publication_id AND person_id = {{person}}
            UNION ALL
                SELECT item_id FROM inbox_summaryentry entry
                WHERE publication_id = unswept.publication_id AND person_id = {{person}} AND NOT {HAS_STANDING_ENTRY}
            OFFSET 0
        ) hidden)
    END
)::bigint[]"""

_COUNTS = Prepared(f"""
    SELECT unread - hidden_unread, unseen - hidden_unseen FROM inbox_counter, (
        SELECT count(*) AS hidden_unread, count(*) - count(seen_at) AS hidden_unseen FROM inbox_item
        WHERE status = 'unread'
          AND id = ANY({_HIDDEN.format(tenant="%(tenant)s", person="%(person)s", among="status = 'unread'")})
    ) hidden
    WHERE person_id = %(person)s
""")

# What `newest_items` finds when nothing narrows the list, since building that takes far longer than running it.
_NEWEST = Prepared(f"""
    SELECT id, arrival, {_SIZE.format(**_OF_ITEM)} FROM (
        SELECT walk.* FROM unnest(%(statuses)s::text[]) listed (status), (VALUES (false), (true)) kind (grouped),
        LATERAL (
            SELECT id, arrival, publication_id FROM inbox_item item
            WHERE person_id = %(person)s AND status = listed.status AND grouped = kind.grouped
              AND arrival < %(before)s AND NOT {_IS_HIDDEN.format(**_OF_ITEM)}
            ORDER BY arrival DESC LIMIT %(limit)s + 1
        ) walk ORDER BY arrival DESC LIMIT %(limit)s + 1
    ) item ORDER BY arrival DESC
""")

# Every open stream reads this at each change. Relies on item_feed.
_FEED = Prepared(f"""
    SELECT has_next, status = 'removed' OR {_IS_HIDDEN.format(**_OF_ITEM)}, {columns(Item, "item")},
           {columns(Publication, "own", Publication.BULKY)}, {columns(Publication, "parent", Publication.BULKY)},
           {columns(Amended, "amended")}
    FROM (
        SELECT *, sum(size) OVER feed - size AS bytes_before, lead(id) OVER feed IS NOT NULL AS has_next FROM (
            SELECT *, {_SIZE.format(**_OF_ITEM)} AS size FROM inbox_item item
            WHERE person_id = %(person)s AND changed > %(after)s ORDER BY changed LIMIT %(limit)s + 1
        ) candidate WINDOW feed AS (ORDER BY changed)
    ) item
    LEFT JOIN LATERAL (SELECT * FROM publications_publication WHERE id = item.publication_id OFFSET 0) own ON true
    LEFT JOIN LATERAL (SELECT * FROM publications_publication WHERE id = own.parent_id OFFSET 0) parent ON true
    LEFT JOIN LATERAL (
        SELECT * FROM publications_amended WHERE publication_id = coalesce(own.parent_id, own.id) OFFSET 0
    ) amended ON true
    WHERE bytes_before < %(bytes)s ORDER BY changed LIMIT %(limit)s
""")
_BOUNDS = Prepared("SELECT sequence, horizon FROM inbox_counter WHERE person_id = %(person)s")


class _OfItem(Func):
    """One of the fragments above, for the item of a queryset under whatever alias it has."""

    def __init__(self, sql: str, output_field: Any) -> None:
        super().__init__("pk", "publication", output_field=output_field)
        self._sql = sql

    def as_sql(self, compiler: Any, *args: Any, **options: Any) -> Any:
        item, publication = (compiler.compile(column)[0] for column in self.get_source_expressions())
        return f"({self._sql.format(id=item, publication=publication)})", ()


def visible_items(person: PersonCaller) -> QuerySet[Item]:
    shown = Item.objects.filter(_OfItem(f"NOT {_IS_HIDDEN}", BooleanField()), person=person.id)
    return shown.exclude(status=Item.Status.REMOVED)


def hidden_in_threads(person: PersonCaller) -> QuerySet[Item]:
    """The grouped items that are withdrawn, and that their threads may still count."""
    ids = _HIDDEN.format(tenant=person.tenant_id, person=person.id, among="subject IS NOT NULL AND grouped")
    return Item.objects.filter(RawSQL(f"inbox_item.id = ANY({ids})", [], BooleanField()), grouped=True)


def item_size() -> Func:
    """The bytes of content that showing an item would load."""
    return _OfItem(_SIZE, IntegerField())


def statuses_listed(status: Status | None) -> list[str]:
    return [status] if status else [Item.Status.UNREAD, Item.Status.READ]


def access_inbox_item(person: PersonCaller, item_id: str) -> ItemView:
    """Another person's item is the same as one that does not exist."""
    if found := list(with_content(visible_items(person).filter(pk=cursors.parse_id(item_id) or 0))):
        return present(found)[0]
    raise NotFound("Your inbox has no such item.")


def counts_of(person: PersonCaller) -> Counts:
    [(unread, unseen)] = fetch(_COUNTS, tenant=person.tenant_id, person=person.id) or [(0, 0)]
    return Counts(unread=unread, unseen=unseen)


def matching(items: QuerySet[Item], narrowing: Narrowing) -> QuerySet[Item]:
    if narrowing.type:
        items = items.filter(publication__type=narrowing.type)
    if narrowing.subject:
        items = items.filter(subject=narrowing.subject)
    has_text = has_words("text", narrowing.words or "")
    if narrowing.q:
        has_text &= has_phrase("text", narrowing.q)
    if has_text:
        text = latest_search_text("publication")
        entries = standing_entries().alias(text=text).filter(has_text, item=OuterRef("pk"))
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


def newest_items(
    items: QuerySet[Item], query: ItemFilter, *, grouped: Sequence[bool] = (False, True)
) -> QuerySet[Item]:
    """One more than a page. It takes short walks of item_list, however many items lie elsewhere."""
    first, *others = (
        items.filter(status=status, grouped=each).order_by("-arrival").values("pk")[: query.limit + 1]
        for status in statuses_listed(query.status)
        for each in grouped
    )
    newest = Item.objects.filter(pk__in=first.union(*others, all=True)).order_by("-arrival")
    return newest[: query.limit + 1]


def list_items(person: PersonCaller, query: ItemFilter) -> ItemPage:
    # Read before the rows, so that following it repeats a change rather than misses one.
    changes_cursor = feed_cursor(person, last_change(person))
    before = list_position(person, query.cursor)
    if any(getattr(query, name) for name in Narrowing.model_fields):
        items = matching(visible_items(person), query).filter(arrival__lt=before)
        rows = list(newest_items(items, query).values_list("pk", "arrival", item_size()))
    else:
        statuses = statuses_listed(query.status)
        rows = fetch(_NEWEST, person=person.id, statuses=statuses, before=before, limit=query.limit)
    fitting = count_fitting(size for _, _, size in rows)
    chosen, following = cursors.cut_page(rows, min(query.limit, fitting), list_scope(person), lambda row: row[1])
    page = list(with_content(visible_items(person).filter(pk__in=[row[0] for row in chosen])).order_by("-arrival"))
    return ItemPage(items=present(page), next=following, changes_cursor=changes_cursor)


@dataclass(frozen=True)
class Feed:
    changes: list[tuple[str, Upsert | Remove]]  # Each with the cursor that follows it.
    cursor: str
    more: bool


def _changed_items(person: PersonCaller, after: int, limit: int, max_bytes: int) -> Iterator[tuple[Item, bool, bool]]:
    """Each with its content, whether it is gone, and whether another follows."""
    for row in fetch(_FEED, person=person.id, after=after, limit=limit, bytes=max_bytes):
        values = iter(row)
        has_next, is_gone, item = next(values), next(values), instance(Item, values)
        if item.publication_id:
            item.publication = own = instance(Publication, values, Publication.BULKY)
            if own.parent_id:
                own.parent = instance(Publication, values, Publication.BULKY)
            amended = instance(Amended, iter(row[-len(Amended._meta.concrete_fields) :]))
            own.origin._state.fields_cache["amended"] = amended if amended.pk else None
        yield item, is_gone, has_next


def read_feed(person: PersonCaller, cursor: str | None, limit: int, max_bytes: int | None = None) -> Feed:
    position = feed_position(person, cursor) if cursor else 0
    rows = list(_changed_items(person, position, limit, max_bytes or content.PAGE_BYTES))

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
