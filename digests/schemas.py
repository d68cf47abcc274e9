"""Digests, schedules and categories, as callers see them."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from audiences.routing.channels import ChannelName
from messages_project.core.validation import CalendarInstant, Instant, Name, Shape, absent_if_none
from messages_project.core.web.cursors import Paging

StateName = Literal["buffering", "closed", "rendered", "deferred", "send_pending", "sent", "failed", "skipped_empty"]


class DigestFilter(Paging):
    state: StateName | None = None
    person: Name | None = None
    channel: ChannelName | None = None
    mode: Literal["instant", "batched", "daily", "weekly", "paused"] | None = None
    since: Instant | None = Field(
        None, description="Only those that finished at or after this instant, or whose cutoff is."
    )


class DigestView(BaseModel):
    id: str
    person: str
    channel: str
    mode: str
    period: str
    state: str
    cutoff: datetime
    send_token: str | None
    render_hash: str | None
    next_attempt_at: datetime | None
    cause: str | None = Field(description="Why it failed.")
    carried_over_at: datetime | None
    carried_over_by: str | None


class DigestPage(BaseModel):
    items: list[DigestView]
    next: str | None


class SentText(BaseModel):
    """The text that the last message to leave had: the event's own, or a correction's."""

    id: str = Field(description="The event's id, or the correction's.")
    title: str = Field(description="The main text's.")
    latest: bool = Field(description="False if a later correction has replaced it.")


class EntryView(BaseModel):
    source: str
    id: str
    outcome: str
    detail: str
    sent_text: SentText | None = absent_if_none()
    opened_at: datetime | None = absent_if_none("When a provider first reported that its message was opened.")
    clicked_at: datetime | None = absent_if_none("When one of its links was first followed.")
    unsubscribed_at: datetime | None = absent_if_none("When its person first unsubscribed by its mail's link.")


class FeedbackView(BaseModel):
    kind: str = Field(description="delivered, bounced, complained, opened or clicked")
    detail: str
    at: datetime


class AttemptView(BaseModel):
    number: int
    started_at: datetime
    finished_at: datetime | None
    to: str
    outcome: str = Field(description="sent, failed or unknown")
    detail: str
    render_hash: str
    provider: str = Field(description="Empty for a summary.")
    provider_id: str = Field(description="The provider's own name for the message, if it gave one.")
    feedback: list[FeedbackView]

    @field_validator("feedback", mode="before")
    @classmethod
    def _read_rows(cls, related: Any) -> Any:
        return related if isinstance(related, list) else sorted(related.all(), key=lambda row: row.pk)


class SpillView(BaseModel):
    origin: str = Field(serialization_alias="from")
    to: str
    count: int
    at: datetime


class TransitionView(BaseModel):
    origin: str = Field(serialization_alias="from")
    to: str
    at: datetime
    cause: str
    actor: str


class DigestDetail(DigestView):
    entries: list[EntryView]
    attempts: list[AttemptView]
    spills: list[SpillView]
    transitions: list[TransitionView]


class TransitionRequest(Shape):
    to: StateName


class RetryRequest(Shape):
    ids: list[Name] | None = Field(None, max_length=10_000)
    all: Literal[True] | None = None

    @model_validator(mode="after")
    def _chooses_one_way(self) -> Self:
        if (self.ids is None) == (self.all is None):
            raise ValueError("Give either `ids` or `all`.")
        return self


class RetryResult(BaseModel):
    digests: int = Field(description="How many were waiting, and are now due.")


class CarryOverRequest(Shape):
    ids: list[Name] | None = Field(None, max_length=10_000)
    since: Instant | None = Field(None, description="All that failed at this instant or later.")
    close: bool = False

    @model_validator(mode="after")
    def _chooses_one_way(self) -> Self:
        if (self.ids is None) == (self.since is None):
            raise ValueError("Give either `ids` or `since`.")
        return self


class LeftOut(BaseModel):
    cause: str = Field(description="The outcome that they would have had, such as `suppressed`; or `expires_first`.")
    explanation: str
    entries: int
    digests: list[str] = Field(description="The ids of those that hold them.")


class CarryOverResult(BaseModel):
    digests: int = Field(description="Those of which at least one entry was moved.")
    entries: int
    may_have_arrived: int = Field(description="How many of the digests had an attempt of unknown outcome.")
    left_out: list[LeftOut] = Field(
        [], description="The entries that cannot be sent, if there are any.", exclude_if=lambda value: not value
    )


class ScheduleQuery(Shape):
    mode: Literal["daily", "weekly"] = "daily"
    after: CalendarInstant | None = Field(None, description="Default: now.")
    count: int = Field(3, ge=1, le=100)


class ScheduledPeriod(BaseModel):
    period: str
    cutoff: datetime
    send_at: datetime = Field(description="The cutoff, or the end of the quiet hours that it falls in.")


class ScheduleView(BaseModel):
    items: list[ScheduledPeriod]


class CategoryView(BaseModel):
    # The mode in force on any other channel of the tenant is one more member.
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str]

    type: str
    label: str
    locked: bool
    locked_channels: list[str]
    priority: str
    inbox: str = Field(description="The mode in force.")
    email: str = Field(description="The mode in force.")


class CategoryList(BaseModel):
    items: list[CategoryView]
    next: None = None
