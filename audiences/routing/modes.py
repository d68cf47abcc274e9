"""What a person and their tenant have chosen."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator

from audiences.languages.tags import Language, closest, repeats_among
from audiences.languages.wanted import wanted_languages
from audiences.routing.channels import CHANNELS, Channel, ChannelName, Mode
from messages_project.core.validation import CalendarInstant, Duration, Name, OneLine, Shape, WallTime, Zone

Priority = Literal["normal", "urgent"]
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)


def _describe_channels(schema: dict[str, Any]) -> None:
    schema["properties"] = dict.fromkeys(CHANNELS, schema["additionalProperties"]) | schema["properties"]
    schema["additionalProperties"] = False


class Modes(Shape):
    # Its members are named after the channels, so they cannot be declared as fields.
    model_config = ConfigDict(extra="allow", json_schema_extra=_describe_channels)
    __pydantic_extra__: dict[str, Mode | None]

    @model_validator(mode="before")
    @classmethod
    def _names_only_channels(cls, given: Any) -> Any:
        names = given if isinstance(given, dict) else ()
        if unknown := [name for name in names if name not in CHANNELS and name not in cls.model_fields]:
            faults: Any = [{"type": "extra_forbidden", "loc": (name,), "input": given[name]} for name in unknown]
            raise ValidationError.from_exception_data(cls.__name__, faults)
        return given

    def on(self, channel: Channel) -> Mode | None:
        return self.__pydantic_extra__.get(channel.name)


class Category(Modes):
    label: OneLine | None = None
    labels: dict[Language, Name] = {}
    locked: bool = False
    after: dict[ChannelName, Duration] = {}
    priority: Priority = "normal"
    ignores_mute: bool = False
    sensitive: bool = False
    track_clicks: bool | None = None  # None follows the tenant.
    mail_from: OneLine = ""
    reply_to: OneLine = ""

    @field_validator("labels", mode="before")
    @classmethod
    def _names_each_language_once(cls, given: Any) -> Any:
        for tag, first in repeats_among(map(str, given) if isinstance(given, dict) else ()):
            raise ValueError(f"{first} and {tag} mean the same language. Keep one.")
        return given

    @field_validator("after")
    @classmethod
    def _delays_no_item(cls, delays: dict[str, timedelta]) -> dict[str, timedelta]:
        for name in delays:
            if CHANNELS[name].instant_is_item:
                raise ValueError(f"A delay counts from when the item arrives, so `{name}` cannot have one. Remove it.")
        return delays

    @model_validator(mode="after")
    def _locks_something(self) -> Self:
        if self.locked and not any(map(self.on, CHANNELS.values())):
            names = " or ".join(f"`{name}`" for name in CHANNELS)
            raise ValueError(f"A lock holds only the channels that the category names. Give {names}.")
        return self

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if self.sensitive and not any(map(self.on, CHANNELS.values())):
            raise ValueError("A sensitive category goes only on the channels that it names. Add `email: instant`.")
        return self

    @model_validator(mode="after")
    def _locks_what_is_sensitive(self) -> Self:
        if "locked" not in self.model_fields_set:
            vars(self)["locked"] = self.sensitive  # Still unset, so `named` does not store it as if it were given.
        return self

    @property
    def sensitive_on(self) -> list[str] | None:
        """If it is sensitive: the only channels that may carry it."""
        named = self.__pydantic_extra__.items()
        return [name for name, mode in named if mode not in (None, "off")] if self.sensitive else None

    def locks(self, channel: Channel) -> bool:
        return self.locked and self.on(channel) is not None

    def bars(self, channel: Channel) -> bool:
        return self.sensitive and self.on(channel) in (None, "off")

    def leaves_no_choice(self, channel: Channel) -> bool:
        return self.locks(channel) or self.bars(channel)


class QuietHours(Shape):
    start: WallTime = Field(alias="from")
    until: WallTime

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if self.start == self.until:
            raise ValueError("Quiet hours must begin and end at different times.")
        return self


class Preferences(Shape):
    """Only what the person has set."""

    timezone: Zone | None = None
    language: Language | None = None
    digest_at: WallTime | None = None
    digest_weekday: Weekday | None = None
    quiet_hours: QuietHours | None = None
    paused_until: CalendarInstant | None = None
    unsubscribed: bool | None = None
    default: Modes | None = None
    categories: Annotated[dict[Name, Modes | None], Field(max_length=1000)] | None = None


_UNSET = Category()


@dataclass(frozen=True)
class TenantChoices:
    default: Modes
    categories: dict[str, Category]
    provided: frozenset[str] = frozenset()  # The channels for which it lists a provider.
    language: str = "en"  # That of each category's plain `label`.
    track_clicks: bool = False

    @cached_property
    def channels(self) -> Collection[Channel]:
        """Those that this tenant has."""
        return list(filter(self.has, CHANNELS.values()))

    @property
    def registers_addresses(self) -> bool:
        return any(CHANNELS[name].registers_addresses for name in self.provided)

    @cached_property
    def has_several_senders(self) -> bool:
        return any(category.mail_from for category in self.categories.values())

    @cached_property
    def tracks_any_clicks(self) -> bool:
        return self.track_clicks or any(category.track_clicks for category in self.categories.values())

    def tracks_clicks_in(self, category: str) -> bool:
        own = self.category(category).track_clicks
        return self.track_clicks if own is None else own

    def has(self, channel: Channel) -> bool:
        return not channel.needs_provider or channel.name in self.provided

    def category(self, name: str) -> Category:
        return self.categories.get(name, _UNSET)

    def label(self, name: str) -> str:
        """In the current reader's language."""
        category = self.category(name)
        if not category.labels:
            return category.label or name
        labels = {self.language: category.label} | category.labels if category.label else category.labels
        found = closest(wanted_languages.get(), labels)
        return labels[found] if found else category.label or name

    def is_urgent(self, category: str, priority: str) -> bool:
        return "urgent" in (priority, self.category(category).priority)
