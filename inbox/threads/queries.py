"""A person's items, grouped by subject."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from django.db.models import QuerySet

from inbox.items.presentation import present
from inbox.items.queries import (
    ListedItem,
    feed_cursor,
    fetch_over,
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
from inbox.threads.titles import first_items, titles_from, titles_of
from messages_project.core.database.sql import snapshot
from messages_project.core.web import cursors
from messages_project.core.web.callers import PersonCaller
from publications.content import SizeOf, count_fitting, load_content, shown_actor, still_urgent, with_content
from publications.models import Mute, Publication
from publications.subjects.mutes import list_mutes
from publications.subjects.schemas import MutePage

# A guess, by which most pages of a filtered list need one round.
_ITEMS_PER_THREAD = 4

# Pairs of a thread's arrival and its urgent item. Relies on item_urgent. An item that is alone may have no subject,
# and so no mark. A resolution holds before its walk takes the mark away.
_URGENT = f"""
        SELECT thread.arrival, (
            SELECT newest.id FROM unnest(%s::text[]) wanted(status), LATERAL (
                SELECT id, arrival FROM listed
                WHERE subject = thread.subject AND status = wanted.status AND urgent AND read_at IS NULL
                  AND (SELECT {still_urgent("p", "true")} FROM publications_publication p WHERE id = publication_id)
                ORDER BY arrival DESC LIMIT 1
            ) newest ORDER BY newest.arrival DESC LIMIT 1
        ) FROM unnest(%s::text[], %s::bigint[]) thread(subject, arrival)
    UNION ALL
        SELECT arrival, id FROM unnest(%s::bigint[], %s::bigint[], %s::bigint[]) alone(id, arrival, publication_id)
        WHERE (SELECT {still_urgent("p")} FROM publications_publication p WHERE id = alone.publication_id)
"""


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


def _counted(query: ItemFilter, items: QuerySet[Item], subjects: Collection[str | None], before: int) -> list[Thread]:
    members = items.filter(grouped=True, status__in=statuses_listed(query.status), subject__in=subjects)
    ids = list(members.values_list("pk", flat=True))
    return count_now(ids, query.status or Thread.INBOX, before=before, limit=query.limit + 1)


def _found(query: ItemFilter, items: QuerySet[Item], before: int) -> list[Thread]:
    """Counts only the threads of the newest items that match, until they fill a page."""
    threads, met, position = list[Thread](), set[str | None](), before
    step = query.model_copy(update={"limit": query.limit * _ITEMS_PER_THREAD})
    while len(threads) <= query.limit:
        rows = newest_items(items.filter(arrival__lt=position).exclude(subject__in=met), step, grouped=[True])
        subjects = {row.subject for row in rows}
        threads += _counted(query, items, subjects, before)
        if len(rows) <= step.limit:
            break
        met, position = met | subjects, rows[-1].arrival
    return threads


def _grouped(person: PersonCaller, query: ItemFilter, items: QuerySet[Item], before: int) -> list[Thread]:
    """Stored totals know nothing of a filter, or of a retraction before its sweep. Those threads are counted now."""
    if query.type or query.q or query.words:
        return _found(query, items, before)
    unswept = subjects_with_hidden_items(person)
    threads = Thread.objects.filter(person=person.id, listing=query.status or Thread.INBOX, arrival__lt=before)
    if query.subject:
        threads = threads.filter(subject=query.subject)
    stored = list(threads.exclude(subject__in=unswept).order_by("-arrival")[: query.limit + 1])
    return stored + _counted(query, items, unswept, before)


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


def _urgent_items(
    items: QuerySet[Item], query: ItemFilter, grouped: Sequence[Thread], alone: Sequence[ListedItem]
) -> dict[int, int]:
    """By the arrival of its thread."""
    threads, unread = [each for each in grouped if each.unread], [each for each in alone if not each.read_at]
    if not (threads or unread):
        return {}
    of_threads = ([getattr(each, name) for each in threads] for name in ("subject", "arrival"))
    of_unread = ([getattr(each, name) for each in unread] for name in ("id", "arrival", "publication_id"))
    rows = fetch_over(items, query, _URGENT, statuses_listed(query.status), *of_threads, *of_unread)
    return {arrival: item for arrival, item in rows if item}


def _sizes(shown: list[list[int]], quoted: list[set[int]]) -> Iterator[int]:
    """For each thread: of the items that it shows, and of the other publications that give its title and actors."""
    rows = item_sizes(list(set(chain(*shown))))
    of_item = {pk: size for pk, _, size in rows}
    others = set(chain(*quoted)) - {pk for _, pk, _ in rows}
    of_other = dict(Publication.objects.filter(pk__in=others).values_list("pk", SizeOf("pk")))
    for ids, publications in zip(shown, quoted, strict=True):
        yield sum(of_item[pk] for pk in ids) + sum(of_other.get(pk, 0) for pk in publications)


@snapshot()
def list_threads(person: PersonCaller, query: ItemFilter, *, with_recent: bool = False) -> ThreadList:
    """Owns its transaction. Relies on thread_list and item_list."""
    changes_cursor = feed_cursor(person, last_change(person))
    before = list_position(person, query.cursor)
    items = matching(visible_items(person), query)
    alone = newest_items(items.filter(arrival__lt=before), query, grouped=[False])
    grouped = _grouped(person, query, items, before)
    newest = sorted([*map(_of_one, alone), *grouped], key=lambda each: -each.arrival)
    urgent = _urgent_items(items, query, grouped, alone)
    first = first_items(person.id, [thread.subject for thread in grouped])

    listed = newest[: query.limit]
    recent = [thread.recent if with_recent else thread.recent[:1] for thread in listed]
    shown = [[*ids, *filter(None, [urgent.get(each.arrival)])] for each, ids in zip(listed, recent, strict=True)]
    quoted = [{*each.actor_publications, *filter(None, [first.get(each.subject)])} for each in listed]
    fitting = count_fitting(_sizes(shown, quoted))
    page, following = cursors.cut_page(newest, fitting, list_scope(person), lambda thread: thread.arrival)

    wanted = list(set(chain(*shown[:fitting])))
    rows = with_content(Item.objects.all()).in_bulk(wanted)
    views = dict(zip(wanted, present([rows[pk] for pk in wanted]), strict=True))
    actors = {rows[pk].publication_id: view.actor for pk, view in views.items()}
    others = load_content(set(chain(*quoted[:fitting])) - actors.keys())
    titles = titles_from(
        first, {row.publication.pk: row.publication for row in rows.values() if row.publication} | others
    )
    # A correction holds before its walk reaches the stored totals, so an actor that they name may be gone.
    actors |= {pk: (actor := shown_actor(each)) and Actor(**actor) for pk, each in others.items()}
    mutes = Mute.objects.filter(person=person.id, subject__in=[thread.subject for thread in page if thread.subject])
    muted = set(mutes.values_list("subject", flat=True))
    named = [[actor for pk in thread.actor_publications if (actor := actors[pk])] for thread in page]
    threads = [
        ThreadView(
            subject=thread.subject or None,
            title=titles.get(thread.subject) or views[thread.recent[0]].title,
            latest=views[thread.recent[0]],
            urgent=thread.arrival in urgent,
            urgent_item=views[urgent[thread.arrival]] if thread.arrival in urgent else None,
            count=thread.count,
            unread=thread.unread,
            actors=known,
            actor_count=max(thread.actor_count, len(known)),
            muted=thread.subject in muted,
        )
        for thread, known in zip(page, named, strict=True)
    ]
    return ThreadList(threads, [[views[pk] for pk in ids] for ids in recent[:fitting]], following, changes_cursor)


def own_mutes(person: PersonCaller, query: cursors.Paging) -> MutePage:
    """Only the person gets the titles. A backend that may list their mutes may not read their messages."""
    found = list_mutes(person.id, query)
    titles = titles_of(person.id, [mute.subject for mute in found.items])
    for mute in found.items:
        mute.title = titles.get(mute.subject)
    return found
