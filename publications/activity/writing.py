"""Records and counts are written in the transaction of what they report. Writers share no row and no lock."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from pydantic_core import to_json

from messages_project.core.database.sql import execute
from publications.models import PendingRecord

# Each is followed by a query for its rows, so that it can share a statement with what it reports.
INSERT_RECORDS = """
    INSERT INTO publications_pendingrecord (type, at, tenant_id, person_id, channel, publications, measure, details)
"""
INSERT_COUNTS = "INSERT INTO publications_pendingcount (publication_id, channel, measure, count)"
# Takes `as_rows`.
INSERT_GIVEN_COUNTS = """
    INSERT INTO publications_pendingcount (tenant_id, day, category, channel, measure, count)
    SELECT tenant_id, day, category, channel, measure, count
    FROM json_populate_recordset(NULL::publications_pendingcount, %(counts)s)
"""


class Key(NamedTuple):
    """Of a statistic."""

    tenant_id: int
    day: date
    category: str
    channel: str
    measure: str


def counter(tenant_id: int, channel: str, name: str, label: str, now: datetime) -> Key:
    """For the metrics, which count by the day in UTC on which a thing happened."""
    return Key(tenant_id, now.astimezone(UTC).date(), "", channel, f"{name} {label}")


def as_rows(counts: Mapping[Key, int]) -> str:
    return to_json([key._asdict() | {"count": count} for key, count in counts.items()]).decode()


def add_counts(counts: Mapping[Key, int]) -> None:
    execute(INSERT_GIVEN_COUNTS, counts=as_rows(counts))


def record(
    type: str,
    *,
    tenant_id: int,
    person_id: int,
    channel: str,
    publications: Sequence[int] = (),
    details: Mapping[str, Any] | None = None,
    now: datetime,
) -> None:
    """Joins the transaction of what it reports."""
    PendingRecord.objects.create(
        type=type,
        at=now,
        tenant_id=tenant_id,
        person_id=person_id,
        channel=channel,
        publications=list(publications),
        details=details,
    )
