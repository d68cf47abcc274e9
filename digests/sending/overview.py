"""How each provider is doing, for the console and for /metrics."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count

from audiences.models import Tenant
from audiences.routing.channels import CHANNELS
from digests.models import Attempt, Digest, Feedback, ProviderState
from digests.pacing import Pacing
from digests.providers.registry import LoadedProvider, provider_channels, provider_named, providers_of
from digests.providers.states import Scope, states_in_force
from digests.states import SENDABLE

RATED_ATTEMPTS, RATED_FOR = 10_000, timedelta(days=7)


@dataclass(frozen=True)
class ProviderStatus:
    provider: LoadedProvider
    state: str  # paused, slowed or sending
    pace: float | None  # Calls a second.
    paused_tenants: list[int]
    paused_hosts: list[str]  # Of Web Push.
    due: int  # Digests that wait for a turn.


def provider_statuses(now: datetime) -> list[ProviderStatus]:
    states, channels = states_in_force(now), provider_channels()
    waiting = Digest.objects.filter(
        channel__in=set(channels.values()), state__in=SENDABLE, due_at__lte=now, lease_until=None
    )
    counts = list(waiting.values_list("tenant", "channel").annotate(Count("pk")))
    tenants = Tenant.objects.only("providers").in_bulk({tenant for tenant, _, _ in counts})
    due: Counter[str] = Counter()
    for tenant, channel, count in counts:
        due.update(dict.fromkeys(providers_of(tenants[tenant], CHANNELS[channel]), count))

    found = []
    for name in channels:
        provider, pacing = provider_named(name), states.get(Scope(name), Pacing())
        pace = pacing.pace(provider.limits, now)
        state = "paused" if pacing.circuit_open_until else "slowed" if pace and pace == pacing.slowed_to else "sending"
        broken = [key for key, its in states.items() if key.provider == name and its.circuit_open_until]
        tenant_ids, hosts = [key.tenant for key in broken if key.tenant], sorted(key.host for key in broken if key.host)
        found.append(ProviderStatus(provider, state, pace, tenant_ids, hosts, due[name]))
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
