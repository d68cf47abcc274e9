"""What goes into the relay's next request, and what must not leave at all.

The server acts on an event as soon as it has it. So whatever amends an event goes in the same request, however far
back in line it is.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from uuid import NAMESPACE_URL, uuid5

from django.db.models import QuerySet

from messages_client.contract import MOST_EVENTS_IN_A_BATCH
from messages_django.models import OutboxEntry, in_line, outbox

Kind, State = OutboxEntry.Kind, OutboxEntry.State


def plan(line: Sequence[OutboxEntry]) -> tuple[list[OutboxEntry], list[OutboxEntry]]:
    """Takes the publications that are first in line. Returns those to send, in order, and those to cancel."""
    subjects = {entry.subject for entry in line if entry.subject}
    resolutions = outbox().filter(subject__in=subjects, resolves__isnull=False, pk__gt=line[0].pk)
    resolved = set(resolutions.values_list("source", "tenant", "subject").distinct())
    groups = list(_groups(line, resolved))
    ids = [entry.event_id for entry in chain(*groups)]
    followers = outbox().filter(original_id__in=ids).exclude(state=State.SENT)
    retracted = set(followers.filter(kind=Kind.RETRACT).values_list("source", "original_id"))
    corrections = defaultdict(list)
    for each in in_line().filter(kind=Kind.PUBLISH, original_id__in=ids).order_by("pk")[:MOST_EVENTS_IN_A_BATCH]:
        corrections[each.source, each.original_id].append(each)
    gone_ahead = list(resolutions.filter(state=State.SENT).order_by("pk")) if resolved else []

    batch: dict[int | str, OutboxEntry] = {}
    needless = []
    for group in groups:
        added = []
        for entry in group:
            repeat = _resolution_to_repeat(entry, gone_ahead)
            if (entry.source, entry.event_id) in retracted or (repeat and not _may_repeat(repeat)):
                needless.append(entry)
                continue
            added += [entry, *([_copy(repeat, entry)] if repeat else []), *corrections[entry.source, entry.event_id]]
        larger = batch | {entry.pk or entry.event_id: entry for entry in added}
        if batch and len(larger) > MOST_EVENTS_IN_A_BATCH:
            break
        batch = larger
    return list(batch.values()), needless


def _topic(entry: OutboxEntry) -> tuple[str, str, str]:
    return entry.source, entry.tenant, entry.subject


def _later_on_its_subject(entry: OutboxEntry) -> QuerySet[OutboxEntry]:
    return outbox().filter(source=entry.source, tenant=entry.tenant, subject=entry.subject, pk__gt=entry.pk)


def _groups(line: Sequence[OutboxEntry], resolved: set[tuple[str, str, str]]) -> Iterator[list[OutboxEntry]]:
    """A resolution covers what came before it, so all that waits before it on its subject moves forward with it."""
    seen = set()
    for entry in line:
        later = []
        if _topic(entry) in resolved and _topic(entry) not in seen:
            seen.add(_topic(entry))
            waiting = _later_on_its_subject(entry).filter(state=State.WAITING, original_id="")
            later = list(waiting.order_by("pk")[: MOST_EVENTS_IN_A_BATCH - 1])
        while later and not later[-1].resolves:
            later.pop()
        yield [entry, *later]


def _resolution_to_repeat(entry: OutboxEntry, sent: Sequence[OutboxEntry]) -> OutboxEntry | None:
    """One that has left without this entry, which was not yet committed, or was refused at the time."""
    if entry.original_id or entry.resolves:
        return None
    covering = (each for each in sent if _topic(each) == _topic(entry) and entry.type in (each.resolves or ()))
    found = next((each for each in covering if each.pk > entry.pk), None)
    # Another relay may have sent both since the line was read.
    return found if found and in_line().filter(pk=entry.pk).exists() else None


def _may_repeat(resolution: OutboxEntry) -> bool:
    """Not if it would cover the next round too, or if its text is gone or was changed."""
    next_round = _later_on_its_subject(resolution).filter(state=State.SENT, type__in=resolution.resolves)
    amendments = outbox().filter(source=resolution.source, original_id=resolution.event_id)
    return bool(resolution.event) and not next_round.exists() and not amendments.exists()


def _copy(resolution: OutboxEntry, original: OutboxEntry) -> OutboxEntry:
    """It is never stored. Its id is the same on each attempt, so that a repeat is a replay."""
    id = str(uuid5(NAMESPACE_URL, f"{resolution.event_id}\n{original.event_id}"))
    event = json.dumps(json.loads(resolution.event) | {"id": id})
    return OutboxEntry(kind=Kind.PUBLISH, source=resolution.source, event_id=id, event=event)
