"""The rows of the inbox page: one for each thread, or one for each item where the page is of one subject."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from django.db.models import Q, QuerySet

from inbox.items.queries import list_items, visible_items
from inbox.items.schemas import ItemPage, ItemView
from inbox.models import Item
from inbox.pages.listing import Listing
from inbox.threads.bylines import byline
from inbox.threads.queries import list_threads
from inbox.threads.schemas import ThreadView
from messages_project.core.web.callers import PersonCaller
from messages_project.core.web.cursors import parse_id
from publications.models import Mute

# Before the id of its latest item, this names a thread as the page showed it.
_THREAD = "thread-"


@dataclass(frozen=True)
class ItemRow:
    # A subject's row keeps it as items join and leave, and so keeps its focus, its tick and what is open in it.
    html_id: str
    item: ItemView  # Of a thread, the latest.
    is_muted: bool
    thread: dict[str, Any] | None = None


def _row(thread: ThreadView, recent: list[ItemView], listing: Listing) -> ItemRow:
    html_id = f"thread-{quote(thread.subject, safe='')}" if thread.subject else f"item-{thread.latest.id}"
    if thread.count == 1:
        return ItemRow(html_id, thread.latest, thread.muted)
    values = {
        "name": f"{_THREAD}{thread.latest.id}",
        "count": thread.count,
        "unread": thread.unread,
        "actors": thread.actors,
        "byline": byline([actor.name for actor in thread.actors], thread.actor_count),
        "earlier": recent[1:],
        "url": listing.url(cursor="", up_to="", subject=thread.subject),
    }
    return ItemRow(html_id, thread.latest, thread.muted, values)


def rows_of(person: PersonCaller, listing: Listing) -> tuple[list[ItemRow], ItemPage]:
    """With all the items that they show. Raises `Invalid` and `CursorExpired`."""
    if listing.subject:
        found = list_items(person, listing.filter())
        is_muted = Mute.objects.filter(person=person.id, subject=listing.subject).exists()
        return [ItemRow(f"item-{item.id}", item, is_muted) for item in found.items], found
    threads = list_threads(person, listing.filter(), with_recent=True)
    items = [item for recent in threads.recent for item in recent]
    rows = [_row(thread, recent, listing) for thread, recent in zip(threads.views, threads.recent, strict=True)]
    return rows, ItemPage(items=items, next=threads.next, changes_cursor=threads.changes_cursor)


def items_named(person: PersonCaller, listed: QuerySet[Item], names: list[str]) -> QuerySet[Item]:
    """Each name is an item's id, or a thread's, which stands for its `listed` items up to the one in its name."""
    chosen = Q(pk__in=[parse_id(name) or 0 for name in names])
    latest = [parse_id(name.removeprefix(_THREAD)) or 0 for name in names if name.startswith(_THREAD)]
    threads = Item.objects.filter(person=person.id, pk__in=latest, subject__isnull=False)
    in_threads = Q()
    for subject, arrival in threads.values_list("subject", "arrival"):
        in_threads |= Q(subject=subject, arrival__lte=arrival)
    items = visible_items(person)
    if not in_threads:
        return items.filter(chosen)
    both = items.filter(chosen).values("pk").union(listed.filter(in_threads).values("pk"))
    return Item.objects.filter(pk__in=both)


def subject_of(person: PersonCaller, item_id: str) -> str | None:
    return Item.objects.filter(person=person.id, pk=parse_id(item_id) or 0).values_list("subject", flat=True).first()
