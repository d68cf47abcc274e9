"""Watchers and mutes, as callers write and read them."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field, model_validator

from audiences.schemas import MOST_PEOPLE_IN_JSON, NamedPerson
from messages_project.core.validation import Name, Shape, absent_if_none
from messages_project.core.web.cursors import Paging


class WatcherChange(Shape):
    subject: Name
    add: list[Name] = Field([], max_length=MOST_PEOPLE_IN_JSON, description="Ids of people whom the tenant has.")
    remove: list[Name] = Field([], max_length=MOST_PEOPLE_IN_JSON)

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if both := set(self.add) & set(self.remove):
            raise ValueError(f"{min(both)} is in both `add` and `remove`. Give each person once.")
        return self


class WatcherCounts(BaseModel):
    subject: str
    added: int
    removed: int


class WatcherFilter(Paging):
    subject: Name


class WatcherView(BaseModel):
    person: str
    since: datetime


class WatcherPage(BaseModel):
    items: list[WatcherView]
    next: str | None


class MuteChoice(Shape):
    subject: Name
    muted: bool


class PersonPaging(NamedPerson, Paging):
    pass


class MuteView(BaseModel):
    subject: str
    muted: bool = True
    since: datetime
    title: str | None = absent_if_none("That of its thread, if it has one. Only the person gets it, not a backend.")


class MutePage(BaseModel):
    items: list[MuteView]
    next: str | None
