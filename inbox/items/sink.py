"""The inbox's side of fanout."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from audiences.routing.channels import INBOX
from inbox.items.changes import add_items, change_items
from inbox.items.queries import HAS_STANDING_ENTRY
from inbox.items.thread_totals import follow_actors
from messages_project.core.database.sql import execute, fetch
from publications.delivery.sinks import Counted, Holders, Share, Withdrawal, as_pairs
from publications.models import Delivery

# Each item that showed a withdrawn publication, and whether it has anything else to show.
# Relies on a_person_gets_a_publication_once and summary_entry_by_publication.
_AFFECTED = f"""
    SELECT DISTINCT item_id, remains
    FROM unnest(%(publications)s::bigint[], %(people)s::bigint[]) AS pair(publication, person), LATERAL (
            SELECT id AS item_id, false AS remains FROM inbox_item
            WHERE publication_id = publication AND person_id = person
        UNION ALL
            SELECT item_id, {HAS_STANDING_ENTRY} FROM inbox_summaryentry entry
            WHERE publication_id = publication AND person_id = person
    ) affected
"""
# Each item that shows a publication, and relies on the same.
_SHOWING = """
    SELECT DISTINCT item_id
    FROM unnest(%(publications)s::bigint[], %(people)s::bigint[]) AS pair(publication, person), LATERAL (
            SELECT id AS item_id FROM inbox_item
            WHERE publication_id = publication AND person_id = person AND removed_at IS NULL
        UNION ALL
            SELECT item_id FROM inbox_summaryentry entry
            WHERE publication_id = publication AND person_id = person AND shown
              AND (SELECT removed_at IS NULL FROM inbox_item WHERE id = entry.item_id)
    ) showing
"""
_CALM = "UPDATE inbox_item SET urgent = false WHERE id = ANY(%(ids)s::bigint[]) AND urgent"
_BY_STATUS = """
    SELECT publication_id, status, count(*) FROM inbox_item WHERE publication_id = ANY(%(ids)s::bigint[])
    GROUP BY publication_id, status
"""


def _showing(holders: Sequence[Holders]) -> list[int]:
    return [item for (item,) in fetch(_SHOWING, **as_pairs(holders))]


class InboxSink:
    def deliver(self, shares: Sequence[Share], *, now: datetime) -> None:
        add_items(**as_pairs(share for share in shares if share.is_inbox_item), now=now)

    def withdraw(self, withdrawals: Sequence[Withdrawal], *, now: datetime) -> None:
        affected = fetch(_AFFECTED, **as_pairs(withdrawals))
        gone = [item for item, remains in affected if not remains]
        change_items(gone, now=now, stamp=["removed_at"], clear=["snoozed_until"])
        change_items([item for item, remains in affected if remains], now=now)

    def correct(self, holders: Sequence[Holders], correction_id: int, *, now: datetime) -> Mapping[str, int]:
        follow_actors(holders)
        change_items(_showing(holders), now=now)
        return {}  # An item holds no text, so none is out of date.

    def resolve(self, holders: Sequence[Holders], *, now: datetime) -> None:
        execute(_CALM, ids=(items := _showing(holders)))
        change_items(items, now=now)

    def outcomes(self, deliveries: Mapping[int, Delivery]) -> Iterable[Counted]:
        for pk, status, people in fetch(_BY_STATUS, ids=list(deliveries)):
            yield Counted(pk, INBOX.name, item_outcome(status, deliveries[pk]), people)


def item_outcome(status: str, delivery: Delivery) -> str:
    return delivery.state if delivery.withdrawn_at else status
