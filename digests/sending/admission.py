"""Admits calls by their provider's pace, connections and circuit breaker. Waiting for these costs no attempt.

A provider with no limit and no trouble costs one read for each claim, and no lock.
"""

import math
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.db.models import Q

from audiences.routing.channels import CHANNELS
from digests.channels import Destination
from digests.models import Digest
from digests.pacing import LONGEST_PROBE_WAIT, Connection, Limits, Pacing
from digests.providers.registry import (
    LoadedProvider,
    provider_channels,
    provider_named,
    tenants_using,
    tenants_with_only,
)
from digests.providers.states import Scope, lock_states, save_states, states_in_force
from digests.sending.claims import claim_due
from digests.sending.provider_threads import provider_threads
from digests.states import SENDABLE

WORKER = uuid.uuid4().hex
SHORTEST_HOLD = timedelta(seconds=1)


@dataclass(frozen=True)
class Ticket:
    """Leave to make one call."""

    provider: LoadedProvider
    destination: Destination
    began: datetime
    # The scopes that must hear of a success too, and those for which the call is the probe.
    watched: frozenset[Scope]
    probing: frozenset[Scope]


def scopes_of(digest: Digest, destination: Destination) -> Iterator[Scope]:
    if destination.provider:
        yield Scope(destination.provider)
        yield Scope(destination.provider, tenant=digest.tenant_id)
        if destination.host:
            yield Scope(destination.provider, host=destination.host)


def limits_of(scope: Scope) -> Limits:
    return provider_named(scope.provider).limits if scope.is_whole else Limits()


class Admission:
    """Serves one transaction: `claim`, then `lock`, then `choose` and `admit` for each digest, then `save`."""

    def __init__(self, channel: str, now: datetime) -> None:
        self._channel, self._now = channel, now
        states = states_in_force(now) if CHANNELS[channel].calls_network else {}
        # A provider that is alone may have every thread.
        self._under_way = provider_threads.under_way() if provider_threads.providers > 1 else Counter[str]()
        full = (name for name, calls in self._under_way.items() if calls >= settings.MAIL_CONNECTIONS)
        states = {Scope(name): Pacing() for name in full} | states
        channels = provider_channels() if states else {}
        self._states = {scope: pacing for scope, pacing in states.items() if channels.get(scope.provider) == channel}
        self._blocked = {scope for scope in self._states if not self._room(scope)}
        self._locked: dict[Scope, Pacing] = {}

    def _room(self, scope: Scope) -> float:
        pacing = self._states.get(scope)
        room = pacing.room(limits_of(scope), WORKER, self._now) if pacing else math.inf
        if scope.is_whole and provider_threads.providers > 1:
            return min(room, max(settings.MAIL_CONNECTIONS - self._under_way[scope.provider], 0))
        return room

    def _opens_at(self, scope: Scope) -> datetime:
        return self._states[scope].opens_at(limits_of(scope), self._now) if scope in self._states else self._now

    def next_opening(self) -> datetime | None:
        """The first moment at which a pace or an open circuit that now holds calls back will let one go."""
        return min((at for at in map(self._opens_at, self._states) if at > self._now), default=None)

    def claim(self, among: list[int] | None, *, limit: int, due_by: datetime) -> list[Digest]:
        """A probe if one is due. Otherwise it passes over the tenants whose providers have no room."""
        claim = partial(claim_due, self._channel, now=due_by)
        if among is not None or not self._states:
            return claim(among, limit=limit)
        broken = {scope for scope, pacing in self._states.items() if pacing.circuit_open_until and not scope.host}
        for scope in broken - self._blocked:
            if (probe := self._least_tried(scope, broken, due_by)) and (claimed := claim(probe, limit=1)):
                return claimed

        names = frozenset(scope.provider for scope in self._blocked | broken if scope.is_whole)
        held, tenants = tenants_with_only(names, self._channel), self._held_alone(broken, names)
        # To claim more than may leave would move the turn past tenants who got nothing.
        limit = int(min([limit, *(self._room(scope) for scope in self._states.keys() - self._blocked - broken)]))
        if not held.all_but:
            return claim(None, limit=limit, without=held.ids | tenants, group=names)
        return claim(None, limit=limit, only=only, group=names) if (only := held.ids - tenants) else []

    def _held_alone(self, broken: Iterable[Scope], blocked: frozenset[str]) -> set[int]:
        """The tenants whose circuit is open at one provider, and who can use no other."""
        held = set()
        for scope in broken:
            tenants = tenants_with_only(blocked | {scope.provider}, self._channel)
            if scope.tenant and (scope.tenant in tenants.ids) != tenants.all_but:
                held.add(scope.tenant)
        return held

    def _least_tried(self, scope: Scope, broken: set[Scope], due_by: datetime) -> list[int]:
        """So that no one digest pays for an outage with all its attempts."""
        due = Digest.objects.filter(channel=self._channel, state__in=SENDABLE, due_at__lte=due_by)
        if scope.is_whole:
            waiting = [each.tenant for each in self._blocked if each.provider == scope.provider and each.tenant]
            due = due.filter(tenants_using(scope.provider, self._channel).condition("tenant"), ~Q(tenant__in=waiting))
        elif Scope(scope.provider) in broken | self._blocked:
            return []
        else:
            due = due.filter(tenant=scope.tenant)
        return list(due.order_by("attempts_made", "-urgent", "due_at").values_list("pk", flat=True)[:10])

    def lock(self, destinations: Mapping[Digest, Sequence[Destination]]) -> None:
        """Reads again, under their locks, the states that calls to these would change."""
        scopes = {scope for digest, its in destinations.items() for each in its for scope in scopes_of(digest, each)}
        self._locked = lock_states([scope for scope in scopes if self._counts_calls(scope)], self._now)
        self._states |= self._locked

    def _counts_calls(self, scope: Scope) -> bool:
        pacing = self._states.get(scope)
        return any(limits_of(scope)) or bool(pacing and (pacing.circuit_open_until or pacing.slowed_to))

    def choose(self, digest: Digest, destinations: Sequence[Destination]) -> Destination | None:
        """The first that has room. With none, the digest keeps its place if the next claim will pass over it."""
        scopes = {place: list(scopes_of(digest, each)) for place, each in enumerate(destinations)}
        for place, its in scopes.items():
            if all(map(self._room, its)):
                return destinations[place]
        if all(self._blocked.intersection(its) for its in scopes.values()):
            opens = min(max(map(self._opens_at, its)) for its in scopes.values())
            digest.due_at = self._now + min(max(opens - self._now, SHORTEST_HOLD), LONGEST_PROBE_WAIT)
        return None

    def admit(self, digest: Digest, destination: Destination) -> Ticket | None:
        """Takes the turn and the connection. A destination with no provider needs no ticket."""
        if not destination.provider:
            return None
        self._under_way[destination.provider] += 1
        watched, probing = set(), set()
        for scope in self._states.keys() & scopes_of(digest, destination):
            pacing, limits = self._states[scope], limits_of(scope)
            if pacing.is_troubled() or limits.connections:
                watched.add(scope)
            call = Connection(worker=WORKER, digest=digest.pk, until=digest.lease_until or self._now)
            if scope in self._locked and pacing.begin_call(limits, call, self._now):
                probing.add(scope)
        provider = provider_named(destination.provider)
        return Ticket(provider, destination, self._now, frozenset(watched), frozenset(probing))

    def save(self) -> None:
        save_states(self._locked, self._now)
