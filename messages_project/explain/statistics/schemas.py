"""Statistics, as callers ask for them and read them."""

from datetime import date, timedelta

from pydantic import BaseModel, Field, field_validator

from messages_project.core.problems import Invalid
from messages_project.core.validation import Date, Shape, absent_if_none

DEFAULT_DAYS = 30
KEYS = ("day", "category", "channel")


class Days(Shape):
    first: Date | None = Field(
        None, alias="from", description="The first day, in the tenant's zone. By default the 30 days end with `to`."
    )
    last: Date | None = Field(None, alias="to", description="The last day, which is included. By default today.")

    def between(self, today: date) -> tuple[date, date]:
        last = self.last or today
        first = self.first or last - min(timedelta(days=DEFAULT_DAYS - 1), last - date.min)
        if first > last:
            which = f"the last day, {last}" if self.last else f"today, {last}, which is the last day by default"
            raise Invalid.at("from", detail=f"The first day, {first}, is after {which}.")
        return first, last


class StatisticsQuery(Days):
    by: str = Field(
        "category,channel",
        description="Any of `day`, `category` and `channel`, with commas. The default is `category,channel`.",
    )

    @field_validator("by")
    @classmethod
    def _names_only_keys(cls, given: str) -> str:
        names = [name.strip() for name in given.split(",")]
        for name in names:
            if name not in KEYS:
                raise ValueError(f"{name[:40]!r} is not known. Give any of day, category and channel, with commas.")
        return ",".join(dict.fromkeys(names))


class StatisticsRow(BaseModel):
    """Each figure counts (publication, person, channel), on the day of the publication."""

    day: date | None = absent_if_none("Only if `by` names it.")
    category: str | None = absent_if_none("Only if `by` names it.")
    channel: str | None = absent_if_none("Only if `by` names it.")
    sent: int = Field(description="In the inbox, what arrived.")
    failed: int
    bounced: int = Field(description="The part of `sent` and `failed` that bounced.")
    skipped: int = Field(description="Every other final outcome, such as `off` or `muted`.")
    opened: int = Field(description="As a provider reported.")
    read: int = Field(description="Known only in the inbox.")
    clicked: int = Field(description="Outside the inbox, known only where `track_clicks` is set.")
    unsubscribed: int


class StatisticsView(BaseModel):
    items: list[StatisticsRow]
