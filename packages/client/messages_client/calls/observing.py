"""The routes that tell what happened: the activity, the statistics and the audit log."""

import math
from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from typing import TypeVar

from messages_client.activity import ActivityPage, Record, Statistics, StatisticsRow
from messages_client.answers import AuditLogPage, Page
from messages_client.calls.base import Call, Calls, Listing, Names, Pages, listed_names
from messages_client.contract import MOST_RECORDS_IN_A_PAGE, Route
from messages_client.transport import Steps, read

T = TypeVar("T")


def _filters(tenants: Names, types: Names) -> dict[str, object]:
    return {"tenant": listed_names("tenants", tenants), "type": listed_names("types", types)}


class Observing(Calls):
    @Call
    def activity(
        self,
        *,
        cursor: str | None = None,
        tenants: Names = None,
        types: Names = None,
        limit: int = MOST_RECORDS_IN_A_PAGE,
    ) -> Steps[ActivityPage]:
        """One page, oldest first. `cursor` is a page's or a record's; with none it begins at the oldest record."""
        if not 1 <= limit <= MOST_RECORDS_IN_A_PAGE:
            raise ValueError(f"`limit` must be from 1 to {MOST_RECORDS_IN_A_PAGE:,}.")
        return self._activity(cursor, _filters(tenants, types), limit, never_give_up=False)

    @Listing
    def follow_activity(
        self,
        *,
        cursor: str | None = None,
        tenants: Names = None,
        types: Names = None,
        until_caught_up: bool = False,
        poll_interval: float = 1,
    ) -> Pages[Record]:
        """Each record after `cursor`, once and in order. Store a record's `cursor` when you have dealt with it.

        It waits for new records, and through any outage. With `until_caught_up` it ends when there are no more, and
        gives up as other calls do. It raises `CursorExpired` if the server no longer has all that follows the cursor.
        """
        filters = _filters(tenants, types)
        return self._following(cursor, filters, until_caught_up, poll_interval, lambda page: page.items)

    @Listing
    def follow_activity_pages(
        self,
        *,
        cursor: str | None = None,
        tenants: Names = None,
        types: Names = None,
        until_caught_up: bool = False,
        poll_interval: float = 1,
    ) -> Pages[ActivityPage]:
        """As `follow_activity`, a page at a time. An empty one comes only if it has a newer cursor to store."""
        return self._following(cursor, _filters(tenants, types), until_caught_up, poll_interval, lambda page: [page])

    def _following(
        self,
        first: str | None,
        filters: Mapping[str, object],
        until_caught_up: bool,
        poll_interval: float,
        items_of: Callable[[ActivityPage], list[T]],
    ) -> Pages[T]:
        if not 0 < poll_interval < math.inf:
            raise ValueError("`poll_interval` must be a number of seconds above 0.")
        has_caught_up = False

        def page_at(cursor: str | None) -> Steps[Page[T]]:
            nonlocal has_caught_up
            if has_caught_up:
                yield poll_interval
            cursor = cursor or first
            page = yield from self._activity(cursor, filters, MOST_RECORDS_IN_A_PAGE, never_give_up=not until_caught_up)
            has_caught_up = not page.more
            items = items_of(page) if page.items or page.cursor != cursor else []
            return Page(items, None if has_caught_up and until_caught_up else page.cursor)

        return page_at

    def _activity(
        self, cursor: str | None, filters: Mapping[str, object], limit: int, *, never_give_up: bool
    ) -> Steps[ActivityPage]:
        query = {**filters, "cursor": cursor or None, "limit": limit, "cursors": "true"}
        return self._transport.call(
            Route.ACTIVITY, partial(read, ActivityPage), query=query, never_give_up=never_give_up
        )

    @Call
    def statistics(
        self, tenant: str, *, from_: date | None = None, to: date | None = None, by: Names = None
    ) -> Steps[list[StatisticsRow]]:
        """Days are in the tenant's zone, by default the last 30. `by` has any of `day`, `category` and `channel`."""
        keys = listed_names("by", by)
        query = {"from": from_, "to": to, "by": keys and ",".join(keys)}
        return (yield from self._ask(Route.STATISTICS, Statistics, query=query, tenant=tenant)).items

    @Call
    def audit_log(self, *, cursor: str | None = None, limit: int = 100) -> Steps[AuditLogPage]:
        """One page, oldest first. Store its `cursor`, and pass it to get what follows."""
        return self._ask(Route.AUDIT_LOG, AuditLogPage, query={"cursor": cursor or None, "limit": limit})
