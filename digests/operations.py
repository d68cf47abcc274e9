"""What an operator may do to digests. Each takes a queryset that the caller has already confined."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from audiences.locks import lock_people
from audiences.routing.cohorts import cohorts_of
from digests.buffering.closing import close
from digests.buffering.counting import change_entries
from digests.buffering.entries import WaitingEntry, settle
from digests.buffering.moving import move
from digests.buffering.prospects import (
    FINAL,
    GOES,
    WAITS,
    Omissions,
    Prospects,
    digests_held_back,
    digests_with,
    if_moved,
    modes_of,
    prospects_in,
)
from digests.models import Attempt, Digest, Entry
from digests.states import State, check_move
from digests.transitions import DigestChanges
from messages_project.core.audit_log.recording import record, record_each
from messages_project.core.database.sql import is_among
from messages_project.core.problems import IllegalTransition

PEOPLE_AT_A_TIME = 200


@dataclass
class Effect:
    """What an action did, or would do."""

    digests: set[int] = field(default_factory=set)
    entries: set[int] = field(default_factory=set)
    # Of those digests: whose entries wait for a pause to end; and whose people may get them twice.
    paused: set[int] = field(default_factory=set)
    may_have_arrived: int = 0
    empty: int = 0  # Buffers with nothing left to send.
    # Entries that would expire unless they were sent now.
    expiring: int = 0
    left_out: Omissions = field(default_factory=Omissions)

    def add_closing(self, buffers: Sequence[Digest], now: datetime) -> list[Digest]:
        """Returns those to close. One that would send nothing now, and could later, stays open."""
        prospects = {e: verdict for e, verdict in prospects_in(buffers, now).items() if e.outcome in Entry.IN_PLAY}
        staying = digests_held_back(prospects) - digests_with(prospects, GOES)
        closing = [buffer for buffer in buffers if buffer.pk not in staying]
        self.digests.update(buffer.pk for buffer in closing)
        self.empty += len(closing) - len(digests_with(prospects, GOES))
        self.left_out.add(prospects, GOES)
        return closing

    def add_sending_again(self, prospects: Prospects) -> None:
        self.digests |= digests_with(prospects, GOES, WAITS)
        self.paused |= digests_with(prospects, WAITS) - digests_with(prospects, GOES)
        self.entries.update(entry.pk for entry, verdict in prospects.items() if verdict in (GOES, WAITS))
        self.left_out.add(prospects, GOES, WAITS)

    def add_foreseen(self, prospects: Prospects, now: datetime) -> None:
        """Before the operator has chosen whether to send now."""
        self.add_sending_again(at_once := if_moved(prospects, sends_now=True, now=now))
        later = if_moved(at_once, sends_now=False, now=now)
        self.expiring += sum(later[entry] != verdict for entry, verdict in at_once.items())


class SendForecast(NamedTuple):
    """What sending the entries of some digests again would set off."""

    # Instant digests have no cutoff to wait for. The others join a buffer, or the catch-up after a pause.
    at_once: int
    buffered: int
    paused: int
    # The open buffers that they would join, and the entries already there, which a close sends too.
    buffers: int
    other_entries: int


def sends_of(effect: Effect) -> SendForecast:
    digests = Digest.objects.filter(pk__in=effect.digests - effect.paused)
    alike = digests.filter(person=OuterRef("person"), channel=OuterRef("channel"), mode=OuterRef("mode"))
    buffers = Digest.objects.filter(Exists(alike), state=State.BUFFERING)
    others = Entry.objects.filter(digest__in=buffers, outcome=Entry.Outcome.INCLUDED)
    at_once, joined = digests.filter(mode="instant").count(), others.values("digest").distinct().count()
    return SendForecast(at_once, digests.count() - at_once, len(effect.paused), joined, others.count())


def may_have_arrived(digests: QuerySet[Digest]) -> QuerySet[Digest]:
    return digests.filter(Exists(Attempt.objects.filter(digest=OuterRef("pk"), outcome=Attempt.Outcome.UNKNOWN)))


def has_lost_its_content() -> Exists:
    """For a query of digests. A sensitive publication's content does not wait for a digest that failed."""
    removed = {"publication__sensitive_on__isnull": False, "publication__pruned_at__isnull": False}
    return Exists(Entry.objects.filter(digest=OuterRef("pk"), **removed))


def can_be_carried_over(digests: QuerySet[Digest]) -> QuerySet[Digest]:
    return digests.filter(~has_lost_its_content(), state=State.FAILED, carried_over_at=None)


def _by_person(rows: QuerySet[Digest] | QuerySet[Entry]) -> Iterator[tuple[list[int], list[int]]]:
    """Some people and the ids of their rows. All of one person's rows come together, and join one new digest."""
    owned: dict[int, list[int]] = {}
    for person, pk in rows.order_by().values_list("person", "pk"):
        owned.setdefault(person, []).append(pk)
    people = sorted(owned)
    for start in range(0, len(people), PEOPLE_AT_A_TIME):
        some = people[start : start + PEOPLE_AT_A_TIME]
        yield some, [pk for person in some for pk in owned[person]]


def _buffers(ids: Collection[int]) -> list[Digest]:
    return list(Digest.objects.filter(is_among(Digest, "id", ids), state=State.BUFFERING))


def _failed(ids: Collection[int]) -> list[Digest]:
    return list(can_be_carried_over(Digest.objects.filter(is_among(Digest, "id", ids))))


def _quarantined(ids: Collection[int], now: datetime) -> Prospects:
    held = dict(Entry.objects.filter(pk__in=ids, outcome=Entry.Outcome.QUARANTINED).values_list("pk", "digest"))
    prospects = prospects_in(list(Digest.objects.filter(pk__in=held.values())), now)
    return {entry: verdict for entry, verdict in prospects.items() if entry.pk in held}


def foresee_closing(digests: QuerySet[Digest], now: datetime) -> Effect:
    effect = Effect()
    for _, ids in _by_person(digests.filter(state=State.BUFFERING)):
        effect.add_closing(_buffers(ids), now)
    return effect


def foresee_carry_over(digests: QuerySet[Digest], now: datetime) -> Effect:
    effect = Effect()
    for _, ids in _by_person(can_be_carried_over(digests)):
        effect.add_foreseen(prospects_in(_failed(ids), now), now)
    effect.may_have_arrived = may_have_arrived(Digest.objects.filter(pk__in=effect.digests)).count()
    return effect


def foresee_release(entries: QuerySet[Entry], now: datetime) -> Effect:
    effect = Effect()
    for _, ids in _by_person(entries.filter(outcome=Entry.Outcome.QUARANTINED)):
        effect.add_foreseen(_quarantined(ids, now), now)
    return effect


@transaction.atomic(durable=True)
def request_transition(digest: Digest, target: str, *, actor: str, now: datetime) -> None:
    """Owns its transaction."""
    lock_people([digest.person_id])
    digest.refresh_from_db()
    check_move(digest.state, target, by_operator=True)
    effect = Effect()
    if not effect.add_closing([digest], now):
        why = " ".join(each.explanation for each in effect.left_out.listed())
        raise IllegalTransition(
            f"Closing this buffer would send nothing, so it stays open. {why}",
            **{"from": digest.state, "to": target, "allowed": []},
        )
    close([digest], now=now, actor=actor)
    record("digest.closed", digest)


def close_now(digests: QuerySet[Digest], *, actor: str, now: datetime) -> Effect:
    """Owns its transactions."""
    effect = Effect()
    for people, ids in _by_person(digests.filter(state=State.BUFFERING)):
        with transaction.atomic(durable=True):
            lock_people(people)
            close(closing := effect.add_closing(_buffers(ids), now), now=now, actor=actor)
            record_each("digest.closed", closing)
    return effect


def carry_over(digests: QuerySet[Digest], *, close: bool, actor: str, now: datetime) -> Effect:
    """Owns its transactions. Moves the entries of failed digests to a new period, once each.

    An entry that cannot go yet stays, and its digest can be carried over again.
    """
    effect = Effect()
    for people, ids in _by_person(can_be_carried_over(digests)):
        with transaction.atomic(durable=True):
            lock_people(people)
            prospects = if_moved(prospects_in(failed := _failed(ids), now), sends_now=close, now=now)
            effect.add_sending_again(prospects)
            staying = {entry.digest_id for entry in _send_again(prospects, sends_now=close, actor=actor, now=now)}
            record_each("digest.carried_over", (digest for digest in failed if digest.pk in effect.digests))
            emptied = [digest for digest in failed if digest.pk in effect.digests and digest.pk not in staying]
            for digest in emptied:
                digest.carried_over_at, digest.carried_over_by = now, actor
            DigestChanges(emptied, now=now).save()
            # Whatever is still in play there was superseded by an entry that has ended.
            superseded = Entry.objects.filter(digest__in=emptied, outcome=Entry.Outcome.INCLUDED)
            change_entries(superseded.values_list("pk", flat=True), outcome=Entry.Outcome.DEDUPLICATED.value)
    effect.may_have_arrived = may_have_arrived(Digest.objects.filter(pk__in=effect.digests)).count()
    return effect


def release_quarantined(entries: QuerySet[Entry], *, close: bool, actor: str, now: datetime) -> Effect:
    """Owns its transactions. For after a layout is mended: carries the entries over to a new period."""
    effect = Effect()
    for people, ids in _by_person(entries.filter(outcome=Entry.Outcome.QUARANTINED)):
        with transaction.atomic(durable=True):
            lock_people(people)
            prospects = if_moved(_quarantined(ids, now), sends_now=close, now=now)
            effect.add_sending_again(prospects)
            _send_again(prospects, sends_now=close, actor=actor, now=now)
            released = Entry.objects.filter(pk__in=effect.entries.intersection(ids)).select_related("person")
            record_each("entry.released", released)
    return effect


def _send_again(prospects: Prospects, *, sends_now: bool, actor: str, now: datetime) -> list[WaitingEntry]:
    """Moves what can go, and settles what never will. Returns the rest."""
    ended = {entry: verdict for entry, verdict in prospects.items() if verdict.outcome in FINAL}
    going = [entry for entry, verdict in prospects.items() if verdict in (GOES, WAITS)]
    settle(ended)
    modes = modes_of(going)
    moving = [(each, modes[entry.digest_id]) for entry in going for each in (*entry.folded, entry)]
    successors = move(moving, Entry.Outcome.CARRIED_OVER, cohorts_of({entry.person_id for entry in going}), now=now)
    change_entries([entry.pk for entry, _ in moving], detail=f"Carried over by {actor}.")
    if sends_now:
        close(Effect().add_closing(_buffers(successors), now), now=now, actor=actor)
    return list(prospects.keys() - ended.keys() - set(going))
