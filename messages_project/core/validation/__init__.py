"""Typed input: the base model, the value types that every app shares, and faults that name their field."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
)
from pydantic_core import ErrorDetails

from messages_project.core.problems import Fault, Invalid
from messages_project.core.validation.typed_times import standard_date, standard_instant, standard_wall_time
from messages_project.core.zones import known_zone

CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_UNITS = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_LONGEST_DURATION = timedelta(days=36_500)
_TYPED = {"typed": True}


class Shape(BaseModel):
    """An unknown member is refused, since it is usually a typing error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def named(self) -> dict[str, Any]:
        """As JSON values, with only the members that were given."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


def require_one_line(text: str) -> str:
    if CONTROL_CHARACTERS.search(text):
        raise ValueError("Remove the line break or other control character.")
    return text


def _if_typed(respell: Callable[[str], str]) -> BeforeValidator:
    def read(value: object, info: ValidationInfo) -> object:
        return respell(value) if isinstance(value, str) and info.context == _TYPED else value

    return BeforeValidator(read)


def _iso_date(value: object) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("Give a date as year-month-day, such as 2027-01-31.") from None


def parse_instant(value: object) -> datetime:
    if isinstance(value, datetime):
        return value
    try:
        if isinstance(value, str) and _RFC_3339.fullmatch(value.upper()):
            return datetime.fromisoformat(value.upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise ValueError("Give an RFC 3339 instant with its offset, such as 2027-03-14T08:00:00Z.")


def _within_the_calendar(instant: datetime) -> datetime:
    if not 1900 <= instant.year <= 9000:
        raise ValueError("Give an instant between the years 1900 and 9000.")
    return instant


def parse_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if match := re.fullmatch(r"(\d{1,8}) ?(ms|s|m|h|d)", str(value), re.ASCII):
        duration = timedelta(**{_UNITS[match[2]]: int(match[1])})
        if timedelta(0) < duration <= _LONGEST_DURATION:
            return duration
    raise ValueError("Give a duration above zero and under a century, such as 500ms, 30s, 10m, 2h or 30d.")


def format_duration(duration: timedelta) -> str:
    for suffix, unit in reversed(_UNITS.items()):
        count, rest = divmod(duration, timedelta(**{unit: 1}))
        if not rest:
            return f"{count}{suffix}"
    raise ValueError(f"{duration} is not a whole number of milliseconds")


def _wall_time(text: str) -> str:
    if match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text, re.ASCII):
        return f"{match[1]:0>2}:{match[2]}"
    raise ValueError("Give a time of day from 00:00 to 23:59.")


def http_url(text: str) -> str:
    try:
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in text:
            return require_one_line(text)
    except ValueError:
        pass
    raise ValueError("Give a whole http or https address, with no spaces.")


OneLine = Annotated[str, Field(max_length=255), AfterValidator(require_one_line)]
Name = Annotated[str, Field(min_length=1, max_length=255), AfterValidator(require_one_line)]
MOST_TYPES = 100
# A filter by type. An empty list is refused, or a mark that was meant for nothing would take everything.
Types = Annotated[
    list[Name] | None,
    Field(min_length=1, max_length=MOST_TYPES, description=f"Only these types: one, or up to {MOST_TYPES}."),
    BeforeValidator(
        lambda given: [given] if isinstance(given, str) else given,
        json_schema_input_type=Name | Annotated[list[Name], Field(min_length=1, max_length=MOST_TYPES)] | None,
    ),
]
Zone = Annotated[str, AfterValidator(known_zone)]
WallTime = Annotated[str, _if_typed(standard_wall_time), AfterValidator(_wall_time), Field(examples=["08:00"])]
HttpUrl = Annotated[str, Field(max_length=2048), AfterValidator(http_url)]
Date = Annotated[date, BeforeValidator(_iso_date), _if_typed(standard_date)]
Instant = Annotated[datetime, BeforeValidator(parse_instant), _if_typed(standard_instant)]
# One to which days can be added, in any zone.
CalendarInstant = Annotated[Instant, AfterValidator(_within_the_calendar)]
Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "examples": ["10m"]}),
]

M = TypeVar("M", bound=BaseModel)

_PLAIN_WORDS = {
    "extra_forbidden": "This name is not known here. Remove it, or mend its spelling.",
    "string_type": "Give text here.",
    "missing": "This is required.",
    "model_type": "Give an object of names and values here.",
}


def _fault(error: ErrorDetails) -> Fault:
    detail = _PLAIN_WORDS.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return Fault(tuple(part for part in error["loc"] if part != "[key]"), detail.rstrip(".") + ".")


def validate(shape: type[M], value: Any, *, from_text: bool = False, from_query: bool = False) -> M:
    """With either, numbers and booleans arrive as text. `from_text` is for files and forms, where people type times."""
    try:
        return shape.model_validate(value, strict=not (from_text or from_query), context=_TYPED if from_text else None)
    except ValidationError as error:
        raise Invalid(map(_fault, error.errors(include_url=False, include_input=False))) from None


def absent_if_none(description: str | None = None) -> Any:
    """The field of a member that an answer leaves out, rather than giving null."""
    return Field(None, description=description, exclude_if=lambda value: value is None)
