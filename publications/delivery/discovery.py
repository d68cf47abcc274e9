"""Freezes an audience as batches of people, and looks again when an incomplete directory changes."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from audiences.directory.settings import DirectoryState, directory_states
from audiences.names import fold
from messages_project.core.database.sql import Prepared, fetch
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from publications.delivery.ownership import StepLine, move_on, save_progress
from publications.models import Delivery, Publication

BATCH_SIZE = 1000
MAX_AUDIENCE = 2_000_000
RETRY_FOR = timedelta(hours=24)

Reason, NextStep = Delivery.Reason, Delivery.NextStep


class _Wanted(NamedTuple):
    delivery: int
    tenant: int | None
    kind: str  # person, group, role, everyone, watchers or except
    name: str  # As the publisher spelled it.
    key: str | None  # None matches nothing.


_WANTED = """
    wanted AS (
        SELECT (w ->> 0)::bigint AS delivery, (w ->> 1)::bigint AS tenant,
               w ->> 2 AS kind, w ->> 3 AS name, w ->> 4 AS key
        FROM jsonb_array_elements(%(wanted)s) w
    )
"""
_GROUP = "SELECT id FROM audiences_group WHERE tenant_id = w.tenant AND kind = w.kind AND key = w.key"
_PERSON = "SELECT id FROM audiences_person WHERE tenant_id = w.tenant AND external_id = w.key"
# Who one wanted name stands for. Someone named outright counts even if inactive, so that their outcome says so.
# Lateral and scalar subqueries keep this on the unique indexes, whatever the statistics say.
_PEOPLE_BEHIND = f"""
        {_PERSON} AND w.kind = 'person'
    UNION ALL
        SELECT id FROM audiences_person WHERE w.kind = 'everyone' AND tenant_id = w.tenant AND active AND NOT guest
    UNION ALL
        SELECT person_id FROM audiences_membership
        WHERE w.kind IN ('group', 'role') AND group_id = ({_GROUP})
          AND (SELECT active AND NOT guest FROM audiences_person WHERE id = person_id)
    UNION ALL
        SELECT person_id FROM publications_watcher
        WHERE w.kind = 'watchers' AND subject = w.key AND tenant_id = w.tenant
          AND (SELECT active FROM audiences_person WHERE id = person_id)
"""

_LARGE = Prepared(f"""
    WITH {_WANTED}
    SELECT delivery FROM wanted w, LATERAL ({_PEOPLE_BEHIND} LIMIT %(size)s + 1) person
    GROUP BY delivery HAVING count(*) > %(size)s
""")

# Who is meant and in no batch yet, and which names stand for nobody.
_FOUND = f"""
    {_WANTED}, newcomer AS (
            SELECT delivery, id FROM wanted w, LATERAL ({_PEOPLE_BEHIND}) person
        EXCEPT (
                SELECT delivery, ({_PERSON}) FROM wanted w WHERE kind = 'except'
            UNION ALL
                SELECT delivery_id, unnest(people) FROM publications_batch
                WHERE delivery_id = ANY(%(deliveries)s::bigint[])
        )
    ), total AS (
        SELECT delivery, array_agg(id ORDER BY id) AS ids, count(*)::int AS people,
               (count(*)::int - 1) / %(size)s + 1 AS batches
        FROM newcomer GROUP BY delivery
    ), unknown AS (
        SELECT delivery, array_agg(DISTINCT name) FILTER (WHERE kind = 'person') AS people,
                         array_agg(DISTINCT name) FILTER (WHERE kind = 'group') AS groups
        FROM wanted w
        WHERE CASE kind WHEN 'person' THEN ({_PERSON}) IS NULL WHEN 'group' THEN ({_GROUP}) IS NULL END
        GROUP BY delivery
    )
"""
_RESULTS = """
    coalesce(total.people, 0), coalesce(total.batches, 0), unknown.people, unknown.groups
    FROM unnest(%(deliveries)s::bigint[]) delivery LEFT JOIN total USING (delivery) LEFT JOIN unknown USING (delivery)
"""
_LOOK_AHEAD = f"WITH {_FOUND} SELECT CASE WHEN total.people <= %(most)s THEN ids END, {_RESULTS}"
# One statement, so one snapshot of the directory.
_FREEZE = Prepared(f"""
    WITH {_FOUND}, stored AS (
        INSERT INTO publications_batch (delivery_id, number, people)
        SELECT delivery, so_far.batches_made + number, ids[number * %(size)s + 1 : (number + 1) * %(size)s]
        FROM total, generate_series(0, total.batches - 1) number, LATERAL (
            SELECT batches_made, audience FROM publications_delivery WHERE publication_id = delivery OFFSET 0
        ) so_far
        WHERE so_far.audience + total.people <= %(most)s
    )
    SELECT delivery, {_RESULTS}
""")

# A broadcast has an actor only to show: the same id may be another person in each tenant.
_AUDIENCES = Prepared("""
    SELECT id, subject, CASE WHEN parent_id IS NULL THEN actor ->> 'id' END,
           CASE WHEN %(most_names)s::int IS NULL OR %(most_names)s::int >= (
        SELECT coalesce(sum(jsonb_array_length(audience -> list)), 0)
        FROM unnest('{people, groups, roles, except}'::text[]) list
    ) THEN audience::text END
    FROM publications_publication WHERE id = ANY(%(ids)s::bigint[])
""")

_TURNED_UP = Prepared(f"""
    WITH {_WANTED}
    SELECT DISTINCT delivery FROM wanted w
    WHERE CASE kind WHEN 'person' THEN ({_PERSON}) IS NOT NULL WHEN 'group' THEN ({_GROUP}) IS NOT NULL END
""")

# A claim takes 100 kB of stored audiences. One that may stand for many people counts for 2 kB more.
_AUDIENCE_BYTES = """(
    SELECT CASE WHEN pg_column_size(p.audience) < 2000 AND NOT p.audience ?| '{groups, roles, everyone, watchers}'
                THEN 0 ELSE 2000 END + pg_column_size(p.audience)
    FROM publications_publication p WHERE p.id = publication_id
)"""
_NEW = StepLine(NextStep.DISCOVER, limit=100, size=_AUDIENCE_BYTES, budget=100_000)
_FOUND_LARGE = StepLine(NextStep.DISCOVER_LARGE)


def discover(*, now: datetime) -> int:
    """Owns its transaction. Hands a large audience to another queue, so that no small one waits for it."""
    return _NEW.work(partial(_discover, now=now), now=now)


def discover_large(*, now: datetime) -> int:
    """Owns its transaction."""
    return _FOUND_LARGE.work(partial(_discover, now=now), now=now)


def look_ahead(publication: Publication, *, now: datetime) -> tuple[Delivery, list[int]]:
    """Stores nothing. For a publication that is not stored either: its delivery after discovery, and its people."""
    delivery = Delivery(publication_id=0, tenant_id=publication.tenant_id, audience=0, batches_made=0, batches_done=0)
    [directory] = directory_states([delivery.tenant_id or 0], now=now).values()
    names = _wanted(delivery, publication.audience, directory, publication.subject, (publication.actor or {}).get("id"))
    [(people, *found)] = fetch(
        _LOOK_AHEAD, wanted=to_json(list(names)).decode(), deliveries=[0], size=BATCH_SIZE, most=MAX_AUDIENCE
    )
    _record(delivery, directory, _Found(*found), now)
    return delivery, people or []


def with_names_found(deliveries: Sequence[Delivery], directories: Mapping[int, DirectoryState]) -> set[int]:
    """Those for which a name that was unknown now stands for a person or a group. `directories` is by tenant."""
    names = [name for each in deliveries for name in _wanted(each, {}, directories[each.tenant_id or 0])]
    return {delivery for (delivery,) in fetch(_TURNED_UP, wanted=to_json(names).decode())}


def _wanted(
    delivery: Delivery,
    audience: dict[str, Any],
    directory: DirectoryState,
    subject: str | None = None,
    actor: str | None = None,
) -> Iterator[_Wanted]:
    wanted = partial(_Wanted, delivery.pk, delivery.tenant_id)
    excepted = set(audience.get("except", ()))
    if actor and actor not in audience.get("people", ()):
        excepted.add(actor)
    if delivery.reason == Reason.UNKNOWN_RECIPIENTS:
        audience = delivery.unknown or {}
    for name in excepted:
        yield wanted("except", name, name)
    for name in set(audience.get("people", ())) - excepted:
        yield wanted("person", name, name)
    for name in set(audience.get("roles", ())):
        yield wanted("role", name, fold(name))
    for name in set(audience.get("groups", ())):
        yield wanted("group", name, fold(name) if directory.settings.approves(name) else None)
    if audience.get("everyone"):
        yield wanted("everyone", "", None)
    if audience.get("watchers"):
        yield wanted("watchers", "", subject)


def _large_among(wanted: dict[int, list[_Wanted]]) -> set[int]:
    wide = [name for names in wanted.values() for name in names if name.kind not in ("person", "except")]
    if not wide:
        return set()
    return {delivery for (delivery,) in fetch(_LARGE, wanted=to_json(wide).decode(), size=BATCH_SIZE)}


def _discover(deliveries: Sequence[Delivery], *, now: datetime) -> None:
    by_id = {delivery.pk: delivery for delivery in deliveries}
    # Read before the audience: a version that is too old only causes one more look.
    states = directory_states({delivery.tenant_id or 0 for delivery in deliveries}, now=now)
    directories = {delivery.pk: states[delivery.tenant_id or 0] for delivery in deliveries}
    may_hand_over = deliveries[0].step == NextStep.DISCOVER
    # A long list of names is left unread, since reading it is most of the work.
    audiences = fetch(_AUDIENCES, ids=list(by_id), most_names=BATCH_SIZE if may_hand_over else None)
    wanted = {
        pk: list(_wanted(by_id[pk], from_json(text), directories[pk], subject, actor))
        for pk, subject, actor, text in audiences
        if text
    }

    for pk in (by_id.keys() - wanted.keys() | _large_among(wanted)) if may_hand_over else ():
        by_id[pk].step = NextStep.DISCOVER_LARGE
        wanted.pop(pk, None)
        wake_after_commit(Queue.DISCOVERY)

    names = to_json([name for names in wanted.values() for name in names]).decode()
    for pk, *found in fetch(_FREEZE, wanted=names, deliveries=list(wanted), size=BATCH_SIZE, most=MAX_AUDIENCE):
        if by_id[pk].step == NextStep.DISCOVER_LARGE:
            wake_after_commit(Queue.DELIVERY)
        _record(by_id[pk], directories[pk], _Found(*found), now)
    save_progress(deliveries)


class _Found(NamedTuple):
    people: int
    batches: int
    unknown_people: list[str] | None
    unknown_groups: list[str] | None


def _record(delivery: Delivery, directory: DirectoryState, found: _Found, now: datetime) -> None:
    if delivery.audience + found.people > MAX_AUDIENCE:
        delivery.reason = Reason.TOO_LARGE
    else:
        delivery.audience += found.people
        delivery.batches_made += found.batches
        # An incomplete directory may hold only part of a missing group, so those names stay missing.
        if directory.is_complete or delivery.reason != Reason.UNKNOWN_RECIPIENTS:
            unknown = {"people": found.unknown_people or [], "groups": found.unknown_groups or []}
            delivery.unknown = unknown if any(unknown.values()) else None
            lack = Reason.UNKNOWN_RECIPIENTS if delivery.unknown else None
            delivery.reason = lack if directory.is_complete else Reason.DIRECTORY_INCOMPLETE
    delivery.directory_version = directory.version
    if delivery.reason and not delivery.retry_until:
        delivery.retry_until = now + RETRY_FOR
    move_on(delivery, now)
