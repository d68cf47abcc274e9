"""Items, as a person reads and changes them."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from messages_project.core.validation import Instant, Name, OneLine, Shape, Types, absent_if_none
from messages_project.core.web.cursors import Limit, Paging

Status = Literal["unread", "read", "archived", "snoozed"]


class Narrowing(Shape):
    type: Types = None
    subject: Name | None = None
    q: OneLine | None = Field(None, description="A phrase in the title, body or actor's name, in any case or accents.")
    words: OneLine | None = Field(
        None, description="Like `q`, but finds text that has all of these words, in any order."
    )


class ItemFilter(Narrowing, Paging):
    status: Status | None = Field(None, description="Without it: unread and read.")


class CountFilter(Shape):
    type: Types = None
    by: Literal["type"] | None = Field(None, description="Adds `types` to the answer.")


class Mark(Narrowing):
    state: Literal["read", "seen", "archived"] = Field(alias="as")
    up_to: str | None = Field(
        None, description="A changes cursor. What arrived after it, or came back from a snooze, is left alone."
    )
    undoable: bool = Field(False, description="Asks for `undo` in the answer.")


class Undo(Shape):
    undo: str = Field(max_length=2048, description="From the answer to a mark.")


class ItemPatch(Shape):
    read: bool | None = None
    seen: bool | None = None
    archived: bool | None = None
    snoozed_until: Instant | None = Field(None, description="Null, or a past instant, ends a snooze.")

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.read and self.seen is False:
            raise ValueError("Reading implies seen. Leave out `seen`.")
        if self.archived and self.snoozed_until:
            raise ValueError("An item is archived or snoozed, not both. Give one of them.")
        return self


class EntryName(Shape):
    source: Name
    publication_id: Name


class OneItemPatch(ItemPatch):
    clicked: bool | None = Field(
        None, description="Only `true`: one of its links was followed. The first time counts, and it marks nothing."
    )
    entry: EntryName | None = Field(None, description="With `clicked`, on a summary: the entry whose link it was.")

    @model_validator(mode="after")
    def _entry_is_of_a_click(self) -> Self:
        if self.entry and not self.clicked:
            raise ValueError("`entry` says what was clicked. Give `clicked: true` with it.")
        return self

    @field_validator("clicked")
    @classmethod
    def _cannot_be_undone(cls, clicked: bool | None) -> bool | None:
        if clicked is False:
            raise ValueError("A click cannot be taken back. Give `true`, or leave it out.")
        return clicked


class FeedPosition(Shape):
    cursor: str | None = Field(None, description="Without one, the feed starts from nothing.")
    limit: Limit = 20


class Action(BaseModel):
    label: str
    url: str


class Actor(BaseModel):
    id: str
    name: str
    avatar_url: str | None = absent_if_none("An https link. Load it with no referrer.")


class Attachment(BaseModel):
    name: str
    content_type: str
    size: int = Field(description="In bytes.")
    url: str = Field(description="Downloads it with no token, for an hour. Read the item again for a new one.")


class Resolved(BaseModel):
    title: str | None = Field(description="That of the resolving event, or null once that is retracted.")
    language: str | None = Field(None, description="That of `title`.")
    at: datetime


class Content(BaseModel):
    source: str | None = None
    publication_id: str | None = None
    type: str | None = None
    subject: str | None = None
    title: str
    body: str | None = Field(None, description="As it was sent.")
    format: str = Field("text", description="That of `body`: text or markdown.")
    body_html: str | None = Field(None, description="Safe to put in a page: it holds only our own tags and links.")
    body_text: str | None = Field(None, description="Without any markup.")
    parsed: SkipJsonSchema[Any] = Field(None, exclude=True)  # Its `Body`, for the pages.
    url: str | None = None
    actions: list[Action] = []
    attachments: list[Attachment] = []
    language: str | None = Field(None, description="A BCP 47 tag: that of the title, the body and the actions.")
    direction: str = Field("auto", description="For HTML's `dir`: ltr, rtl, or auto if the event named no language.")
    priority: str = "normal"
    attributes: dict[str, Any] = {}
    actor: Actor | None = None
    revised_at: datetime | None = Field(None, description="When the correction that it shows was accepted.")
    resolved: Resolved | None = Field(None, description="Set once the publisher reports that the business is done.")
    created_at: datetime


class Spilled(BaseModel):
    """What a full daily summary left to the weekly one, as that stood when it arrived."""

    total: int
    send_at: datetime = Field(description="When the weekly summary was due.")
    url: str = Field(description="A page that lists them.")


class ItemView(Content):
    id: str
    kind: str = Field(description="message or summary")
    arrival: int = Field(description="Lists are in falling order of this number. It rises when a snooze runs out.")
    returned_at: datetime | None = Field(description="When a snooze last ran out, and brought it back to the top.")
    seen_at: datetime | None
    read_at: datetime | None
    archived_at: datetime | None
    snoozed_until: datetime | None
    entries: list[Content] | None = absent_if_none()
    more: int | None = absent_if_none("How many of a summary's entries are only at its `url`.")
    more_url: str | None = absent_if_none("Opens at the first of those.")
    spilled: Spilled | None = absent_if_none()


class ItemPage(BaseModel):
    items: list[ItemView]
    next: str | None
    changes_cursor: str


class Counts(BaseModel):
    unread: int
    unseen: int


class CountsByType(Counts):
    types: dict[str, Counts] | None = absent_if_none(
        "With `by=type`: each type that has an unread item. A summary counts once for each type that it holds."
    )


class Marked(Counts):
    marked: int
    undo: str | None = absent_if_none("For `/inbox/undo`. Only if the mark was `undoable`, and changed something.")


class Undone(Counts):
    restored: int


class Upsert(BaseModel):
    op: Literal["upsert"] = "upsert"
    item: ItemView


class Remove(BaseModel):
    op: Literal["remove"] = "remove"
    id: str


class Changes(BaseModel):
    changes: list[Upsert | Remove]
    cursor: str
    more: bool
