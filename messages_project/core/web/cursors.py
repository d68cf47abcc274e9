"""Opaque positions in a list or a feed."""

import base64
import re
from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

from django.db.models import Model, QuerySet
from pydantic import Field

from messages_project.core.database.restores import NEVER_RESTORED, last_restore
from messages_project.core.problems import CursorExpired, Invalid
from messages_project.core.validation import Shape

Row = TypeVar("Row")
M = TypeVar("M", bound=Model)
Limit = Annotated[int, Field(ge=1, le=100)]

_CURSOR = re.compile(r"(?P<scope>.+):(?P<position>[0-9]{1,18})(@(?P<restore>[0-9]{1,18}))?")


class Paging(Shape):
    limit: Limit = 20
    cursor: str | None = Field(None, description="The `next` of the previous page.")


def encode(scope: str, position: int) -> str:
    restore = last_restore()
    text = f"{scope}:{position}" + ("" if restore == NEVER_RESTORED else f"@{restore}")
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def decode(scope: str, cursor: str, *, field: str = "cursor") -> int:
    """`scope` keeps a cursor from being used on another list, or by another person."""
    try:
        found = _CURSOR.fullmatch(base64.urlsafe_b64decode(cursor + "==").decode())
    except ValueError:
        found = None
    # Before the scope, which names a person by an id that the restore may have lost.
    if found and int(found["restore"] or NEVER_RESTORED) != last_restore():
        raise CursorExpired("Messages has been restored from a backup since this cursor. Start again with no cursor.")
    if found and found["scope"] == scope:
        return int(found["position"])
    raise Invalid.at(field, detail="This cursor is not one of this list's. Pass it exactly as it was given.")


def parse_id(text: str) -> int | None:
    """The number, if it is one that a bigint column could hold."""
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


def cut_page(
    rows: Sequence[Row], limit: int, scope: str, position: Callable[[Row], int]
) -> tuple[Sequence[Row], str | None]:
    """Takes up to `limit + 1` rows; the extra one only shows that there is a next page."""
    return rows[:limit], encode(scope, position(rows[limit - 1])) if len(rows) > limit else None


def page_of(rows: QuerySet[M], paging: Paging, scope: str, *, newest_first: bool) -> tuple[Sequence[M], str | None]:
    """One page in the order of their ids, and the cursor of the next."""
    order, beyond = ("-pk", "pk__lt") if newest_first else ("pk", "pk__gt")
    if paging.cursor:
        rows = rows.filter(**{beyond: decode(scope, paging.cursor)})
    return cut_page(list(rows.order_by(order)[: paging.limit + 1]), paging.limit, scope, lambda row: row.pk)
