"""A trace, as callers ask for it and read it."""

from datetime import datetime

from pydantic import BaseModel, Field

from digests.schemas import SentText
from messages_project.core.validation import Instant, Name, Types, absent_if_none
from messages_project.core.web.cursors import Paging


class TraceFilter(Paging):
    person: Name = Field(
        description="An id, or an address on any channel that they have or were sent a message at. "
        "It may be written as `Bob <bob@acme.example>` or `+44 7700 900123`."
    )
    type: Types = None
    since: Instant | None = None
    source: Name | None = None
    id: Name | None = None


class ChannelTrace(BaseModel):
    outcome: str | None = Field(description="Null for someone who was not in the audience.")
    cause: str = Field(
        description="For `off`, the rule that decided. For someone who was not in the audience, why not. "
        "Otherwise the outcome."
    )
    explanation: str
    digest: str | None = None
    sent_text: SentText | None = absent_if_none()


class TemplateTrace(BaseModel):
    version: int
    explanation: str = Field(description="Whose template it was, and why the live version failed if it did.")


class TraceItem(BaseModel):
    source: str
    id: str
    type: str
    title: str = Field(description="The latest. Each channel's `sent_text` has the one that left.")
    template: TemplateTrace | None = absent_if_none("Only if a template gave the latest content.")
    language: str = Field(description="The one in which this person now gets it. `title` is the main text's.")
    person: str
    accepted_at: datetime
    in_audience: bool
    channels: dict[str, ChannelTrace]
    # For the console's link. A broadcast that has yet to be copied to the tenant has no page there.
    publication_key: int | None = Field(exclude=True)
    is_corrected: bool = Field(exclude=True)


class Searched(BaseModel):
    back_to: datetime | None = Field(description="Of older events, only what reached the person is listed.")
    complete: bool = Field(description="Whether it looked at every event that the filters allow.")
    explanation: str


class TracePage(BaseModel):
    items: list[TraceItem]
    next: str | None
    searched: Searched | None = Field(description="How far back the search looked. Null when an `id` was given.")
