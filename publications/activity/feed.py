"""Reads the activity, as CloudEvents of the contract `activity-1.json`."""

from collections.abc import Collection
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator
from pydantic_core import from_json

from messages_project.core.database.sql import fetch, snapshot
from messages_project.core.problems import CursorExpired, Invalid
from messages_project.core.web import cursors
from publications.models import FeedHead, Record

TYPE_PREFIX = "messages."
TYPES = [TYPE_PREFIX + name for name in Record.Type.values]
LARGEST_PAGE = 1000
# A page ends with the record that brings it to this many entries.
MOST_ENTRIES = 10_000
# A page looks at no more records than this, however few of them pass its filters.
MOST_EXAMINED = 100_000
_SCOPE = "activity"

_COLUMNS = "uuid::text, type, at, tenant_id, person_id, channel, publications, details::text"
_RECORDS = f"""
    SELECT position, {_COLUMNS}, entries >= %(entries)s
    FROM (
        SELECT *, sum(cardinality(publications)) OVER (ORDER BY position) AS entries FROM (
            SELECT * FROM publications_record
            WHERE position > %(after)s AND position <= %(until)s
              AND (%(tenants)s::bigint[] IS NULL OR tenant_id = ANY(%(tenants)s::bigint[]))
              AND (%(types)s::text[] IS NULL OR type = ANY(%(types)s::text[]))
            ORDER BY position LIMIT %(limit)s
        ) chosen
    ) counted
    WHERE entries - cardinality(publications) < %(entries)s ORDER BY position
"""
# Relies on record_by_person.
_THEIRS = f"""
    SELECT position, {_COLUMNS}, NULL FROM publications_record WHERE person_id = %(person)s
    UNION ALL SELECT NULL, {_COLUMNS}, id FROM publications_pendingrecord WHERE person_id = %(person)s
    ORDER BY 1, 10
"""
_TENANTS = "SELECT id, key FROM audiences_tenant WHERE id = ANY(%(ids)s::bigint[])"
_PEOPLE = """
    SELECT wanted, (SELECT external_id FROM audiences_person WHERE id = wanted) FROM unnest(%(ids)s::bigint[]) wanted
"""
# A broadcast's child goes by its parent's source and id.
_ENTRIES = """
    SELECT wanted, source, event_id, type FROM unnest(%(ids)s::bigint[]) wanted, LATERAL (
        SELECT source, event_id, type FROM publications_publication
        WHERE id = (SELECT coalesce(parent_id, id) FROM publications_publication WHERE id = wanted) OFFSET 0
    ) origin
"""


def _known_type(name: str) -> str:
    if name not in TYPES:
        raise ValueError(f"This is not a type of record. Use one of: {', '.join(TYPES)}.")
    return name


RecordType = Annotated[str, AfterValidator(_known_type)]


class Page(NamedTuple):
    items: list[dict[str, Any]]
    positions: list[int]  # Of its items.
    position: int  # Of the last record that it has looked at.
    more: bool
    head: FeedHead  # As of the same moment.


def feed_head() -> FeedHead:
    return FeedHead.objects.first() or FeedHead()


@snapshot()
def read_records(
    after: int,
    *,
    tenants: Collection[int] | None = None,
    types: Collection[str] | None = None,
    limit: int = LARGEST_PAGE,
) -> Page:
    """Owns its transaction. It begins no earlier than `head.pruned_to`. A page may be empty and have more."""
    head = feed_head()
    after = max(after, head.pruned_to)
    until = min(after + MOST_EXAMINED, head.last)
    rows = fetch(
        _RECORDS,
        after=after,
        until=until,
        tenants=None if tenants is None else list(tenants),
        types=None if types is None else [name.removeprefix(TYPE_PREFIX) for name in types],
        limit=limit,
        entries=MOST_ENTRIES,
    )
    position = rows[-1][0] if rows and (len(rows) == limit or rows[-1][-1]) else until
    return Page(_cloud_events(rows) if rows else [], [row[0] for row in rows], position, position < head.last, head)


def records_of(person_id: int) -> list[dict[str, Any]]:
    """Joins the caller's snapshot. With those that have no position yet."""
    return _cloud_events(fetch(_THEIRS, person=person_id))


def _cloud_events(rows: list[tuple[Any, ...]]) -> list[dict[str, Any]]:
    tenants = dict(fetch(_TENANTS, ids=list({row[4] for row in rows})))
    people = dict(fetch(_PEOPLE, ids=list({row[5] for row in rows} - {None})))
    entries = {
        pk: {"source": source, "publication_id": event_id, "type": type}
        for pk, source, event_id, type in fetch(_ENTRIES, ids=list({pk for row in rows for pk in row[7]}))
    }
    events = []
    for _, uuid, type, at, tenant, person, channel, publications, details, _ in rows:
        data = {"tenant": tenants[tenant]}
        if person:
            data["person"], data["channel"] = people[person], channel
        data["entries"] = [entries[pk] for pk in publications]
        if details:
            data |= from_json(details)
        events.append(
            {
                "specversion": "1.0",
                "source": "urn:messages:activity",
                "id": uuid,
                "type": TYPE_PREFIX + type,
                "time": at,
                "data": data,
            }
        )
    return events


class Cursor(NamedTuple):
    position: int
    epoch: int

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        position, _, epoch = text.partition(".")
        if (number := cursors.parse_id(epoch)) is None:
            raise Invalid.at("cursor", detail="This is not a cursor of the activity. Pass it exactly as it was given.")
        return cls(cursors.decode(_SCOPE, position), number)

    def __str__(self) -> str:
        return f"{cursors.encode(_SCOPE, self.position)}.{self.epoch}"

    def check(self, head: FeedHead) -> None:
        if self.position < head.pruned_to:
            raise CursorExpired("Records after this cursor have been pruned. Start again with no cursor.")
        if self.position > (head.last if self.epoch == head.epoch else head.epoch_ends.get(str(self.epoch), -1)):
            raise CursorExpired("The database has gone back in time since this cursor. Start again with no cursor.")
