"""Sums of the stored statistics. Nothing here reads an item or an entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import Any, NamedTuple

from messages_project.core.database.sql import fetch


@dataclass(frozen=True)
class Selection:
    tenant_ids: Sequence[int]
    first: date
    last: date
    category: str = ""
    channel: str = ""


class Total(NamedTuple):
    """A key is None where the total is over all its values."""

    tenant_id: Any
    day: Any
    category: Any
    channel: Any
    sent: int
    failed: int
    bounced: int
    skipped: int
    opened: int
    read: int
    clicked: int
    unsubscribed: int


KEYS, MEASURES = Total._fields[:4], Total._fields[4:]
# No rate may pass 100%, though a mail can be clicked or bounce while its sending is unconfirmed.
_AT_MOST = dict.fromkeys(("opened", "read", "clicked", "unsubscribed"), "sent") | {"bounced": "sent + failed"}

# Rows with no category are the metrics' counters.
SELECTED = """
    tenant_id = ANY(%(tenant_ids)s::bigint[]) AND day BETWEEN %(first)s AND %(last)s AND category <> ''
    AND %(category)s IN ('', category) AND %(channel)s IN ('', channel)
"""
_STORED = ", ".join(f"coalesce(max(count) FILTER (WHERE measure = '{name}'), 0) AS {name}" for name in MEASURES)
_SUMS = ", ".join(f"sum(least({name}, {_AT_MOST.get(name, name)}))::bigint" for name in MEASURES)
_TOTALS = f"""
    SELECT {{keys}}, {_SUMS}
    FROM (
        SELECT tenant_id, day, category, channel, {_STORED} FROM publications_statistic WHERE {SELECTED}
        GROUP BY tenant_id, day, category, channel
    ) stored
    GROUP BY GROUPING SETS ({{groupings}})
"""


def totals(selection: Selection, *groupings: Sequence[str]) -> list[Total]:
    """For each grouping of `KEYS`, in one pass and in no order. Totals that are all zero are left out."""
    statement = _TOTALS.format(
        keys=", ".join(key if any(key in each for each in groupings) else "NULL" for key in KEYS),
        groupings=", ".join(f"({', '.join(key for key in KEYS if key in each)})" for each in groupings),
    )
    return [Total(*row) for row in fetch(statement, **vars(selection)) if any(row[len(KEYS) :])]


def ordered_totals(selection: Selection, by: Sequence[str]) -> list[Total]:
    return sorted(totals(selection, by), key=attrgetter(*by))
