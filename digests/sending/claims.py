"""Takes digests that are due to be sent, by taking their people's locks."""

from collections.abc import Collection, Hashable
from datetime import datetime
from functools import cache, partial

from audiences.models import Person
from audiences.routing.cohorts import tenant_at
from audiences.suppressions import IS_SUPPRESSED
from digests.models import TO_SEND, Digest, Render
from digests.states import SENDABLE
from digests.transitions import lock_people_of
from messages_project.core.database.sql import Prepared, columns, fetch, instance
from messages_project.core.queue.turns import Turns

_READ_AGAIN = Prepared(f"""
    SELECT {columns(Digest, "d")}, {columns(Person, "p")}, {columns(Render, "r")},
           (SELECT xmin::text FROM audiences_tenant WHERE id = d.tenant_id), {IS_SUPPRESSED}
    FROM digests_digest d JOIN audiences_person p ON p.id = d.person_id,
         LATERAL (SELECT * FROM digests_render WHERE digest_id = d.id ORDER BY id DESC LIMIT 1) r
    WHERE d.id = ANY(%(digests)s::bigint[]) AND d.state = ANY(%(states)s::text[]) AND d.due_at <= %(now)s
""")
_STATES = [state.value for state in SENDABLE]


def claim_due(
    channel: str,
    among: list[int] | None,
    *,
    limit: int,
    now: datetime,
    only: Collection[int] | None = None,
    without: Collection[int] = (),
    group: Hashable = None,
) -> list[Digest]:
    """Each comes with its tenant, its person, its latest render and `mail_is_suppressed`.

    It serves `only` these tenants, or all of them `without` those, and reads no backlog of the others. Claims that
    serve different sets of tenants each name their own `group`, so that one does not move the turn in another.
    With `among`, it takes those digests, whoever's turn it is.
    """
    lock = partial(_lock, now=now)
    if among is not None:
        return lock(among, limit)
    return _turns(channel, group).claim(lock, now=now, limit=limit, only=only, without=without)


@cache
def _turns(channel: str, group: Hashable) -> Turns:
    return Turns(TO_SEND, channel=channel)


def _lock(ids: list[int], count: int, *, now: datetime) -> list[Digest]:
    claimed = []
    # Read again under the locks, since another worker may have got to one first.
    for row in fetch(_READ_AGAIN, digests=lock_people_of(ids, count), states=_STATES, now=now):
        values = iter(row)
        digest = instance(Digest, values)
        digest.person, digest.latest_render = instance(Person, values), instance(Render, values)
        digest.tenant = tenant_at(digest.tenant_id, next(values))
        digest.mail_is_suppressed = next(values)
        claimed.append(digest)
    return claimed
