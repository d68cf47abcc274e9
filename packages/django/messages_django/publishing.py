"""What an app calls. Both functions join the caller's transaction, and neither uses the network."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from django.db import transaction

from messages_client import Message
from messages_client.checking import checked
from messages_client.transport import encode
from messages_django.attachments import read_attachments
from messages_django.configuration import configuration
from messages_django.languages import has_lazy_words, in_default_language, plain_translations, speaking
from messages_django.people import plain_people
from messages_django.values import has_members, is_collection, members, plain, plain_attributes

if TYPE_CHECKING:
    from messages_django.models import OutboxEntry

_ENVELOPE = ("source", "id", "tenant", "type", "subject")
_NAMES_PEOPLE = {"audience": ("people", "except"), "actor": ("id",)}


def publish(message: Message | None = None, /, *, to: Any = None, **fields: Any) -> "OutboxEntry":
    """Takes a `Message` or a `Publication`, or their fields as keywords. `to` is short for the audience's `people`.

    Raises the client's `Invalid`, `Malformed` or `TooLarge` for an event that the contract refuses.
    """
    found = configuration()
    given = (members(message) if message else {}) | fields
    defaults = {"source": found.source, "tenant": found.tenant, "id": uuid4()}
    # Only one that is left out gets the default: `tenant=None` is a mistake, and must not reach another tenant.
    given = defaults | given
    if to is not None:
        audience = members(given.get("audience") or {})
        if audience.get("people") is not None:
            raise TypeError("Give either `to` or the audience's `people`.")
        given["audience"] = audience | {"people": to if is_collection(to) else [to]}
    with speaking(given.get("language")):
        attachments, contents = read_attachments(given.pop("attachments", None))
        data = {name: _plain_field(name, value) for name, value in given.items()} | {"attachments": attachments}
    envelope = {name: data.pop(name, None) for name in _ENVELOPE}
    event = checked({"specversion": "1.0", **envelope, "data": data})
    if "language" not in event["data"] and has_lazy_words(given):
        event["data"] = in_default_language(event["data"])
    return _store(
        "publish",
        event["source"],
        event["id"],
        follows=event["data"].get("replaces"),
        contents=contents,
        tenant=event["tenant"],
        type=event["type"],
        subject=event.get("subject", ""),
        resolves=event["data"].get("resolves"),
        event=encode(event).decode(),
    )


def _plain_field(name: str, value: Any) -> Any:
    if name in _NAMES_PEOPLE and has_members(value):
        people = _NAMES_PEOPLE[name]
        return {key: (plain_people if key in people else plain)(member) for key, member in members(value).items()}
    if name == "attributes":
        return plain_attributes(value)
    return plain_translations(value) if name == "translations" else plain(value)


def retract(id: Any, *, source: str | None = None) -> "OutboxEntry":
    """Takes back the publication with this id. One that is still in the outbox never leaves it."""
    identity = {"source": source or configuration().source, "id": plain(id)}
    # An identity that no event could have is refused as that event would be.
    checked({"specversion": "1.0", "tenant": "-", "type": "-", "data": {"title": "-", "audience": {}}} | identity)
    return _store("retract", identity["source"], identity["id"], follows=identity["id"])


def _store(
    kind: str, source: str, id: str, *, follows: str | None, contents: Mapping[str, bytes] = {}, **columns: Any
) -> "OutboxEntry":
    from messages_django.models import outbox, outbox_files  # Django imports this package before it can import models.

    if follows:
        # What follows a correction follows its original, so that the whole family is released in order.
        corrections = outbox().filter(kind="publish", source=source, event_id=follows).exclude(original_id="")
        follows = corrections.values_list("original_id", flat=True).first() or follows
    # The caller may have no transaction, and the relay must not find the entry without its files.
    with transaction.atomic(using=outbox().db) if contents else nullcontext():
        entry = outbox().create(kind=kind, source=source, event_id=id, original_id=follows or "", **columns)
        for sha256, content in contents.items():
            outbox_files().create(entry=entry, sha256=sha256, content=content)
    return entry
