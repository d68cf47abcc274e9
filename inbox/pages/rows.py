"""The rows of the inbox page: one for each thread, or one for each item where the page is of one subject."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

from django.db.models import Q, QuerySet

from inbox.items.queries import list_items, visible_among
from inbox.items.schemas import ItemPage, ItemView
from inbox.models import Item
from inbox.pages.listing import Listing
from inbox.threads.bylines import byline
from inbox.threads.queries import list_threads
from inbox.threads.schemas import ThreadView
from inbox.threads.titles import titles_of
from messages_project.core.web.callers import PersonCaller
from messages_project.core.web.cursors import parse_id
from publications.models import Mute

# Before the id of its latest item, this names a thread as the page showed it.
_THREAD = "thread-"
# A longer title is cut to one line, so its row must open.
_SHORT_TITLE = 60


@dataclass(frozen=True)
class ItemRow:
    # A subject's row keeps it as items join and leave, and so keeps its focus, its tick and what is open in it.
    html_id: str
    item: ItemView  # Of a thread, the one that leads it.
    latest: ItemView
    title: str
    is_muted: bool
    thread: dict[str, Any] | None = None
    subtitle: str = ""

    @property
    def name(self) -> str:
        """What its buttons act on."""
        return f"{_THREAD}{self.latest.id}" if self.thread else self.item.id

    @property
    def time(self) -> datetime:
        """When it came to the top of the list."""
        return self.latest.returned_at or self.latest.created_at

    @property
    def is_unread(self) -> bool:
        return bool(self.thread["unread"]) if self.thread else not self.item.read_at

    @property
    def opens(self) -> bool:
        item = self.item
        has_more = self.thread or item.body or item.attachments or item.entries or item.spilled
        return bool(has_more) or len(self.title) > _SHORT_TITLE


def _row(thread: ThreadView, recent: list[ItemView]) -> ItemRow:
    html_id = f"thread-{quote(thread.subject, safe='')}" if thread.subject else f"item-{thread.latest.id}"
    if thread.count == 1:
        return ItemRow(html_id, thread.latest, thread.latest, thread.latest.title, thread.muted)
    lead = thread.urgent_item or thread.latest
    title, subtitle = (lead.title, thread.title) if thread.urgent_item else (thread.title, lead.title)
    values = {
        "title": "" if thread.title == title else thread.title,  # Where the row's own is an urgent item's.
        "count": thread.count,
        "unread": thread.unread,
        "actors": thread.actors,
        "byline": byline([actor.name for actor in thread.actors], thread.actor_count),
        "messages": [lead, *(item for item in recent if item.id != lead.id)],
        "url": Listing(subject=thread.subject or "").url(),
    }
    return ItemRow(html_id, lead, thread.latest, title, thread.muted, values, "" if subtitle == title else subtitle)


def rows_of(person: PersonCaller, listing: Listing) -> tuple[list[ItemRow], ItemPage]:
    """With all the items that they show. Raises `Invalid` and `CursorExpired`."""
    if listing.subject:
        found = list_items(person, listing.filter(), statuses=listing.statuses())
        is_muted = Mute.objects.filter(person=person.id, subject=listing.subject).exists()
        return [ItemRow(f"item-{item.id}", item, item, item.title, is_muted) for item in found.items], found
    threads = list_threads(person, listing.filter(), with_recent=True)
    items = [item for recent in threads.recent for item in recent]
    rows = [_row(thread, recent) for thread, recent in zip(threads.views, threads.recent, strict=True)]
    return rows, ItemPage(items=items, next=threads.next, changes_cursor=threads.changes_cursor)


def thread_title(person: PersonCaller, subject: str, found: ItemPage) -> str:
    """For the page of one subject. It is empty if nothing is left of the thread."""
    return titles_of(person.id, [subject]).get(subject) or next((item.title for item in found.items), "")


def items_named(person: PersonCaller, listed: QuerySet[Item], names: list[str]) -> QuerySet[Item]:
    """Each name is an item's id, or a thread's, which stands for its `listed` items up to the one in its name."""
    chosen = visible_among(person, [parse_id(name) or 0 for name in names])
    latest = [parse_id(name.removeprefix(_THREAD)) or 0 for name in names if name.startswith(_THREAD)]
    threads = Item.objects.filter(person=person.id, pk__in=latest, subject__isnull=False)
    in_threads = Q()
    for subject, arrival in threads.values_list("subject", "arrival"):
        in_threads |= Q(subject=subject, arrival__lte=arrival)
    if not in_threads:
        return chosen
    both = chosen.values("pk").union(listed.filter(in_threads).values("pk"))
    return Item.objects.filter(pk__in=both)


def subject_of(person: PersonCaller, item_id: str) -> str | None:
    return Item.objects.filter(person=person.id, pk=parse_id(item_id) or 0).values_list("subject", flat=True).first()
