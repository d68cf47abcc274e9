"""A cursor for each record, though the server gives only one for each page. `packages/node` writes the same ones.

It is `START~END~MARKS`: the server's cursors on either side of the page, and the beginnings of some records' ids. To go
on, the page is read again, and dropped up to the latest mark that is still in it. A count would not do, nor would one
mark, since an erasure takes records out. But it takes all of one person's, so the marks are the last record of each of
the last few people.
"""

import re
from typing import NamedTuple

from messages_client.activity import ActivityPage
from messages_client.errors import CursorExpired, refusal

_MOST_MARKS, _MARK_LENGTH = 8, 13
_WITHIN_A_PAGE = re.compile(r"([^~]*)~([^~]+)~([^~]+)")


class Place(NamedTuple):
    start: str | None
    end: str | None = None
    marks: tuple[str, ...] = ()  # Oldest first.

    @classmethod
    def parse(cls, cursor: str | None) -> "Place":
        """Anything else is the server's to read, or to refuse."""
        if found := _WITHIN_A_PAGE.fullmatch(cursor or ""):
            return cls(found[1] or None, found[2], tuple(found[3].split(".")))
        return cls(cursor or None)

    def is_intact_in(self, page: ActivityPage) -> bool:
        return not self.marks or any(record.id.startswith(self.marks[-1]) for record in page.items)

    def rest_of(self, page: ActivityPage, limit: int) -> ActivityPage:
        """Takes the page that begins at `start`, and gives each record its cursor."""
        prefix, handled = f"{self.start or ''}~{page.cursor}~", 0
        latest: dict[tuple[str, str | None], str] = {}
        for count, record in enumerate(page.items, start=1):
            person, mark = (record.data.tenant, record.data.person), record.id[:_MARK_LENGTH]
            if latest.pop(person, None) is None and len(latest) == _MOST_MARKS:
                del latest[next(iter(latest))]
            latest[person] = mark
            record.cursor = page.cursor if count == len(page.items) else prefix + ".".join(latest.values())
            if mark in self.marks:
                handled = count
        if not handled and len(self.marks) == _MOST_MARKS:
            way_on = f"from the cursor {self.start}" if self.start else "with no cursor"
            detail = f"The records that mark this cursor are gone. Go on {way_on}, which may repeat up to a page."
            raise refusal(CursorExpired, 410, detail)
        rest = page.items[handled:]
        if len(rest) > limit:
            return ActivityPage(rest[:limit], rest[limit - 1].cursor, more=True)
        return ActivityPage(rest, page.cursor, page.more)
