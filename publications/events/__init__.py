"""From parsed JSON to a valid event and its content hash."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import rfc8785
from pydantic_core import to_json

from audiences.languages.tags import language_tag
from messages_project.core import strict_json
from messages_project.core.problems import Fault, Invalid, Location, Malformed, TooLarge
from messages_project.core.validation import parse_instant
from publications import contract
from publications.events.languages import language_faults

MAX_EVENT_BYTES = 512 * 1024
DEFAULT_DATASCHEMA = "urn:messages:publication:1"
RECEIPT_TYPE_PREFIX = "messages.receipt."
# The source of every broadcast's children. Nobody can enroll for it.
CHILD_SOURCE = "urn:messages:broadcast-child"
_HASHED = ("tenant", "source", "id", "type", "dataschema", "subject", "data")
_LEFT_TO_THE_ORIGINAL = ("audience", "tenants", "deliver_at", "expires_at")
LEFT_TO_A_TEMPLATE = ("body", "format", "language", "translations", "url", "actions")


@dataclass(frozen=True)
class Event:
    tenant: str | None  # None for a broadcast.
    source: str
    id: str
    type: str
    subject: str | None
    data: dict[str, Any]
    deliver_at: datetime | None
    expires_at: datetime | None
    canonical: bytes
    content_hash: str
    replaces: str | None = None
    # Acceptance sets these. If a template gave the content, `data` has that too, and `canonical` does not.
    link_schemes: list[str] | None = None
    template_id: int | None = None
    template_version: int | None = None
    template_fallback: dict[str, Any] | None = None
    is_personal: bool = False
    wordings: Sequence[dict[str, Any]] = ()  # For a broadcast: the rows of the tenants whose content differs.

    @property
    def is_amendment(self) -> bool:
        """A correction or a resolution, which has no audience of its own."""
        return self.replaces is not None or "resolves" in self.data

    @property
    def language(self) -> str | None:
        return language_tag(self.data["language"]) if "language" in self.data else None

    @property
    def translations(self) -> dict[str, dict[str, Any]]:
        return {language_tag(tag): text for tag, text in self.data.get("translations", {}).items()}


def _links(text: Mapping[str, Any], *at: str) -> Iterator[tuple[Location, str]]:
    if "url" in text:
        yield (*at, "url"), text["url"]
    for place, action in enumerate(text.get("actions", ())):
        yield (*at, "actions", place, "url"), action["url"]
    for tag, translation in text.get("translations", {}).items():
        yield from _links(translation, *at, "translations", tag)


def app_schemes(data: Mapping[str, Any]) -> dict[Location, str]:
    """Of the links in an event's `data` that are not the web's."""
    schemes = {location: link.partition(":")[0].lower() for location, link in _links(data, "data")}
    return {location: scheme for location, scheme in schemes.items() if scheme not in ("http", "https")}


def canonical_form(value: Any) -> bytes:
    return rfc8785.dumps(value)


def check_size(size: int) -> None:
    if size > MAX_EVENT_BYTES:
        raise TooLarge("An event may be at most 512 KiB. Link to large content, and name groups instead of people.")


def _without_nulls(value: Any, location: tuple[str, ...] = ()) -> Any:
    if isinstance(value, list):
        return [_without_nulls(member, location) for member in value]
    if not isinstance(value, dict) or location == ("data", "attributes"):
        return value
    return {key: _without_nulls(member, (*location, key)) for key, member in value.items() if member is not None}


def _instant(data: dict[str, Any], name: str) -> datetime | None:
    try:
        return parse_instant(data[name]) if name in data else None
    except ValueError as error:
        raise Invalid.at("data", name, detail=str(error)) from None


def _with_plain_data(value: Any) -> Any:
    """Some SDKs send JSON that they were given as bytes in `data_base64`. Beside `data`, it is ignored."""
    if not isinstance(value, dict) or value.get("data") is not None or value.get("data_base64") is None:
        return value
    try:
        data = strict_json.parse_unchecked(base64.b64decode(value["data_base64"], validate=True))
    except (ValueError, TypeError, Malformed):
        raise Invalid.at(
            "data_base64", detail="Give the base64 of JSON in UTF-8, or send the JSON as `data`."
        ) from None
    strict_json.check(data, ("data",))
    return value | {"data": data}


def _amendment_faults(envelope: dict[str, Any]) -> Iterator[Fault]:
    data = envelope["data"]
    if "resolves" in data:
        kind, refused = "A resolution", [*_LEFT_TO_THE_ORIGINAL, "replaces", "attachments"]
        if "subject" not in envelope:
            yield Fault(("subject",), "A resolution needs the subject whose business is done.")
    elif "replaces" in data:
        kind, refused = "A correction", [*_LEFT_TO_THE_ORIGINAL, "priority", "dedup_key"]
    else:
        return
    yield from (Fault(("data", name), f"{kind} cannot have this. Leave it out.") for name in refused if name in data)


def _title_faults(data: dict[str, Any]) -> Iterator[Fault]:
    if "title" not in data and (given := ", ".join(f"`{name}`" for name in LEFT_TO_A_TEMPLATE if name in data)):
        detail = f"This is required beside {given}. Give a title, or leave all the content to the type's template."
        yield Fault(("data", "title"), detail)


def read_event(value: Any, *, broadcast: bool = False) -> Event:
    """Takes the result of `strict_json.parse_unchecked`, or one member of it."""
    strict_json.check(value)
    check_size(len(to_json(value)))
    envelope = _without_nulls(_with_plain_data(value))
    if isinstance(envelope, dict) and str(envelope.get("type")).startswith(RECEIPT_TYPE_PREFIX):
        raise Invalid.at("type", detail="A receipt cannot be published. Give the event a type of your own.")
    if (
        broadcast
        and isinstance(envelope, dict)
        and isinstance(data := envelope.get("data"), dict)
        and "attachments" in data
    ):
        detail = "A broadcast cannot have these, since a file belongs to one tenant. Link to it instead."
        raise Invalid.at("data", "attachments", detail=detail)
    contract.check_against(contract.BROADCAST if broadcast else contract.PUBLICATION, envelope)
    if faults := [*_title_faults(envelope["data"]), *_amendment_faults(envelope), *language_faults(envelope["data"])]:
        raise Invalid(faults)
    if envelope["data"].get("audience", {}).get("watchers") and "subject" not in envelope:
        raise Invalid.at("subject", detail="`audience.watchers` means those who watch the subject. Give a `subject`.")

    envelope.setdefault("dataschema", DEFAULT_DATASCHEMA)
    canonical = canonical_form({name: envelope[name] for name in _HASHED if name in envelope})
    return Event(
        tenant=envelope.get("tenant"),
        source=envelope["source"],
        id=envelope["id"],
        type=envelope["type"],
        subject=envelope.get("subject"),
        data=envelope["data"],
        deliver_at=_instant(envelope["data"], "deliver_at"),
        expires_at=_instant(envelope["data"], "expires_at"),
        canonical=canonical,
        content_hash=f"sha256:{hashlib.sha256(canonical).hexdigest()}",
        replaces=envelope["data"].get("replaces"),
    )
