"""Removes records. Runs as the maintenance role."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from django.db import transaction

from messages_project.core.database.sql import fetch
from publications.activity.sequencing import lock_head
from publications.models import PendingRecord, Record

KEPT = timedelta(days=30)
ROWS_AT_A_TIME = 5000

# Only from the start of the feed, so that one number says which cursors have missed something.
_OLD_UP_TO = f"""
    SELECT max(position) FROM (
        SELECT position, max(at) OVER (ORDER BY position) AS latest FROM publications_record
        WHERE position > %(after)s ORDER BY position LIMIT {ROWS_AT_A_TIME}
    ) oldest WHERE latest < %(cutoff)s
"""


def remove_old_records(*, now: datetime) -> Iterator[str]:
    """Owns its transactions. Whatever a tenant's `retention` says."""
    removed = after = 0
    while up_to := fetch(_OLD_UP_TO, after=after, cutoff=now - KEPT)[0][0]:
        with transaction.atomic(durable=True):
            head = lock_head(waits=True)
            assert head
            removed += Record.objects.filter(position__gt=after, position__lte=up_to).delete()[0]
            head.pruned_to = after = max(head.pruned_to, up_to)
            head.epoch_ends = {epoch: end for epoch, end in head.epoch_ends.items() if end >= after}
            head.save()
    if removed:
        yield f"activity: removed {removed:,} records"


@transaction.atomic(savepoint=False)
def hide_pending_records(**whose: Collection[int]) -> None:
    """Joins the caller's transaction, or owns one. They are still counted, and never listed. Delete the others next."""
    lock_head(waits=True)
    PendingRecord.objects.filter(**whose).update(type="", person=None, details=None)
