"""Feedback and suppressions, as callers see them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from messages_project.core.validation import Name, Shape
from messages_project.core.web.cursors import Paging


class FeedbackRequest(Shape):
    send_token: Name
    kind: Literal["delivered", "bounced", "complained", "opened", "clicked"]
    detail: str = Field("", max_length=10_000)
    address: Name | None = Field(None, description="Needed if the digest went to several.")


class FeedbackResult(BaseModel):
    matched: int = Field(description="How many of the reports concern an attempt. The others are ignored.")


class SuppressionFilter(Paging):
    address: Name | None = None
    provider: Name | None = None


class SuppressionView(BaseModel):
    id: str
    address: str
    channel: str
    provider: str | None = Field(description="The one at which it holds. Null for mail, where it holds at every one.")
    reason: str = Field(description="`bounced`, or `stopped` for a number that replied STOP.")
    detail: str = Field(description="The provider's words.")
    since: datetime


class SuppressionPage(BaseModel):
    items: list[SuppressionView]
    next: str | None
