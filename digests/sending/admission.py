"""Admits calls by their providers' paces and circuits. Waiting for these costs no attempt.

A provider with no limit and no trouble costs one read for each turn of the dispatcher, and no lock.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from email.utils import parseaddr
from functools import lru_cache
from operator import attrgetter
from typing import Self
from urllib.parse import quote

from django.conf import settings

from audiences.routing.channels import EMAIL
from digests.channels import Destination
from digests.limits.circuits import (
    LONGEST_OUTAGE,
    LONGEST_WAIT,
    SHORTEST_WAIT,
    WEIGHTS,
    Circuit,
    Evidence,
    FailureKind,
    Scope,
)
from digests.limits.pacing import RESERVED_FOR, Limits
from digests.lines import line_for, scopes_in
from digests.models import Digest
from digests.providers.registry import provider_channels, provider_named, with_fallbacks
from digests.providers.states import changing_states, lock_states, states_in_force
from digests.sending.claims import Claim
from digests.sending.plans import Plan

_CLOSED = Circuit()


def limits_of(scope: Scope) -> Limits:
    return provider_named(scope.provider).limits if scope.is_whole and scope.provider else Limits()


@lru_cache(maxsize=1024)
def _as_host(sender: str) -> str:
    """It may become part of a line's name, which holds no spaces."""
    return quote(parseaddr(sender)[1].lower(), safe="@+")


def scope_of(digest: Digest, destination: Destination, provider: str) -> Scope:
    if digest.channel == EMAIL.name and digest.render_hash and digest.tenant.choices.has_several_senders:
        return Scope(provider, digest.tenant_id, _as_host(digest.latest_render.sender))
    return Scope(provider, digest.tenant_id, destination.host)


class Admission:
    """The circuits as one turn of the dispatcher knows them."""

    def __init__(self, now: datetime, circuits: dict[Scope, Circuit]) -> None:
        self.now, self.circuits = now, circuits

    @classmethod
    def read(cls, now: datetime) -> Self:
        return cls(now, states_in_force(now))

    def __getitem__(self, scope: Scope) -> Circuit:
        return self.circuits.get(scope, _CLOSED)

    def room(self, scope: Scope) -> float:
        known = (each for each in scope.with_wider() if each in self.circuits) if self.circuits else ()
        return min((self[each].room(limits_of(each), self.now) for each in known), default=math.inf)

    def next_opening(self) -> datetime | None:
        """The first moment at which a pace or an open circuit that now holds calls back will let one go."""
        return min((at for each in self.circuits.values() if (at := each.opens_at) and at > self.now), default=None)

    def claims_on(self, channel: str, line: str, *, is_urgent: bool) -> Iterator[Claim]:
        """Who may take from this line: each provider that it names, and while that one is paused its fallback."""
        due_by = self.now
        for named in scopes_in(line):
            if named.provider not in provider_channels():
                yield Claim(channel, line, "", due_by)
                continue
            only: set[int] | None = None
            for provider in with_fallbacks(named.provider):
                shared = named._replace(provider=provider)
                own = [scope for scope in self.circuits if scope.tenant and scope._replace(tenant=0) == shared]
                if self[shared.for_any_sender].has_lasted_too_long(self.now):
                    yield Claim(channel, line, provider, due_by - LONGEST_OUTAGE, only=only, gives_up=True)
                elif old := [scope.tenant for scope in own if self[scope].has_lasted_too_long(self.now)]:
                    yield Claim(channel, line, provider, due_by - LONGEST_OUTAGE, only=old, gives_up=True)
                # A run may come from a bad list, so it is tested with the newest. No paced turn is taken out of order.
                for scope in own if only is None and self.room(shared) == math.inf else ():
                    if self[scope].opened_by in WEIGHTS and self[scope].is_open(self.now) and self.room(scope):
                        yield Claim(channel, line, provider, due_by, 1, newest_of=(scope.tenant, is_urgent))
                if room := self.room(shared):
                    without = [scope.tenant for scope in own if not self.room(scope)]
                    yield Claim(channel, line, provider, due_by, room, only, without)
                if not self[shared.for_any_sender].fails_over(self.now):
                    failing = (scope.tenant for scope in own if self[scope.for_any_sender].fails_over(self.now))
                    if not (only := {tenant for tenant in failing if only is None or tenant in only}):
                        break

    def lock(self, scopes: Iterable[Scope]) -> dict[Scope, Circuit]:
        """Reads these again, under their locks. The caller saves what it returns."""
        self.circuits |= (locked := lock_states(set(scopes), self.now))
        return locked

    @contextmanager
    def _changing(self, scopes: Collection[Scope]) -> Iterator[None]:
        with changing_states(scopes, self.now) as locked:
            self.circuits |= locked
            yield

    def reserve(self, provider: str, worker: str) -> int:
        """Owns its transaction. How many connections this worker may have open to the provider."""
        whole = Scope(provider)
        if not (most := limits_of(whole).connections):
            return int(settings.MAIL_CONNECTIONS)

        def free() -> int:
            return max(min(most - self[whole].reserved_by_others(worker, self.now), int(settings.MAIL_CONNECTIONS)), 0)

        count, until = self[whole].reserved.get(worker, (0, self.now))
        if count != free() or (count and until < self.now + RESERVED_FOR / 2):
            with self._changing([whole]):
                self[whole].reserve(worker, count := free(), self.now)
        return count

    def release(self, provider: str, worker: str) -> None:
        """Owns its transaction."""
        if worker in self[whole := Scope(provider)].reserved:
            with self._changing([whole]):
                self[whole].reserve(worker, 0, self.now)

    def pause(self, calls: Collection[Scope]) -> None:
        """Owns its transaction. For calls that hang on all of a provider's connections, and leave none for a test."""
        scopes = {each.for_any_sender for each in calls}
        if lapsing := [each for each in scopes if not self[each].holds_back(self.now + SHORTEST_WAIT)]:
            with self._changing(lapsing):
                for scope in lapsing:
                    hanging = Evidence(scope, 0, self.now, frozenset(), False, FailureKind.NO_ANSWER, LONGEST_WAIT)
                    self[scope].open(hanging, self.now)

    def counts_calls(self, scope: Scope) -> bool:
        return bool(limits_of(scope).rate or self[scope].test_at or self[scope].slowed_to)

    def admit(self, scope: Scope) -> frozenset[Scope]:
        """Takes the turn, and returns the scopes that the call tests."""
        known = [each for each in scope.with_wider() if each in self.circuits]
        for each in known:
            self[each].begin_call(limits_of(each), self.now)
        return frozenset(each for each in known if self[each].test_at)

    def line_up(self, plan: Plan) -> bool:
        """Gives the digest the line and the time of its next call. False if it has none to make."""
        digest = plan.digest
        if not (waiting := plan.still_to_call()):
            return False
        digest.due_at = min(at for _, at in waiting)
        soonest = max(digest.due_at, self.now)
        first = [each for each, at in waiting if at <= soonest]
        usable = [(each, at) for each, at in waiting if self._can_go_soon(digest, each)]
        if usable and min(at for _, at in usable) > soonest:
            # It must not miss the retry at a sound provider by waiting in a held one's line, so it looks in at both.
            digest.due_at = min(soonest + LONGEST_WAIT, *(at for _, at in usable))
            first += [each for each, _ in usable]
        digest.line = line_for(
            scope for each in sorted(first, key=attrgetter("provider")) for scope in self._named(plan, each)
        )
        return True

    def _can_go_soon(self, digest: Digest, destination: Destination) -> bool:
        routes = (scope_of(digest, destination, name).with_wider() for name in with_fallbacks(destination.provider))
        soon = self.now + LONGEST_WAIT
        return not all(
            any(self[each].is_open(self.now) or self[each].holds_back(soon) for each in its) for its in routes
        )

    def _named(self, plan: Plan, destination: Destination) -> list[Scope]:
        scope = scope_of(plan.digest, destination, destination.provider)
        if scope.is_of_sender:
            if self[scope].is_open(self.now):
                return [scope._replace(tenant=0)]
        elif scope.host and any(self[each].is_troubled() for each in scope.with_wider()[:2]):
            return [scope._replace(tenant=0)]
        own, *fallbacks = map(Scope, with_fallbacks(scope.provider))
        fails_over = any(self[each].fails_over(self.now) for each in scope.with_wider())
        # After its backoff it would be the next test again, and might never reach the fallback.
        return [*fallbacks[:1], own] if fails_over and plan.made_to(scope.provider, destination.address) else [own]
