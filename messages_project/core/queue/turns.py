"""The order in which due rows are claimed: urgent ones first, then tenants in turn, then a tenant's oldest.

A line's index is ordered by priority, slot, tenant and due time. The slot of a scheduled row is the minute for which it
was scheduled, and all other rows have one slot that is always due. A claim reads only the slots that are due, and jumps
from tenant to tenant in each. So it reads neither a backlog nor the tenants whose work is for later.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import accumulate, chain, zip_longest
from typing import Any, NamedTuple, TypeVar

from django.db import models
from django.db.models.expressions import RawSQL

from messages_project.core.database.sql import Prepared, fetch_unsorted

Row = TypeVar("Row", bound=models.Model)

# While both kinds wait, one ordinary row follows this many urgent ones.
URGENT_IN_A_ROW = 4
# How many rows a claim looks past when others hold their locks.
MOST_PASSED = 500

_WAITING = """
    WITH RECURSIVE slot(is_urgent, begins) AS (
            SELECT is_urgent, (
                SELECT {slot} FROM {table} WHERE {where} AND ({urgent}) = is_urgent AND {slot} <= %(now)s
                ORDER BY 1 LIMIT 1
            ) FROM (VALUES (true), (false)) priority(is_urgent)
        UNION ALL
            SELECT is_urgent, (
                SELECT {slot} FROM {table}
                WHERE {where} AND ({urgent}) = is_urgent AND {slot} > begins AND {slot} <= %(now)s
                ORDER BY 1 LIMIT 1
            ) FROM slot WHERE begins IS NOT NULL
    ), head(is_urgent, begins, lap, last_tenant, tenant, since, is_served, found) AS (
            -- Lap 0 has the tenants after the one who was served last, and lap 1 has the rest.
            SELECT is_urgent, begins, lap, last_tenant, tenant, NULL::timestamptz, false, 0
            FROM slot,
                 LATERAL (SELECT CASE WHEN is_urgent THEN %(after_urgent)s::bigint ELSE %(after)s END) s(served),
                 LATERAL (VALUES (0, served, 9223372036854775807), (1, -1, served)) laps(lap, tenant, last_tenant)
            WHERE begins IS NOT NULL
        UNION ALL
            SELECT is_urgent, begins, lap, last_tenant, next.tenant, next.since, allowed, found + allowed::int
            FROM head, LATERAL (
                SELECT {tenant}, {due} FROM {table}
                WHERE {where} AND ({urgent}) = is_urgent AND {slot} = begins AND {due} <= %(now)s
                  AND {tenant} <= last_tenant AND {tenant} >= CASE
                      WHEN %(only)s::bigint[] IS NULL THEN head.tenant + 1
                      ELSE (%(only)s::bigint[])[width_bucket(head.tenant, %(only)s::bigint[]) + 1]
                  END
                ORDER BY 1, 2 LIMIT 1
            ) next(tenant, since), LATERAL (
                SELECT next.tenant <> ALL(%(without)s::bigint[])
                   AND coalesce(next.tenant = ANY(%(only)s::bigint[]), true)
            ) a(allowed)
            WHERE found < %(depth)s::int
    ), turn AS (
        SELECT is_urgent, tenant, dense_rank() OVER (PARTITION BY is_urgent ORDER BY lap, tenant) AS place,
               array_agg(begins ORDER BY begins) AS slots, array_agg(since ORDER BY begins) AS firsts
        FROM head WHERE is_served GROUP BY is_urgent, lap, tenant, isfinite(begins)
    ), shared AS (
        SELECT *, (%(depth)s::int - 1) / max(place) OVER (PARTITION BY is_urgent) + 1 AS share
        FROM turn WHERE place <= %(depth)s::int
    )
    SELECT oldest.id, tenant, is_urgent, size, number = share FROM shared, LATERAL (
        SELECT due.*, row_number() OVER (ROWS UNBOUNDED PRECEDING) AS number
        FROM unnest(slots, firsts) AS heads(begins, since), LATERAL (
            SELECT {id}, {size}, {due} FROM {table}
            WHERE {where} AND ({urgent}) = is_urgent AND {slot} = begins AND {tenant} = shared.tenant
              AND {due} BETWEEN since AND %(now)s AND {id} <> ALL(%(taken)s::bigint[])
            ORDER BY {order} LIMIT share
        ) due(id, size, at) LIMIT share
    ) oldest
    ORDER BY place, at, number
"""
_KEYS = """
    WITH RECURSIVE head({keys}, is_urgent, begins) AS (
            (SELECT {keys}, {urgent}, {slot} FROM {table} WHERE {where} ORDER BY {keys}, {urgent}, {slot} LIMIT 1)
        UNION ALL
            SELECT next.* FROM head, LATERAL (
                SELECT {keys}, {urgent}, {slot} FROM {table}
                WHERE {where} AND ({keys}, {urgent}) > (head.{head_keys}, is_urgent)
                ORDER BY {keys}, {urgent}, {slot} LIMIT 1
            ) next
    )
    SELECT {keys}, bool_or(is_urgent) FROM head WHERE begins <= %(now)s GROUP BY {keys}
"""


@dataclass(frozen=True)
class Line:
    """Rows that wait for one kind of work. Each field is SQL, so that the index and the claim cannot differ."""

    table: str
    where: str  # It must imply the index's condition, and give one value to each of the `keys`.
    keys: tuple[str, ...] = ()
    id: str = "id"
    tenant: str = "tenant_id"
    urgent: str | None = "urgent"
    due: str = "due_at"
    # Which rows may have been written for a later time. A mistake here costs time, and loses no work.
    timed: str | None = None
    ties: tuple[str, ...] = ()
    size: str = "1"  # What a row counts for, against a claim's `budget`.

    @property
    def _slot(self) -> str:
        minute = f"date_bin('1 minute', {self.due}, 'epoch')"
        return f"CASE WHEN {self.timed} THEN {minute} ELSE '-infinity' END" if self.timed else minute

    def index(self, name: str, condition: models.Q) -> models.Index:
        parts = filter(None, (*self.keys, self.urgent, self._slot, self.tenant, self.due, *self.ties))
        return models.Index(*(RawSQL(part, ()) for part in parts), condition=condition, name=name)

    @cached_property
    def statement(self) -> Prepared:
        derived = {"slot": self._slot, "urgent": self.urgent or "false", "order": ", ".join((self.due, *self.ties))}
        return Prepared(_WAITING.format_map(vars(self) | derived))

    @cached_property
    def newest(self) -> Prepared:
        """Finds one tenant's newest unscheduled row of one priority."""
        return Prepared(f"""
            SELECT {self.id} FROM {self.table} WHERE {self.where} AND {self.urgent} = %(urgent)s
              AND {self._slot} = '-infinity' AND {self.tenant} = %(tenant)s AND {self.due} <= %(now)s
            ORDER BY {self.due} DESC, {self.id} DESC LIMIT 1
        """)

    def keys_in_use(self, condition: str) -> Prepared:
        """Takes the index's condition. Finds the keys under which rows may be due, and whether urgent ones may be."""
        derived = {"keys": ", ".join(self.keys), "head_keys": ", head.".join(self.keys), "slot": self._slot}
        return Prepared(_KEYS.format_map(vars(self) | derived | {"where": condition}))


class _Waiting(NamedTuple):
    id: int
    tenant: int
    is_urgent: bool
    size: int
    has_more_behind: bool


class Turns:
    """Remembers whose turn it is in a line. Each process goes round on its own, so workers share no row for it."""

    def __init__(
        self,
        line: Line,
        /,
        *,
        budget: float = math.inf,
        when_full: Callable[[], object] = lambda: None,
        is_slow: bool = False,
        **parameters: Any,
    ) -> None:
        """The parameters are those of the line's `where`.

        A claim ends at the row with which the sizes reach `budget`, and then calls `when_full`.
        If the work on each row `is_slow`, a tenant that has few rows shares its claim with as few of any other's.
        """
        self.budget, self._when_full = budget, when_full
        self._line, self._is_slow, self._parameters = line, is_slow, parameters
        self._served_last = {True: 0, False: 0}  # The tenant, for urgent and for ordinary work.
        self._urgent_in_a_row = 0

    def claim(
        self,
        lock: Callable[[list[int], int], Sequence[Row]],
        *,
        now: datetime,
        limit: int,
        only: Collection[int] | None = None,
        without: Collection[int] = (),
    ) -> list[Row]:
        """Up to `limit` rows, of `only` these tenants or of all `without` those.

        `lock(ids, count)` locks and returns the first `count` of those rows that are free and still due.
        """
        wanted = {"only": only if only is None else sorted(only), "without": list(without), "now": now}
        claimed: list[Row] = []
        depth, room = limit, self.budget
        while waiting := self._look(depth=depth, taken=[row.pk for row in claimed], **wanted):
            if self._is_slow and any(each.has_more_behind for each in waiting):
                limit = min(limit, len(claimed) + (_until_one_runs_out(waiting) or limit))
            ordered = {each.id: each for each in self._in_order(waiting)}
            before_each = accumulate((each.size for each in ordered.values()), initial=0)
            count = min(limit - len(claimed), sum(size < room for size in before_each))
            locked = {row.pk: row for row in lock(list(ordered), count)}
            for each in ordered.values():
                if each.id in locked and room > 0:
                    claimed.append(locked[each.id])
                    room -= each.size
                    self._note_served(each)
            may_be_more = len(ordered) > count or any(each.has_more_behind for each in waiting)
            if len(claimed) == limit or room <= 0 or not may_be_more:
                break
            if depth >= MOST_PASSED:
                if not claimed:  # The next claim begins with other tenants.
                    self._served_last |= {each.is_urgent: each.tenant for each in waiting}
                break
            depth = min(depth * 8, MOST_PASSED)
        if room <= 0:
            self._when_full()
        return claimed

    def _look(self, **parameters: Any) -> list[_Waiting]:
        position = {"after_urgent": self._served_last[True], "after": self._served_last[False]}
        # Statistics from a quiet time promise one row at most, so sorting a whole backlog would look just as cheap.
        rows = fetch_unsorted(self._line.statement, **self._parameters, **position, **parameters)
        return [_Waiting(*row) for row in rows]

    def _in_order(self, waiting: Sequence[_Waiting]) -> Iterator[_Waiting]:
        urgent = _by_turns(each for each in waiting if each.is_urgent)
        ordinary = _by_turns(each for each in waiting if not each.is_urgent)
        in_a_row = self._urgent_in_a_row
        while urgent and ordinary:
            in_a_row = in_a_row + 1 if in_a_row < URGENT_IN_A_ROW else 0
            yield (urgent if in_a_row else ordinary).popleft()
        yield from urgent or ordinary

    def _note_served(self, row: _Waiting) -> None:
        self._served_last[row.is_urgent] = row.tenant
        self._urgent_in_a_row = self._urgent_in_a_row + 1 if row.is_urgent else 0


def _until_one_runs_out(waiting: Sequence[_Waiting]) -> int:
    """How many rows are served until a tenant has no more, or 0 if each has a backlog. Urgent rows count apart."""
    rows = Counter((each.tenant, each.is_urgent) for each in waiting)
    backlogs = {(each.tenant, each.is_urgent) for each in waiting if each.has_more_behind}
    fewest = min((count for whose, count in rows.items() if whose not in backlogs), default=0)
    return sum(min(count, fewest) for count in rows.values())


def _by_turns(waiting: Iterable[_Waiting]) -> deque[_Waiting]:
    """Each tenant's first, then each tenant's second, and so on."""
    of_tenant: dict[int, list[_Waiting]] = defaultdict(list)
    for each in waiting:
        taken = of_tenant[each.tenant]
        # Timed rows and the others are read apart. Past the end of what was read of one kind, older rows may be unseen.
        if not (taken and taken[-1].has_more_behind):
            taken.append(each)
    return deque(filter(None, chain.from_iterable(zip_longest(*of_tenant.values()))))
