"""The time, by the database's clock.

Leases, due times and backoffs are written by one machine and read by another. By its own clock, a worker that is a
minute ahead would take over every lease, and send everything early.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from django.utils import timezone

_correction = timedelta(0)


def now() -> datetime:
    """It makes no query."""
    return timezone.now() + _correction


def synchronize(read_database_clock: Callable[[], datetime]) -> None:
    """Moves no further than the reading proves necessary, so a slow answer does not disturb a clock that is right."""
    global _correction
    asked = datetime.now(UTC)
    reading = read_database_clock()
    answered = datetime.now(UTC)
    _correction = max(reading - answered, min(_correction, reading - asked))
