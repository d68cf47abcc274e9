"""How each provider is doing, for the console and for /metrics."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Q, QuerySet

from digests.limits.circuits import Circuit, Scope
from digests.lines import naming, scopes_in
from digests.models import IN_LINE, Attempt, Digest, Feedback, ProviderState
from digests.providers.registry import LoadedProvider, provider_channels, provider_named
from digests.providers.states import states_in_force
from digests.states import State

RATED_ATTEMPTS, RATED_FOR = 10_000, timedelta(days=7)


@dataclass(frozen=True)
class ProviderStatus:
    provider: LoadedProvider
    state: str  # paused, partly_paused, slowed or sending
    pace: float | None  # Calls a second.
    paused_tenants: list[int]
    paused_hosts: list[str]  # Of Web Push.
    due: int  # Digests that wait for a turn.


def waiting_for(provider: LoadedProvider, now: datetime) -> QuerySet[Digest]:
    """Relies on digest_to_send. Not those that quiet hours hold."""
    in_its_line = Digest.objects.filter(IN_LINE, channel=provider.kind.channel, line__regex=naming(provider.name))
    return in_its_line.filter(~Q(state=State.DEFERRED) | Q(due_at__lte=now))


def provider_statuses(now: datetime) -> list[ProviderStatus]:
    states, due = states_in_force(now), Counter[str]()
    waiting = Digest.objects.filter(IN_LINE, due_at__lte=now, lease_until=None)
    for line, count in waiting.values_list("line").annotate(Count("pk")):
        due.update(dict.fromkeys((scope.provider for scope in scopes_in(line)), count))

    found = []
    for name in provider_channels():
        provider, whole = provider_named(name), states.get(Scope(name), Circuit())
        pace = whole.pace(provider.limits, now)
        state = "paused" if whole.is_open(now) else "slowed" if pace and pace == whole.slowed_to else "sending"
        paused = [scope for scope, its in states.items() if scope.provider == name and its.is_open(now)]
        state = "partly_paused" if paused and state == "sending" else state
        tenants, hosts = {each.tenant for each in paused} - {0}, {each.for_any_sender.host for each in paused} - {""}
        found.append(ProviderStatus(provider, state, pace, sorted(tenants), sorted(hosts), due[name]))
    return found


@dataclass(frozen=True)
class Rates:
    """Of a provider's latest messages."""

    messages: int
    bounced: int
    complained: int


def recent_rates(name: str, now: datetime) -> Rates:
    """Relies on attempt_by_time. A message is a call that was accepted, or that was refused for its address."""
    recent = Attempt.objects.filter(provider=name, started_at__gt=now - RATED_FOR).order_by("-started_at")
    latest = Attempt.objects.filter(pk__in=recent.values("pk")[:RATED_ATTEMPTS])
    feedback = Counter(Feedback.objects.filter(attempt__in=latest).values_list("kind", "attempt__outcome"))
    of_kind = {kind: sum(feedback[kind, outcome] for outcome in Attempt.Outcome) for kind in Feedback.Kind}
    bounced = of_kind[Feedback.Kind.BOUNCED]
    accepted = latest.filter(outcome=Attempt.Outcome.SENT).count()
    never_accepted = bounced - feedback[Feedback.Kind.BOUNCED, Attempt.Outcome.SENT]
    return Rates(accepted + never_accepted, bounced, of_kind[Feedback.Kind.COMPLAINED])


def last_error(name: str) -> tuple[ProviderState, Attempt | None] | None:
    """The attempt has the provider's words, unless it has been pruned."""
    state = ProviderState.objects.filter(provider=name, tenant_id=0, host="", error_at__isnull=False).first()
    if state is None:
        return None
    return state, Attempt.objects.filter(digest=state.error_digest or 0, number=state.error_attempt or 0).first()
