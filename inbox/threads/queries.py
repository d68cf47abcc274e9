"""A person's items, grouped by subject."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from django.db.models import QuerySet

from inbox.items.presentation import present
from inbox.items.queries import (
    ListedItem,
    feed_cursor,
    item_sizes,
    last_change,
    list_position,
    list_scope,
    matching,
    newest_items,
    statuses_listed,
    subjects_with_hidden_items,
    visible_items,
)
from inbox.items.schemas import Actor, ItemFilter, ItemView, Narrowing
from inbox.items.thread_totals import count_now
from inbox.models import Item, Thread
from inbox.threads.schemas import OneThread, ThreadView
from messages_project.core.database.sql import snapshot
from messages_project.core.web import cursors
from messages_project.core.web.callers import PersonCaller
from publications.content import SizeOf, count_fitting, load_content, shown_actor, with_content
from publications.models import Mute, Publication


@dataclass(frozen=True)
class ThreadList:
    views: list[ThreadView]
    # For each of them, its last few items, newest first.
    recent: list[list[ItemView]]
    next: str | None
    changes_cursor: str


def items_in(person: PersonCaller, thread: OneThread) -> QuerySet[Item]:
    items = visible_items(person).filter(subject=thread.subject, status__in=statuses_listed(thread.status))
    items = matching(items, Narrowing(type=thread.type))
    return items if thread.latest is None else items.filter(arrival__lte=thread.latest)


def _grouped(person: PersonCaller, query: ItemFilter, items: QuerySet[Item], before: int) -> list[Thread]:
    """Stored totals know nothing of a search, or of a retraction before its sweep. Those threads are counted now."""
    listing, stored = query.status or Thread.INBOX, []
    uncounted = items.filter(grouped=True, status__in=statuses_listed(query.status))
    if not (query.type or query.q or query.words):
        unswept = subjects_with_hidden_items(person)
        uncounted = uncounted.filter(subject__in=unswept)
        threads = Thread.objects.filter(person=person.id, listing=listing, arrival__lt=before)
        if query.subject:
            threads = threads.filter(subject=query.subject)
        stored = list(threads.exclude(subject__in=unswept).order_by("-arrival")[: query.limit + 1])
    ids = list(uncounted.values_list("pk", flat=True))
    return stored + count_now(ids, listing, before=before, limit=query.limit + 1)


def _of_one(item: ListedItem) -> Thread:
    """Whether it has an actor is known only once its content is loaded."""
    return Thread(
        subject=item.subject or "",
        arrival=item.arrival,
        count=1,
        unread=int(item.read_at is None),
        recent=[item.id],
        actor_publications=[item.publication_id] if item.publication_id else [],
        actor_count=0,
    )


def _sizes(threads: list[Thread], shown: list[list[int]]) -> Iterator[int]:
    """Of the items that each thread shows, and of the other publications that name its actors."""
    rows = item_sizes(list(chain(*shown)))
    of_item = {pk: size for pk, _, size in rows}
    others = {pk for thread in threads for pk in thread.actor_publications} - {pk for _, pk, _ in rows}
    of_other = dict(Publication.objects.filter(pk__in=others).values_list("pk", SizeOf("pk")))
    for thread, ids in zip(threads, shown, strict=True):
        yield sum(of_item[pk] for pk in ids) + sum(of_other.get(pk, 0) for pk in thread.actor_publications)


@snapshot()
def list_threads(person: PersonCaller, query: ItemFilter, *, with_recent: bool = False) -> ThreadList:
    """Owns its transaction. Relies on thread_list and item_list."""
    changes_cursor = feed_cursor(person, last_change(person))
    before = list_position(person, query.cursor)
    items = matching(visible_items(person), query)
    alone = newest_items(items.filter(arrival__lt=before), query, grouped=[False])
    newest = sorted([*map(_of_one, alone), *_grouped(person, query, items, before)], key=lambda each: -each.arrival)
    shown = [thread.recent if with_recent else thread.recent[:1] for thread in newest[: query.limit]]
    shown = shown[: count_fitting(_sizes(newest[: query.limit], shown))]
    page, following = cursors.cut_page(newest, len(shown), list_scope(person), lambda thread: thread.arrival)

    wanted = list(chain(*shown))
    rows = with_content(Item.objects.all()).in_bulk(wanted)
    views = dict(zip(wanted, present([rows[pk] for pk in wanted]), strict=True))
    actors = {rows[pk].publication_id: view.actor for pk, view in views.items()}
    others = load_content({pk for thread in page for pk in thread.actor_publications} - actors.keys())
    # A correction holds before its walk reaches the stored totals, so an actor that they name may be gone.
    actors |= {pk: (actor := shown_actor(each)) and Actor(**actor) for pk, each in others.items()}
    mutes = Mute.objects.filter(person=person.id, subject__in=[thread.subject for thread in page if thread.subject])
    muted = set(mutes.values_list("subject", flat=True))
    named = [[actor for pk in thread.actor_publications if (actor := actors[pk])] for thread in page]
    threads = [
        ThreadView(
            subject=thread.subject or None,
            latest=views[thread.recent[0]],
            count=thread.count,
            unread=thread.unread,
            actors=known,
            actor_count=max(thread.actor_count, len(known)),
            muted=thread.subject in muted,
        )
        for thread, known in zip(page, named, strict=True)
    ]
    return ThreadList(threads, [[views[pk] for pk in ids] for ids in shown], following, changes_cursor)
