"""What is published. The server judges the values, so that its limits are stated in one place."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any, Literal

from messages_client.attachments import Attachment
from messages_client.contract import DATASCHEMA

_ENVELOPE: Sequence[str] = ("source", "id", "tenant", "type", "subject")


@dataclass(frozen=True, kw_only=True)
class Audience:
    """The union of the first five, less the people in `except_`."""

    people: Sequence[str] | None = None
    groups: Sequence[str] | None = None
    roles: Sequence[str] | None = None
    everyone: bool | None = None
    watchers: bool | None = None  # Of the publication's `subject`.
    except_: Sequence[str] | None = None


@dataclass(frozen=True)
class Actor:
    id: str
    name: str
    avatar_url: str | None = None


@dataclass(frozen=True)
class Action:
    label: str
    url: str


@dataclass(frozen=True, kw_only=True)
class Translation:
    """A reader gets it whole. Only a missing `url` is taken from the main text."""

    title: str
    body: str | None = None
    url: str | None = None
    actions: Sequence[Action] | None = None


@dataclass(frozen=True, kw_only=True)
class _Content:
    source: str
    type: str
    title: str | None = None  # With none, the server's template for the `type` gives the content.
    audience: Audience | None = None  # Required, unless it `replaces` or `resolves`.
    subject: str | None = None
    actor: Actor | None = None
    body: str | None = None
    format: Literal["text", "markdown"] | None = None
    url: str | None = None
    actions: Sequence[Action] | None = None
    reply_to: str | None = None
    priority: Literal["normal", "urgent"] | None = None
    dedup_key: str | None = None
    deliver_at: datetime | None = None
    expires_at: datetime | None = None
    attributes: Mapping[str, Any] | None = None
    replaces: str | None = None
    resolves: Sequence[str] | None = None
    language: str | None = None
    translations: Mapping[str, Translation] | None = None


@dataclass(frozen=True, kw_only=True)
class Message(_Content):
    """A publication that has no id yet."""

    tenant: str
    attachments: Sequence[Attachment] | None = None

    def with_id(self, id: str) -> "Publication":
        return Publication(**{each.name: getattr(self, each.name) for each in fields(Message)}, id=id)


@dataclass(frozen=True, kw_only=True)
class Publication(Message):
    """`source` and `id` name this content for ever, across all tenants."""

    id: str

    def to_event(self) -> dict[str, Any]:
        """The structured CloudEvent. It holds only what was given, since a default would change the content hash."""
        return _event(self)


@dataclass(frozen=True, kw_only=True)
class Broadcast(_Content):
    """One event for many tenants. Its audience is `everyone` or `roles`."""

    id: str
    tenants: Sequence[str] | Literal["all"] | None = None  # Required, unless it `replaces` or `resolves`.

    def to_event(self) -> dict[str, Any]:
        return _event(self)


def _event(content: _Content) -> dict[str, Any]:
    data = _text(content)
    envelope = {name: data.pop(name) for name in _ENVELOPE if name in data}
    if content.audience is not None:
        data["audience"] = _given(vars(content.audience))
    if content.actor is not None:
        data["actor"] = _given(vars(content.actor))
    if "attachments" in data:
        data["attachments"] = [each.to_member() for each in data["attachments"]]
    if content.translations is not None:
        data["translations"] = {tag: _text(text) for tag, text in content.translations.items()}
    if content.attributes is not None:
        data["attributes"] = dict(content.attributes)
    for name in ("deliver_at", "expires_at"):
        if name in data:
            data[name] = data[name].isoformat()
    return {"specversion": "1.0", "dataschema": DATASCHEMA, **envelope, "data": data}


def _text(text: _Content | Translation) -> dict[str, Any]:
    actions = None if text.actions is None else [asdict(action) for action in text.actions]
    return _given(vars(text) | {"actions": actions})


def _given(members: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removesuffix("_"): value for name, value in members.items() if value is not None}
