"""Threads, as a person reads and changes them."""

from typing import Annotated

from pydantic import BaseModel, Field

from inbox.items.schemas import Actor, ItemView, Status
from messages_project.core.validation import Name, Shape, Types


class ThreadView(BaseModel):
    """Those of a person's items that share a subject, among the items that the same filters would list."""

    subject: str | None = Field(description="Null for an item without one, which is a thread of one.")
    title: str = Field(description="That of the first item that you still have with this subject, in any list.")
    latest: ItemView
    urgent: bool = Field(description="Whether it has an `urgent_item`.")
    urgent_item: ItemView | None = Field(description="The newest that is urgent, has no `read_at` and is not resolved.")
    count: int
    unread: int = Field(description="How many of them have no `read_at`.")
    actors: list[Actor] = Field(description="The last three, newest first, each once.")
    actor_count: int
    muted: bool


class ThreadPage(BaseModel):
    items: list[ThreadView]
    next: str | None
    changes_cursor: str


class OneThread(Shape):
    subject: Name
    type: Types = None
    status: Status | None = Field(None, description="Which of its items. Without it: unread and read.")
    latest: Annotated[int, Field(ge=0, lt=2**63)] | None = Field(
        None, description="The `arrival` of the latest item that was shown. What arrived after it is left alone."
    )
