"""Whom a failure holds back: the narrowest scope that it is evidence about. These are plain rules."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from pydantic import Field

from digests.limits.pacing import Limits, Pacing

SHORTEST_WAIT, LONGEST_WAIT = timedelta(seconds=1), timedelta(seconds=15)
# Where the circuit may be holding back healthy work: that of a tenant with a bad list, or that of untested tenants.
LONGEST_WAIT_IN_DOUBT = timedelta(seconds=4)
# A circuit whose test has been due for this long has nothing waiting, and closes. Beat comes sooner.
UNTESTED_FOR = timedelta(seconds=6)
LONGEST_OUTAGE = timedelta(days=3)


class FailureKind(StrEnum):
    """What a call that did not succeed is evidence about. With none, it concerns only its own message."""

    OUTDATED = "outdated"
    # Its address.
    GONE = "gone"
    ADDRESS_BUSY = "address_busy"
    # Its message, or with BUSY its address, until a run of them shows more.
    REFUSED = "refused"
    NO_ANSWER = "no_answer"
    BUSY = "busy"
    # Its tenant, or only that sender if the tenant has several.
    SENDER_REFUSED = "sender_refused"
    # The provider, unless it goes on to take other tenants' messages.
    TURNED_AWAY = "turned_away"
    # The provider, or the host if the address has one of its own.
    UNREACHABLE = "unreachable"
    TOO_FAST = "too_fast"


# What each counts for in a run. So it takes ten people who are refused, or three who may get a second copy.
WEIGHTS = {FailureKind.REFUSED: 3, FailureKind.NO_ANSWER: 10, FailureKind.BUSY: 10}
LONG_RUN = 30
OF_THE_SERVER = (FailureKind.UNREACHABLE, FailureKind.TOO_FAST)
OF_THE_TENANT = (FailureKind.SENDER_REFUSED, FailureKind.TURNED_AWAY)
BEYOND_ITS_ADDRESS = (*WEIGHTS, *OF_THE_TENANT, *OF_THE_SERVER)


class Scope(NamedTuple):
    """A whole provider or one of its hosts, for all tenants or for one.

    In a tenant that has several senders, a mail's sender takes the place of a host.
    """

    provider: str
    tenant: int = 0
    host: str = ""

    @property
    def is_whole(self) -> bool:
        return not (self.tenant or self.host)

    @property
    def is_of_sender(self) -> bool:
        return "@" in self.host

    @property
    def for_any_sender(self) -> "Scope":
        return self._replace(host="") if self.is_of_sender else self

    def with_wider(self) -> list["Scope"]:
        """Those that a call in this scope must pass, narrowest first."""
        wider = self.for_any_sender if self.is_of_sender else self._replace(tenant=0)
        return list(dict.fromkeys([self, wider, Scope(self.provider)]))


class Evidence(NamedTuple):
    """How a call ended."""

    scope: Scope
    person: int  # A run counts each once.
    began: datetime
    tested: frozenset[Scope]  # Whose circuits had opened before it began.
    is_sent: bool
    failure: FailureKind | None
    retry_after: timedelta | None = None
    is_dispatch: bool = True
    has_fallback: bool = False
    words: str = ""  # Fit for any tenant to read.


class Circuit(Pacing):
    """The state of one scope."""

    # When its next test is due. The alias is the stored key.
    test_at: datetime | None = Field(None, alias="paused_until")
    # These last until a success, so a circuit that has closed by itself opens again at the next failure.
    opened_at: datetime | None = None
    opened_by: FailureKind | None = None
    why: str = ""
    run: dict[int, tuple[int, int]] = {}  # By person: their tenant, and the failure's weight.

    def is_troubled(self) -> bool:
        """Whether a success would change anything."""
        return bool(self.slowed_to or self.test_at or self.run)

    def is_open(self, now: datetime) -> bool:
        return bool(self.test_at and self.holds_back(now - UNTESTED_FOR))

    def fails_over(self, now: datetime) -> bool:
        """A sender that is refused is its tenant's to mend, and is not passed on to harm another account."""
        return self.is_open(now) and self.opened_by != FailureKind.SENDER_REFUSED

    def has_lasted_too_long(self, now: datetime) -> bool:
        return self.is_open(now) and (self.opened_at or now) <= now - LONGEST_OUTAGE

    @property
    def opens_at(self) -> datetime | None:
        """When neither an open circuit nor its pace holds back the next call."""
        return max(filter(None, (self.test_at, self.next_turn)), default=None)

    def holds_back(self, until: datetime) -> bool:
        return (self.opens_at or until) > until

    def room(self, limits: Limits, now: datetime) -> float:
        """How many calls may begin now."""
        turns = self.turns(limits, now)
        return min(turns, (self.test_at or now) <= now) if self.is_open(now) else turns

    def begin_call(self, limits: Limits, now: datetime) -> None:
        self.take_turn(limits, now)
        if self.is_open(now):
            self.test_at = now + LONGEST_WAIT  # In case this test hangs.

    def close(self) -> None:
        self.test_at, self.opened_at, self.opened_by, self.run = None, None, None, {}

    def open(self, told: Evidence, now: datetime, *, in_doubt: bool = False) -> None:
        """The wait grows with the outage: slowly while tests cost nothing, and otherwise by doubling."""
        self.opened_at, self.opened_by, self.why = self.opened_at or now, told.failure, told.words
        wait = told.retry_after or max((now - self.opened_at) / (1 if told.is_dispatch else 5), SHORTEST_WAIT)
        longest = LONGEST_WAIT_IN_DOUBT if in_doubt and not told.retry_after else LONGEST_WAIT
        self.test_at = now + (wait if told.failure == FailureKind.TOO_FAST else min(wait, longest))

    def add_to_run(self, told: Evidence, weight: int, *, most_of_one_tenant: int) -> bool:
        """Returns whether the run is long."""
        shares: Counter[int] = Counter()
        for tenant, each in self.run.values():
            shares[tenant] += each
        if shares[told.scope.tenant] < most_of_one_tenant and told.person not in self.run:
            shares[told.scope.tenant] += weight
            if len(self.run) < LONG_RUN:
                self.run[told.person] = told.scope.tenant, weight
        return sum(min(share, most_of_one_tenant) for share in shares.values()) >= LONG_RUN


def _is_to_blame(scope: Scope, circuit: Circuit, told: Evidence) -> bool:
    if scope.is_of_sender:
        return told.failure == FailureKind.SENDER_REFUSED
    if scope.host != told.scope.host:
        return False
    if told.failure not in WEIGHTS:
        if told.failure == FailureKind.TURNED_AWAY and not scope.tenant:
            return scope in told.tested or told.scope not in told.tested
        return told.failure in (OF_THE_TENANT if scope.tenant else OF_THE_SERVER)
    if not scope.tenant and told.scope in told.tested:
        return False  # Its tenant's own trouble explains it.
    if scope.tenant and told.has_fallback and told.person in circuit.run:
        return True  # Or a digest that waits alone would never reach the fallback.
    # It takes several tenants to make a run of the provider's.
    most = LONG_RUN if scope.tenant else LONG_RUN // 2
    is_long = circuit.add_to_run(told, WEIGHTS[told.failure], most_of_one_tenant=most)
    return is_long or (told.failure == FailureKind.BUSY and bool(circuit.slowed_to) and not told.retry_after)


def learn(
    circuits: Mapping[Scope, Circuit], told: Evidence, limits: Limits, now: datetime, accepted: Callable[[], float]
) -> None:
    """Changes those of the call's scopes that are given. `accepted` is how many calls were taken in the last second."""
    scopes = told.scope.with_wider()
    if told.failure != FailureKind.SENDER_REFUSED:
        told = told._replace(scope=told.scope.for_any_sender)
    for scope in filter(circuits.__contains__, scopes):
        circuit, its_limits, is_test = circuits[scope], limits if scope.is_whole else Limits(), scope in told.tested
        if told.is_sent:
            circuit.speed_up(its_limits, now)
            # A call that was under way disproves a run, but not what the provider has stated since.
            if is_test or circuit.opened_by not in OF_THE_SERVER:
                circuit.close()
            continue
        if is_test and circuit.is_open(now):
            circuit.test_at = now  # Unless it is to blame, this showed nothing, and the next digest may try.
        if not _is_to_blame(scope, circuit, told):
            continue
        if told.failure in (FailureKind.TOO_FAST, FailureKind.BUSY) and not told.retry_after:
            circuit.close()
            guess = 0 if circuit.pace(its_limits, now) else accepted()
            circuit.slow_down(its_limits, began=told.began, now=now, accepted_a_second=guess)
        elif is_test or not circuit.is_open(now):
            is_one_tenants = told.failure == FailureKind.TURNED_AWAY and told.scope in told.tested
            circuit.open(told, now, in_doubt=told.failure in WEIGHTS if scope.tenant else is_one_tenants)
