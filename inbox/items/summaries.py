"""A digest as one item of the inbox."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import transaction

from audiences.locks import lock_people
from inbox.items.changes import add_summary_item
from inbox.models import Summary, SummaryEntry
from publications.models import Delivery


@transaction.atomic(durable=True)
def add_summary(
    person_id: int,
    *,
    token: str,
    mode: str,
    publication_ids: Sequence[int],
    shown: int,
    now: datetime,
    overflow: Mapping[str, Any] | None = None,
) -> bool:
    """Owns its transaction. False if nothing is left of it. A second call with the same token changes nothing."""
    if not lock_people([person_id]):
        return False
    if Summary.objects.filter(token=token).exists():
        return True
    # Read under the lock: the sweep of anything withdrawn later has yet to reach this person.
    standing = set(Delivery.objects.filter(pk__in=publication_ids, withdrawn_at=None).values_list("pk", flat=True))
    if not standing:
        return False
    item_id = add_summary_item(person_id, now=now)
    spilled = {"spilled": overflow["total"], "spilled_send_at": overflow["send_at"]} if overflow else {}
    Summary.objects.create(item_id=item_id, token=token, mode=mode, **spilled)
    SummaryEntry.objects.bulk_create(
        SummaryEntry(item_id=item_id, person_id=person_id, publication_id=publication_id, shown=place < shown)
        for place, publication_id in enumerate(publication_ids)
        if publication_id in standing
    )
    return True
