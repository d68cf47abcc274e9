"""What a stream asks of the database. All of it blocks, so it runs on the hub's thread."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from django.contrib.sessions.models import Session
from pydantic import BaseModel
from pydantic_core import to_json

from audiences.languages.speaking import own_language, speaking
from inbox.items.queries import counts_of, read_feed
from inbox.sign_in import sessions
from messages_project.core import clock
from messages_project.core.database.sql import Prepared, fetch
from messages_project.core.problems import Unauthenticated
from messages_project.core.web.callers import PersonCaller
from messages_project.core.web.session_store import SessionStore, stored_key

CHANGES_PER_READ = 50
BYTES_PER_WRITE = 32 * 1024

# The versions of a person's tokens and sessions, their counter row, their name, and their language as chosen and in the
# directory. While it stands still, their stream has nothing to say.
Marker = tuple[Any, ...]
_MARKERS = Prepared("""
    SELECT id, token_version, session_version, sequence, unread, unseen, name, preferences ->> 'language', language
    FROM audiences_person LEFT JOIN inbox_counter ON person_id = id
    WHERE id = ANY(%(people)s::bigint[]) AND active
""")


@dataclass(frozen=True)
class StreamPosition:
    """Whose stream it is, and how far it has got."""

    person: PersonCaller
    session_key: str | None
    cursor: str
    client_knows_cursor: bool
    caught_up_at: Marker | None = None


def _markers(people: Collection[int]) -> dict[int, Marker]:
    """Leaves out whoever is no longer a member."""
    return {row[0]: row[1:] for row in fetch(_MARKERS, people=list(people))}


def need_attention(positions: Collection[StreamPosition]) -> list[bool]:
    """For each, whether its feed has moved or its right to it has ended. Two queries, however many there are."""
    markers = _markers({each.person.id for each in positions})
    keys = {stored_key(each.session_key): each.session_key for each in positions if each.session_key}
    lasting = Session.objects.filter(pk__in=keys, expire_date__gt=clock.now())
    ended = {keys[stored] for stored in keys.keys() - lasting.values_list("pk", flat=True)}
    return [markers.get(each.person.id, ()) != each.caught_up_at or each.session_key in ended for each in positions]


def _event(name: str, data: BaseModel, cursor: str | None) -> bytes:
    """JSON escapes line breaks, so a publisher's text cannot end the event."""
    id_line = f"id: {cursor}\n" if cursor else ""
    return f"event: {name}\n{id_line}data: ".encode() + to_json(data, by_alias=True) + b"\n\n"


def next_events(position: StreamPosition) -> tuple[bytes, StreamPosition]:
    """One write's worth, and the position after it. Raises a problem if the stream must end."""
    person, key = position.person, position.session_key
    # Read before the feed, so that a change in between is looked for again rather than missed.
    marker = _markers([person.id]).get(person.id)
    if (
        marker is None
        or person.token_version not in (None, marker[0])
        or (key and not sessions.person_of(SessionStore(key)))
    ):
        raise Unauthenticated("The membership, the token or the session has ended.")
    if marker == position.caught_up_at:
        return b"", position

    with speaking(own_language(*marker[-2:]), person.tenant_language, name=marker[-3]):
        feed = read_feed(person, position.cursor, CHANGES_PER_READ, BYTES_PER_WRITE)
    events = b""
    for cursor, change in feed.changes:
        # The rest is not kept for later: it could be retracted while a slow reader takes this much.
        if len(events) >= BYTES_PER_WRITE:
            break
        events += _event("change", change, cursor)
        position = replace(position, cursor=cursor, client_knows_cursor=True, caught_up_at=None)
    if feed.more or (feed.changes and position.cursor != feed.cursor):
        return events, position

    # A client that loses the connection before its first change still needs a place to resume from.
    events += _event("counts", counts_of(person), None if position.client_knows_cursor else position.cursor)
    return events, replace(position, client_knows_cursor=True, caught_up_at=marker)
