"""The rows in which all workers keep a provider's pace and circuit. Their locks are taken after any person's."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from pydantic_core import to_json

from digests.pacing import Pacing
from messages_project.core.database.sql import Prepared, execute, fetch

# A tenant's or a host's trouble is forgotten after this long without a call.
REMEMBERED_FOR = timedelta(minutes=15)


class Scope(NamedTuple):
    """A whole provider, or one tenant's or one host's use of it."""

    provider: str
    tenant: int = 0
    host: str = ""

    @property
    def is_whole(self) -> bool:
        return not (self.tenant or self.host)


# Relies on provider_state_in_force.
_IN_FORCE = Prepared("""
    SELECT provider, tenant_id, host, pacing::text FROM digests_providerstate WHERE in_force_until > %(now)s
""")
# The update takes the lock of a row that is there, and returns it as its last writer left it.
_LOCK = Prepared("""
    INSERT INTO digests_providerstate AS state (provider, tenant_id, host, pacing, in_force_until)
    SELECT provider, tenant, host, '{}', %(now)s
    FROM json_to_recordset(%(scopes)s) AS scope(provider text, tenant bigint, host text) ORDER BY 1, 2, 3
    ON CONFLICT (provider, tenant_id, host) DO UPDATE SET provider = state.provider
    RETURNING provider, tenant_id, host, CASE WHEN in_force_until > %(now)s THEN pacing::text ELSE '{}' END
""")
_SAVE = Prepared("""
    UPDATE digests_providerstate state SET pacing = given.pacing, in_force_until = given.until
    FROM json_to_recordset(%(rows)s) AS given(provider text, tenant bigint, host text, pacing jsonb, until timestamptz)
    WHERE (state.provider, state.tenant_id, state.host) = (given.provider, given.tenant, given.host)
""")


def _states(rows: Iterable[tuple[str, int, str, str]]) -> dict[Scope, Pacing]:
    return {Scope(provider, tenant, host): Pacing.model_validate_json(held) for provider, tenant, host, held in rows}


def states_in_force(now: datetime) -> dict[Scope, Pacing]:
    """A scope that is missing is in no trouble, and has no turn or connection taken."""
    return _states(fetch(_IN_FORCE, now=now))


def lock_states(scopes: Collection[Scope], now: datetime) -> dict[Scope, Pacing]:
    if not scopes:
        return {}
    return _states(fetch(_LOCK, scopes=to_json([scope._asdict() for scope in set(scopes)]).decode(), now=now))


def _in_force_until(scope: Scope, pacing: Pacing, now: datetime) -> datetime:
    if pacing.circuit_open_until and scope.is_whole:
        return datetime.max.replace(tzinfo=now.tzinfo, hour=0)
    if pacing.is_troubled():
        return max(now, pacing.circuit_open_until or now, pacing.next_turn or now) + REMEMBERED_FOR
    # A second later, so that a turn which is taken late still follows the one before.
    return max(now, pacing.next_turn or now, *(each.until for each in pacing.connections)) + timedelta(seconds=1)


def save_states(states: dict[Scope, Pacing], now: datetime) -> None:
    rows = [
        scope._asdict() | {"pacing": pacing, "until": _in_force_until(scope, pacing, now)}
        for scope, pacing in states.items()
    ]
    if rows:
        execute(_SAVE, rows=to_json(rows).decode())


@contextmanager
def changing_states(scopes: Collection[Scope], now: datetime) -> Iterator[dict[Scope, Pacing]]:
    """Owns its transaction, or joins the caller's."""
    with transaction.atomic(savepoint=False):
        yield (states := lock_states(scopes, now))
        save_states(states, now)
