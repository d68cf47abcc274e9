"""Sends the outbox to the server, oldest first.

The relay keeps no position: it always takes the oldest entries that are unsent, so one that commits late is found
next time. Every call can be repeated, so a relay that dies, or two that overlap, cost only replays.
"""

import json
import logging
from collections.abc import Iterable, Sequence
from datetime import timedelta
from functools import partial
from itertools import accumulate, takewhile

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from messages_client import Client, Forbidden, Invalid, MessagesError, NotFound, Problem, Receipt, Retry
from messages_client.contract import MOST_BYTES_IN_AN_EVENT, MOST_EVENTS_IN_A_BATCH
from messages_django.batching import plan
from messages_django.configuration import configuration, connect
from messages_django.models import BLANKED, OutboxEntry, in_line, outbox, outbox_files

logger = logging.getLogger("messages_django")

Kind, State = OutboxEntry.Kind, OutboxEntry.State
LEASE = timedelta(minutes=1)
_LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 30, 3600
_PRUNED_AT_ONCE = 500


def relay_client() -> Client:
    """It makes one attempt. The pause before the next is kept in the outbox, where every relay sees it."""
    return connect(retry=Retry(attempts=1))


def send_batch(client: Client, *, at_once: bool = False) -> int:
    """Owns its transactions, and has none open during the call. Returns how many entries it dealt with.

    `at_once` ignores a pause, and another relay's lease. An error that is not about one entry is noted, and raised.
    """
    if not (line := _claim(at_once=at_once)):
        return 0
    first = line[0]
    batch, needless = plan(line) if first.kind == Kind.PUBLISH else (line, [])
    if needless:
        _finish(_unsent(needless), State.CANCELLED, event="")
        _unsent([first]).update(not_before=None)
        return len(needless)
    if first.failures:  # The cause may have been the request's size. A resolution's copy cannot be left for later.
        sizes = accumulate(len(entry.event.encode()) if entry.pk else 0 for entry in batch)
        batch = batch[: max(1, sum(size <= MOST_BYTES_IN_AN_EVENT for size in sizes))]
    try:
        results = _send(client, batch)
        _record(batch, results)
        if passing := next((each for each in results if isinstance(each, Problem) and each.retryable), None):
            raise passing
    except Exception as error:
        _pause(_unsent(batch), error)
        raise
    finally:
        _retract_again(batch)
    return len(batch)


def work(client: Client, *, at_once: bool = False) -> bool:
    """One bounded step of the relay. Says whether there may be more to do."""
    return bool(send_batch(client, at_once=at_once) + prune())


def _originals() -> QuerySet[OutboxEntry]:
    """Of the entry in an outer query."""
    return outbox().filter(kind=Kind.PUBLISH, source=OuterRef("source"), event_id=OuterRef("original_id"))


def _next_in_line(limit: int) -> list[OutboxEntry]:
    """One statement, so that a held entry is released in its place among those that commit with its original."""
    is_done, goes_first = Q(state__in=[State.SENT, State.CANCELLED]), Q(state=State.WAITING, pk__lt=OuterRef("pk"))
    due = in_line().filter(Q(state=State.WAITING) | Exists(_originals().filter(is_done | goes_first))).order_by("pk")
    return list(due.annotate(original_was_sent=Exists(_originals().filter(state=State.SENT)))[:limit])


def _claim(*, at_once: bool) -> list[OutboxEntry]:
    if not (head := _next_in_line(1)):
        return []
    [first], now = head, timezone.now()
    if not at_once and first.not_before and first.not_before > now:
        return []
    # Durable, since inside the app's transaction the relay would send what may yet be rolled back.
    with transaction.atomic(using=outbox().db, durable=True):
        if not _unsent(head).filter(not_before=first.not_before).update(not_before=now + LEASE):
            return []
    first.not_before = now + LEASE
    # After a failure only what amends it goes with it, in case the cause was another entry.
    if first.kind == Kind.RETRACT or first.failures:
        return head
    line = _next_in_line(MOST_EVENTS_IN_A_BATCH)
    if line[:1] != head:  # An older entry has just committed. It goes first in the next batch.
        return head
    return list(takewhile(lambda entry: entry.kind == Kind.PUBLISH, line))


def _unsent(entries: Iterable[OutboxEntry]) -> QuerySet[OutboxEntry]:
    return in_line().filter(pk__in=[entry.pk for entry in entries])


def _finish(entries: QuerySet[OutboxEntry], state: OutboxEntry.State, *, problem: str = "", **columns: str) -> None:
    now, is_blanked = timezone.now(), columns.get("event") == ""
    with transaction.atomic(using=outbox().db, savepoint=False):
        if entries.update(state=state, sent_at=now, not_before=None, problem=problem, **columns) and is_blanked:
            outbox_files().filter(entry__sent_at=now, entry__event="").delete()


def _content(batch: Sequence[OutboxEntry], sha256: str) -> bytes | None:
    files = outbox_files().filter(entry__in=[entry.pk for entry in batch if entry.pk], sha256=sha256)
    content = files.values_list("content", flat=True).first()
    return None if content is None else bytes(content)


def _send(client: Client, batch: Sequence[OutboxEntry]) -> Sequence[Receipt | Problem]:
    if batch[0].kind == Kind.PUBLISH:
        return client.publish_events((json.loads(entry.event) for entry in batch), contents=partial(_content, batch))
    try:
        return [client.retract(batch[0].source, batch[0].event_id)]
    except (Forbidden, Invalid, NotFound) as problem:
        return [problem]


def _pause(entries: QuerySet[OutboxEntry], error: Exception) -> None:
    if not (entry := entries.order_by("pk").first()):
        return
    asked = error.retry_after if isinstance(error, MessagesError) else None
    seconds = max(min(2 ** min(entry.failures, 10), _LONGEST_PAUSE), min(asked or 0, _LONGEST_ASKED_PAUSE))
    until = timezone.now() + timedelta(seconds=seconds)
    _unsent([entry]).update(not_before=until, failures=entry.failures + 1, problem=str(error))


def _record(batch: Sequence[OutboxEntry], results: Sequence[Receipt | Problem]) -> None:
    answered = list(zip(batch, results, strict=True))
    accepted = [(entry, result) for entry, result in answered if isinstance(result, Receipt)]
    with transaction.atomic(using=outbox().db):
        _finish(_unsent(entry for entry, receipt in accepted if receipt.sensitive), State.SENT, event="")
        _finish(_unsent(entry for entry, receipt in accepted if not receipt.sensitive), State.SENT)
    for entry, result in answered:
        if isinstance(result, Problem) and not result.retryable:
            _record_refusal(entry, result)


def _record_refusal(entry: OutboxEntry, problem: Problem) -> None:
    row = _unsent([entry])
    lacks_original = isinstance(problem, NotFound) or any(each.pointer == "/data/replaces" for each in problem.errors)
    if not lacks_original or getattr(entry, "original_was_sent", False):
        _finish(row, State.REFUSED, problem=str(problem))
        logger.error("%s is refused. %s", entry, problem)
    elif row.filter(Exists(_originals().filter(state=State.CANCELLED))).exists():
        # If `_retract_again` has ended its lease, this answer is out of date.
        _finish(row.filter(not_before=entry.not_before), State.CANCELLED, event="")
    else:
        # Its original may be in a transaction that has yet to commit, or be refused and then sent again.
        row.update(state=State.HELD, not_before=None, problem=str(problem))
        logger.warning("%s is held. %s", entry, problem)


def _retract_again(batch: Sequence[OutboxEntry]) -> None:
    """Another relay may have cancelled one of these meanwhile, and its retraction have overtaken this request."""
    originals = outbox().filter(pk__in=[each.pk for each in batch if not each.original_id], state=State.CANCELLED)
    for source, id in originals.values_list("source", "event_id"):
        send_again(outbox().filter(kind=Kind.RETRACT, source=source, original_id=id))


def send_again(entries: QuerySet[OutboxEntry]) -> int:
    """Puts those that are not blanked back in line, with their retractions and corrections."""
    chosen = outbox().filter(pk__in=entries.values("pk")).exclude(BLANKED)
    family = outbox().filter(Q(pk__in=chosen) | Exists(_originals().filter(pk__in=chosen))).exclude(BLANKED)
    return family.update(state=State.WAITING, sent_at=None, not_before=None, failures=0)


def prune() -> int:
    """Deletes some of the entries that were finished over `KEEP_DAYS` ago. With none, it writes nothing."""
    followers = in_line().filter(source=OuterRef("source"), original_id=OuterRef("event_id"))
    old = outbox().filter(sent_at__lt=timezone.now() - timedelta(days=configuration().keep_days))
    # An original stays until the relay has dealt with what follows it. What is held for a refused one goes with it.
    old = old.filter(Q(state=State.REFUSED) | ~Exists(followers))
    if not (ids := list(old.values_list("pk", flat=True)[:_PRUNED_AT_ONCE])):
        return 0
    is_going = Q(pk__in=ids, state=State.REFUSED)
    orphans = in_line().filter(Exists(_originals().filter(is_going)), ~Exists(_originals().exclude(is_going)))
    return orphans.filter(state=State.HELD).delete()[0] + old.filter(pk__in=ids).delete()[0]
