"""Appends entries to people's buffers, opening those that they lack. The caller holds the people's locks."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from django.conf import settings

from audiences.routing.channels import PAUSED, DigestMode
from audiences.routing.cohorts import Cohort
from digests.cutoffs import SCHEDULED_MODES, Period, Schedule
from digests.models import GATHERED, Entry
from digests.profiles import profile_for
from digests.states import INITIAL, State
from messages_project.core.database.sql import Prepared, execute, fetch
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from publications.delivery.sinks import Share, as_pairs

# Relies on one_open_buffer.
_OPEN_BUFFERS = Prepared("""
    SELECT person_id, id FROM digests_digest
    WHERE person_id = ANY(%(people)s::bigint[]) AND channel = %(channel)s AND mode = %(mode)s AND state = 'buffering'
""")
# Relies on one_digest_per_period.
_LAST_CLOSED = Prepared("""
    SELECT person_id, max(period) FROM digests_digest
    WHERE person_id = ANY(%(people)s::bigint[]) AND channel = %(channel)s AND mode = %(mode)s
      AND period >= %(since)s AND scheduled AND state <> 'buffering'
    GROUP BY person_id
""")
# Most people share a few periods, so each names its slot instead of repeating it.
_OPEN = Prepared("""
    INSERT INTO digests_digest
        (tenant_id, person_id, channel, mode, period, scheduled, state, urgent, opened_at, cutoff, due_at, send_token)
    SELECT tenant, person, %(channel)s, %(mode)s, period, %(scheduled)s, %(state)s, urgent,
           %(now)s, cutoff, cutoff, token
    FROM unnest(%(people)s::bigint[], %(slots)s::int[], %(tokens)s::text[]) AS opening(person, slot, token)
    JOIN unnest(%(tenants)s::bigint[], %(periods)s::text[], %(cutoffs)s::timestamptz[], %(urgent)s::boolean[])
        WITH ORDINALITY AS slots(tenant, period, cutoff, urgent, slot) USING (slot)
    RETURNING person_id, period, id
""")
_APPEND = Prepared("""
    INSERT INTO digests_entry (publication_id, person_id, digest_id, channel, outcome, pinned)
    SELECT *, %(channel)s, %(outcome)s, %(pinned)s
    FROM unnest(%(publications)s::bigint[], %(people)s::bigint[], %(digests)s::bigint[])
""")


class _Opening(NamedTuple):
    person: int
    tenant: int
    period: Period
    is_urgent: bool = False


def own_period(cutoff: datetime) -> Period:
    return Period(f"{cutoff:%Y-%m-%dT%H:%M:%SZ}~{secrets.token_hex(6)}", cutoff)


def send_token(person_id: int, channel: str, mode: str, period: str) -> str:
    key = hashlib.sha256(settings.SECRET_KEY.encode()).digest()
    return hashlib.blake2b(f"{person_id} {channel} {mode} {period}".encode(), key=key, digest_size=16).hexdigest()


def schedule_of(cohort: Cohort, mode: str) -> Schedule:
    return Schedule.of(mode, profile_for(cohort.tenant.digests, mode), cohort.preferences, cohort.zone)


def end_of_pause(cohort: Cohort, now: datetime) -> datetime:
    return max(cohort.preferences.paused_until or now, now)


def last_closed(people: Collection[int], channel: str, mode: str, *, since: str = "") -> dict[int, str]:
    return dict(fetch(_LAST_CLOSED, people=list(people), channel=channel, mode=mode, since=since))


def next_periods(cohorts: Mapping[int, Cohort], channel: str, mode: str, now: datetime) -> dict[int, Period]:
    """For each person, the first period that is both after `now` and later than their last closed one."""

    @cache
    def first(cohort: Cohort, later_than: str) -> Period:
        if mode in SCHEDULED_MODES:
            return next(schedule_of(cohort, mode).periods(now, later_than=later_than))
        if mode == PAUSED:
            return own_period(end_of_pause(cohort, now))
        return own_period(now + profile_for(cohort.tenant.digests, mode).window)

    closed = {}
    if cohorts and mode in SCHEDULED_MODES:
        closed = last_closed(cohorts, channel, mode, since=min(first(c, "").name for c in set(cohorts.values())))
    return {person: first(cohort, closed.get(person, "")) for person, cohort in cohorts.items()}


def _open(
    openings: Sequence[_Opening], channel: str, mode: str, now: datetime, *, born_closed: bool = False
) -> list[tuple[int, str, int]]:
    if not openings:
        return []
    slots: dict[tuple[int, Period, bool], int] = {}
    chosen = [slots.setdefault(opening[1:], len(slots) + 1) for opening in openings]
    return fetch(
        _OPEN,
        people=[opening.person for opening in openings],
        slots=chosen,
        tokens=[send_token(o.person, channel, mode, o.period.name) for o in openings] if born_closed else [],
        tenants=[tenant for tenant, _, _ in slots],
        periods=[period.name for _, period, _ in slots],
        cutoffs=[period.cutoff for _, period, _ in slots],
        urgent=[is_urgent for _, _, is_urgent in slots],
        channel=channel,
        mode=mode,
        scheduled=mode in SCHEDULED_MODES,
        state=(State.CLOSED if born_closed else INITIAL).value,
        now=now,
    )


def _digests_of_one(shares: Sequence[Share], channel: str, now: datetime) -> list[int]:
    openings = []
    for share in shares:
        period = own_period(now + share.wait.delay)
        openings += [_Opening(person, share.cohort.tenant.pk, period, share.is_urgent) for person in share.people]
    return _closed_digests(openings, channel, "instant", now)


def _closed_digests(openings: Sequence[_Opening], channel: str, mode: str, now: datetime) -> list[int]:
    rows = _open(openings, channel, mode, now, born_closed=True)
    opened = {(person, period): digest for person, period, digest in rows}
    wake_after_commit(Queue.DIGESTS)
    return [opened[opening.person, opening.period.name] for opening in openings]


def _buffers(shares: Sequence[Share], channel: str, mode: str, now: datetime) -> list[int]:
    cohorts = {person: share.cohort for share in shares for person in share.people}
    buffers: dict[int, int] = dict(fetch(_OPEN_BUFFERS, people=list(cohorts), channel=channel, mode=mode))
    lacking = {person: cohort for person, cohort in cohorts.items() if person not in buffers}
    periods = next_periods(lacking, channel, mode, now)
    openings = [_Opening(person, cohort.tenant.pk, periods[person]) for person, cohort in lacking.items()]
    buffers |= {person: digest for person, _, digest in _open(openings, channel, mode, now)}
    return [buffers[person] for share in shares for person in share.people]


def append(
    shares: Iterable[Share], *, now: datetime, pinned: bool = False, outcome: str = Entry.Outcome.INCLUDED
) -> set[int]:
    """A few statements for each channel and mode, however many people. Returns the digests that it appended to."""
    kinds: dict[tuple[str, DigestMode], list[Share]] = defaultdict(list)
    for share in shares:
        kinds[share.channel, share.mode_at(now)].append(share)

    touched: set[int] = set()
    for (channel, mode), alike in kinds.items():
        digests = _digests_of_one(alike, channel, now) if mode == "instant" else _buffers(alike, channel, mode, now)
        execute(_APPEND, **as_pairs(alike), digests=digests, channel=channel, outcome=str(outcome), pinned=pinned)
        touched.update(digests)
    return touched


def append_gathered(shares: Iterable[Share], *, now: datetime) -> set[int]:
    """As `append`, for shares of one person each. But those that would be several instant messages become one batch.

    It leaves when the last of them would have. What is urgent goes apart, so that nothing else passes quiet hours.
    """
    alone: list[Share] = []
    sets: dict[tuple[str, int, bool], list[Share]] = defaultdict(list)
    for share in shares:
        is_instant = share.mode_at(now) == "instant"
        (sets[share.channel, share.people[0], share.is_urgent] if is_instant else alone).append(share)

    batches: dict[str, dict[_Opening, list[Share]]] = defaultdict(dict)
    for (channel, person, is_urgent), its in sets.items():
        if len(its) == 1:
            alone += its
        else:
            name, cutoff = own_period(now + max(share.wait.delay for share in its))
            batches[channel][_Opening(person, its[0].cohort.tenant.pk, Period(name + GATHERED, cutoff), is_urgent)] = (
                its
            )

    touched = append(alone, now=now)
    for channel, held in batches.items():
        opened = _closed_digests(list(held), channel, "batched", now)
        digests = [digest for digest, its in zip(opened, held.values(), strict=True) for _ in its]
        pairs = as_pairs(share for its in held.values() for share in its)
        execute(_APPEND, **pairs, digests=digests, channel=channel, outcome=str(Entry.Outcome.INCLUDED), pinned=False)
        touched.update(opened)
    return touched
