"""The fake's activity feed. It holds what a test has put there. A cursor is a count of records."""

from dataclasses import replace

import httpx

from messages_client.activity import ActivityPage, Record
from messages_client.checking import invalid
from messages_client.errors import FieldFault


def page_of(records: list[Record], query: httpx.QueryParams) -> ActivityPage:
    cursor, limit = query.get("cursor", "0"), int(query["limit"])
    if not cursor.isdecimal():
        raise invalid(FieldFault("/cursor", "This is not a cursor of the fake. Pass it exactly as it was given."))
    tenants, types = query.get_list("tenant"), query.get_list("type")
    found = [
        replace(record, cursor=str(position))
        for position, record in enumerate(records[int(cursor) :], start=int(cursor) + 1)
        if (not tenants or record.data.tenant in tenants) and (not types or record.type in types)
    ]
    more = len(found) > limit
    return ActivityPage(found[:limit], found[limit - 1].cursor if more else str(len(records)), more)
