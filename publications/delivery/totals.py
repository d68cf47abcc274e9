"""A delivery's own totals, which its record and the statistics take in place of a row for each person."""

from collections import Counter
from datetime import date, datetime
from typing import cast

from audiences.routing.channels import EMAIL, INBOX
from messages_project.core.zones import zone
from publications.activity.writing import Key
from publications.delivery.outcomes import count_outcomes
from publications.delivery.sinks import Share
from publications.models import Delivery


def day_of(effective_at: datetime, timezone: str) -> date:
    return effective_at.astimezone(zone(timezone)).date()


def totals_of(delivery: Delivery) -> dict[str, dict[str, int]]:
    """By channel and outcome. One that an earlier release began has none stored, so its rows are counted."""
    if delivery.totals is None:
        delivery.totals = {INBOX.name: {}, EMAIL.name: {}}
        if delivery.processed:
            delivery.totals |= count_outcomes([delivery])
    return cast("dict[str, dict[str, int]]", delivery.totals)


def outcome_of(share: Share, now: datetime) -> str:
    if share.is_inbox_item:
        return "unread"
    return "pending" if share.mode_at(now) == "instant" else "buffered"


class BatchCounts(Counter[Key]):
    """What one transaction of fanout adds to the statistics."""

    def add(self, delivery: Delivery, category: str, channel: str, outcome: str, people: int) -> None:
        """Before the people count as processed. What joins a digest is counted when that ends."""
        outcomes = totals_of(delivery).setdefault(channel, {})
        outcomes[outcome] = outcomes.get(outcome, 0) + people
        if delivery.day and outcome not in ("pending", "buffered"):
            measure = "sent" if outcome == "unread" else "skipped"
            self[Key(delivery.tenant_id or 0, delivery.day, category, channel, measure)] += people
