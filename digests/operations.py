"""What an operator may do to digests. Each takes a queryset that the caller has already confined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import cast

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from audiences.locks import lock_people
from audiences.routing.channels import DigestMode
from audiences.routing.cohorts import cohorts_of
from digests.buffering.closing import close
from digests.buffering.entries import entries_in
from digests.buffering.moving import move
from digests.models import Attempt, Digest, Entry
from digests.states import State, check_move
from digests.transitions import DigestChanges

PEOPLE_AT_A_TIME = 200
CAN_BE_SENT_AGAIN = (*Entry.IN_PLAY, Entry.Outcome.QUARANTINED, Entry.Outcome.BOUNCED)


@dataclass
class CarriedOver:
    digests: int = 0
    entries: int = 0
    # Those with an attempt of unknown outcome, whose people may now get the entries twice.
    may_have_arrived: int = 0


@dataclass
class Sends:
    """What sending the entries of some digests again would set off."""

    # Instant digests have no cutoff to wait for. The others join a buffer.
    at_once: int
    buffered: int
    # The open buffers that they would join, and the entries already there, which a close sends too.
    buffers: int
    other_entries: int


def foresee(digests: QuerySet[Digest]) -> Sends:
    alike = digests.filter(person=OuterRef("person"), channel=OuterRef("channel"), mode=OuterRef("mode"))
    buffers = Digest.objects.filter(Exists(alike), state=State.BUFFERING)
    others = Entry.objects.filter(digest__in=buffers, outcome=Entry.Outcome.INCLUDED)
    at_once = digests.filter(mode="instant").count()
    return Sends(at_once, digests.count() - at_once, others.values("digest").distinct().count(), others.count())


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


@transaction.atomic(durable=True)
def request_transition(digest: Digest, target: str, *, actor: str, now: datetime) -> None:
    """Owns its transaction."""
    lock_people([digest.person_id])
    digest.refresh_from_db()
    check_move(digest.state, target, by_operator=True)
    close([digest], now=now, actor=actor)


def close_now(digests: QuerySet[Digest], *, actor: str, now: datetime) -> int:
    """Owns its transactions. Closes those that are still buffers, and returns how many."""
    closed = 0
    for people, ids in _by_person(digests.filter(state=State.BUFFERING)):
        with transaction.atomic(durable=True):
            lock_people(people)
            closed += _close_buffers(ids, actor, now)
    return closed


def _close_buffers(ids: Sequence[int], actor: str, now: datetime) -> int:
    buffers = list(Digest.objects.filter(pk__in=ids, state=State.BUFFERING))
    close(buffers, now=now, actor=actor)
    return len(buffers)


def carry_over(digests: QuerySet[Digest], *, close: bool, actor: str, now: datetime) -> CarriedOver:
    """Owns its transactions. Moves the entries of failed digests to a new period, once each."""
    done = CarriedOver()
    for people, ids in _by_person(can_be_carried_over(digests)):
        with transaction.atomic(durable=True):
            lock_people(people)
            still_failed = can_be_carried_over(Digest.objects.filter(pk__in=ids))
            done.may_have_arrived += may_have_arrived(still_failed).count()
            failed = list(still_failed)
            entries = Entry.objects.filter(digest__in=failed, outcome__in=CAN_BE_SENT_AGAIN)
            done.entries += _send_again(entries, close=close, actor=actor, now=now)
            done.digests += len(failed)
            for digest in failed:
                digest.carried_over_at, digest.carried_over_by = now, actor
            DigestChanges(failed, now=now).save()
    return done


def release_quarantined(entries: QuerySet[Entry], *, close: bool, actor: str, now: datetime) -> int:
    """Owns its transactions. For after a template is mended: carries the entries over to a new period."""
    released = 0
    for people, ids in _by_person(entries.filter(outcome=Entry.Outcome.QUARANTINED, publication__pruned_at=None)):
        with transaction.atomic(durable=True):
            lock_people(people)
            still_held = Entry.objects.filter(pk__in=ids, outcome=Entry.Outcome.QUARANTINED)
            released += _send_again(still_held, close=close, actor=actor, now=now)
    return released


def _send_again(entries: QuerySet[Entry], *, close: bool, actor: str, now: datetime) -> int:
    chosen = dict(entries.values_list("pk", "digest"))
    modes = dict(Digest.objects.filter(pk__in=chosen.values()).values_list("pk", "mode"))
    found = entries_in(modes, CAN_BE_SENT_AGAIN)
    moving = [(entry, cast(DigestMode, modes[entry.digest_id])) for entry in found if entry.pk in chosen]
    cohorts = cohorts_of({entry.person_id for entry, _ in moving})
    successors = move(moving, Entry.Outcome.CARRIED_OVER, cohorts, now=now)
    Entry.objects.filter(pk__in=[entry.pk for entry, _ in moving]).update(detail=f"Carried over by {actor}.")
    if close:
        _close_buffers(list(successors), actor, now)
    return len(moving)
