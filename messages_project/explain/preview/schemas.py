"""A preview, as callers read it."""

from datetime import datetime

from pydantic import BaseModel, Field

from messages_project.core.validation import Name, Shape, absent_if_none
from publications.schemas import UnknownNames


class PreviewQuery(Shape):
    person: Name | None = Field(None, description="The id of someone whose messages should be shown.")


class ChannelPreview(BaseModel):
    mode: str = Field(description="`off` if nothing would reach them on this channel.")
    cause: str = Field(description="The rule that decided, or else why they are not in the audience.")
    send_at: datetime | None = Field(None, description="When it would arrive or leave, if nothing changed meanwhile.")
    explanation: str
    subject: str | None = Field(None, description="Of a message that holds only this event. The inbox has none.")
    text: str | None = None
    html: str | None = Field(None, description="Only for mail.")


class PreviewView(BaseModel):
    audience: int
    unknown: UnknownNames
    reason: str | None = Field(description="`expired`, or why its delivery would be incomplete, as on a receipt.")
    channels: dict[str, dict[str, int]] = Field(
        description="By channel: how many would take it in each mode, or be skipped for each reason."
    )
    template_version: int | None = absent_if_none("Only if a template would give the content: the version that would.")
    person: dict[str, ChannelPreview] | None = absent_if_none("By channel. Only if the query names a person.")
