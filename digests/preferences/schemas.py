"""A person's preferences as a page or an element draws them. All text is plain, and in their language."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from audiences.routing.channels import Mode
from messages_project.core.validation import OneLine, Shape

Values = Annotated[dict[str, OneLine], Field(max_length=10_000)]


class GridQuery(Shape):
    language: OneLine = Field("", description="A tag such as de-AT. The person's own language comes before it.")


class GridRead(GridQuery):
    zones: bool = Field(False, description="List every time zone in the `choices` of `timezone`.")


class GridChoice(BaseModel):
    value: str
    label: str


class GridSetting(BaseModel):
    key: str = Field(description="Its name in a change.")
    label: str
    value: str = Field(description="What they have chosen. Empty for the default.")
    hint: str = ""
    choices: list[GridChoice] = Field(description="If there are any, the first is the default.")


class GridPause(GridSetting):
    date: str = Field(description="That of `value` in their zone, or empty.")
    time: str = Field(description="That of `value` in their zone, or empty.")
    text: str = Field(description="A sentence that says until when they are away, or empty.")


class GridSettings(BaseModel):
    unsubscribed: GridSetting = Field(description="Its value is `on` or empty.")
    timezone: GridSetting
    digest_at: GridSetting
    digest_weekday: GridSetting
    quiet_from: GridSetting
    quiet_until: GridSetting
    paused_until: GridPause = Field(
        description="Takes an instant, a date and time in their zone, or a date, which means their digest's time."
    )
    language: GridSetting


class GridCell(GridSetting):
    channel: str
    mode: Mode = Field(description="What is in force.")
    text: str = Field(description="The label of `mode`.")
    default_text: str = Field(description="The label of the mode that an empty `value` comes to.")
    locked: str | None = Field(description="Why they have no choice here.")


class GridRow(BaseModel):
    type: str = Field(description="Empty in the first row, which is their default for every category.")
    label: str
    hint: str
    cells: list[GridCell] = Field(description="In the order of `channels`.")


class GridChannel(BaseModel):
    name: str
    label: str
    note: str = Field(description="Where it reaches them, or that it has nowhere to. Empty if a notice says it all.")


class GridNotice(BaseModel):
    channel: str
    kind: str = Field(description="`bounced`, `stopped` or `unsubscribed`. More may be added.")
    text: str


class Grid(BaseModel):
    language: str = Field(description="That of the words.")
    direction: str = Field(description="That of the words: `ltr` or `rtl`.")
    channels: list[GridChannel]
    rows: list[GridRow]
    settings: GridSettings
    zone: str = Field(description="The time zone in force.")
    next_digest: str = Field(description="A sentence that says when it is.")
    notices: list[GridNotice]
    strings: dict[str, str] = Field(description="Headings, hints and buttons.")


class GridChange(Shape):
    set: Values = Field(description="New values by key. An empty one goes back to the default. The rest is kept.")
    only_if: Values = Field({}, description="Nothing is changed unless these keys still have these values.")


class GridChanged(BaseModel):
    outcome: Literal["saved", "unchanged", "conflict"] = Field(description="`conflict` if `only_if` did not hold.")
    undo: GridChange | None = Field(description="The change that takes this one back, if it was saved.")
    grid: Grid
