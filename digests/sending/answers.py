"""What a call's answer does to its provider's pace and circuit."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from digests.channels import Result
from digests.models import Attempt, Digest, ProviderState
from digests.pacing import FailureKind, Pacing
from digests.providers.registry import LoadedProvider
from digests.providers.states import Scope, changing_states
from digests.sending.admission import WORKER, Ticket, scopes_of
from messages_project.core.queue.work import storable


def update_pacing(ticket: Ticket, digest: Digest, result: Result, *, now: datetime) -> None:
    """Owns its transaction. A success writes nothing, unless the provider was in trouble or counts connections."""
    whole, of_tenant, *of_host = scopes_of(digest, ticket.destination)
    server = of_host[0] if of_host else whole
    is_error = result.outcome != Attempt.Outcome.SENT and result.failure != FailureKind.GONE
    scopes = {
        *ticket.watched,
        *([whole, of_tenant if result.failure == FailureKind.REFUSED else server] if is_error else []),
    }
    if not scopes:
        return
    with changing_states(scopes, now) as states:
        for scope, pacing in states.items():
            pacing.end_call(digest.pk, now)
            if scope == server:
                _update_server(pacing, ticket, scope, result, now)
            elif scope == of_tenant:
                _update_tenant(pacing, digest, result, now, is_probe=scope in ticket.probing)
            elif scope in ticket.probing:
                pacing.close_circuit()
        if is_error:
            # The provider's words may name the person, so they stay in the attempt, which is erased with them.
            ProviderState.objects.filter(provider=whole.provider, tenant_id=0, host="").update(
                error=storable(result.cause), error_at=now, error_digest=digest.pk, error_attempt=digest.attempts_made
            )


def _update_server(pacing: Pacing, ticket: Ticket, scope: Scope, result: Result, now: datetime) -> None:
    is_probe, limits = scope in ticket.probing, ticket.provider.limits
    if result.failure == FailureKind.UNREACHABLE or result.retry_after:
        pacing.open_circuit(now, is_probe=is_probe, length=result.retry_after)
    elif result.failure == FailureKind.NO_ANSWER:
        pacing.note_unanswered(now, is_probe=is_probe)
    else:
        if is_probe or not pacing.circuit_open_until:
            pacing.close_circuit()
        if result.failure == FailureKind.TOO_FAST:
            accepted = 0 if pacing.pace(limits, now) else _accepted_in_the_last_second(scope.provider, now)
            pacing.slow_down(limits, began=ticket.began, now=now, accepted_a_second=accepted)
        elif result.outcome == Attempt.Outcome.SENT:
            pacing.speed_up(limits, now)


def _update_tenant(pacing: Pacing, digest: Digest, result: Result, now: datetime, *, is_probe: bool) -> None:
    if result.failure == FailureKind.REFUSED:
        pacing.note_refusal(digest.person_id, now, is_probe=is_probe)
    elif result.outcome == Attempt.Outcome.SENT:
        pacing.close_circuit()
    elif is_probe:  # It showed nothing either way, so the next digest may try.
        pacing.circuit_open_until = now


def _accepted_in_the_last_second(provider: str, now: datetime) -> int:
    """Relies on attempt_by_time. Calls that are still under way count, since most of them will be accepted."""
    recent = Attempt.objects.filter(started_at__gt=now - timedelta(seconds=1), provider=provider)
    return recent.exclude(outcome=Attempt.Outcome.FAILED).count() - 1


def prolong_ticket(ticket: Ticket, digest: Digest, until: datetime, *, now: datetime) -> None:
    """Owns its transaction."""
    with changing_states(ticket.watched, now) as states:
        for scope, pacing in states.items():
            pacing.prolong_call(digest.pk, until, is_probe=scope in ticket.probing)


def release_connections(closed: Mapping[LoadedProvider, int], *, now: datetime) -> None:
    """Owns its transaction. Another worker may now open as many."""
    counted = {Scope(provider.name): count for provider, count in closed.items() if provider.limits.connections}
    if counted:
        with changing_states(counted, now) as states:
            for scope, pacing in states.items():
                pacing.close_connections(WORKER, counted[scope])
