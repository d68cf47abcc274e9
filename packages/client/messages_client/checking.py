"""What the server would say of an event by itself, without asking it. Needs the `checks` extra."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Any

import jsonschema_rs
import rfc8785

from messages_client.contract import BROADCAST, DATASCHEMA, MOST_BYTES_IN_AN_EVENT, MOST_BYTES_IN_FILES, PUBLICATION
from messages_client.errors import FieldFault, Invalid, Malformed, Problem, TooLarge, refusal
from messages_client.transport import encode

_Path = tuple[str | int, ...]
_MOST_FAULTS, _DEEPEST = 20, 32
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Only the outline of a tag, so that nothing is refused here that the server takes.
_LANGUAGE = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8})*")
_LEFT_TO_A_TEMPLATE = {"body", "format", "language", "translations", "url", "actions"}
_NOT_BESIDE = {
    "resolves": ("audience", "tenants", "deliver_at", "expires_at", "replaces", "attachments"),
    "replaces": ("audience", "tenants", "deliver_at", "expires_at", "priority", "dedup_key"),
}


def invalid(*faults: FieldFault) -> Problem:
    return refusal(Invalid, 422, " ".join(f"{each.pointer}: {each.detail}" for each in faults), list(faults))


def checked(event: Mapping[str, Any], *, broadcast: bool = False) -> dict[str, Any]:
    """Returns the event as the server reads it, or raises the server's `Malformed`, `TooLarge` or `Invalid`."""
    _check_json(event, ())
    if len(text := encode(event)) > MOST_BYTES_IN_AN_EVENT:
        raise refusal(TooLarge, 413, "The event is over 512 KiB. Name groups in place of people, or shorten it.")
    plain: dict[str, Any] = json.loads(text)
    _drop_nulls(plain, ())
    for find in (_schema_faults(BROADCAST if broadcast else PUBLICATION, plain), _rule_faults(plain)):
        if faults := list(dict.fromkeys(islice(find, _MOST_FAULTS))):
            raise invalid(*faults)
    return plain


def check_sizes(sizes: Iterable[int]) -> None:
    """Of the files of one event."""
    if sum(sizes) > MOST_BYTES_IN_FILES:
        raise invalid(FieldFault("/data/attachments", "An event's files may have 7 MiB in all. Link to the largest."))


def content_hash(event: Mapping[str, Any]) -> str:
    """Of a `checked` event. It is what tells a replay from a conflict."""
    hashed = {name: event[name] for name in ("tenant", "source", "id", "type", "subject", "data") if name in event}
    return "sha256:" + hashlib.sha256(rfc8785.dumps(hashed | {"dataschema": DATASCHEMA})).hexdigest()


def _fault(path: _Path, detail: str) -> FieldFault:
    return FieldFault("".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path), detail)


def _check_json(value: object, path: _Path) -> None:
    flaw = None
    if isinstance(value, Mapping | list | tuple):
        if len(path) >= _DEEPEST:
            raise refusal(Malformed, 400, f"The event nests more than {_DEEPEST} levels deep.")
        for key, member in value.items() if isinstance(value, Mapping) else enumerate(value):
            _check_json(str(key), path)
            _check_json(member, (*path, key))
    elif isinstance(value, int) and abs(value) >= 2**53:
        raise invalid(_fault(path, "JSON cannot carry so large an integer exactly. Give it as text."))
    elif isinstance(value, float) and not math.isfinite(value):
        flaw = "JSON has only finite numbers."
    elif isinstance(value, str) and _UNSTORABLE.search(value):
        flaw = "The text holds NUL or a lone surrogate."
    if flaw:
        raise refusal(Malformed, 400, f"{_fault(path, flaw).pointer}: {flaw}")


def _drop_nulls(value: object, path: _Path) -> None:
    if isinstance(value, list):
        for member in value:
            _drop_nulls(member, path)
    elif isinstance(value, dict) and path != ("data", "attributes"):
        for key in list(value):
            _drop_nulls(value[key], (*path, key))
            if value[key] is None:
                del value[key]


@cache
def _contract(name: str) -> tuple[Any, jsonschema_rs.Validator]:
    schema = json.loads((files(__package__) / "schemas" / name).read_bytes())
    return schema, jsonschema_rs.validator_for(schema, validate_formats=True)


def _described(schema: Any, path: _Path) -> Any:
    """The part of the schema that is about this place in an event."""

    def resolved(node: Any) -> Any:
        target = schema
        for step in node.get("$ref", "#").split("/")[1:]:
            target = target[step]
        return resolved(target) | node if "$ref" in node else node

    node = schema
    for step in path:
        node = resolved(node.get("properties", {}).get(step) or node.get("items") or node["additionalProperties"])
    return node


def _schema_faults(name: str, event: dict[str, Any]) -> Iterator[FieldFault]:
    schema, validator = _contract(name)
    for error in validator.iter_errors(event):
        path, keyword = tuple(error.instance_path), error.schema_path[-1]
        node, members = _described(schema, path), error.instance
        if isinstance(members, dict) and keyword == "additionalProperties":
            known = ", ".join(node["properties"])
            for member in members.keys() - node["properties"].keys():
                yield _fault((*path, member), f"There is no such member. There are: {known}.")
        elif isinstance(members, dict) and keyword in ("required", "anyOf") and "properties" in node:
            needed = node["anyOf"][0] if keyword == "anyOf" else node
            for member in (member for member in needed["required"] if member not in members):
                yield _fault((*path, member), f"Give {_described(schema, (*path, member))['description']}.")
        else:
            yield _fault(path, f"This must be {node['description']}.")


def _rule_faults(event: dict[str, Any]) -> Iterator[FieldFault]:
    """What the manual forbids, and a schema cannot."""
    data = event["data"]
    if event["type"].startswith("messages.receipt."):
        yield _fault(("type",), "Types that begin `messages.receipt.` are the server's own.")
    if "title" not in data and data.keys() & _LEFT_TO_A_TEMPLATE:
        yield _fault(("data", "title"), "Give a title, or leave all the content to the type's template.")
    if "subject" not in event and ("resolves" in data or data.get("audience", {}).get("watchers")):
        yield _fault(("subject",), "Give the subject that is watched, or that is resolved.")
    if "@" not in data.get("reply_to", "@"):
        yield _fault(("data", "reply_to"), "This must be a mail address, such as ada@example.org.")
    if kind := next((kind for kind in _NOT_BESIDE if kind in data), None):
        yield from (
            _fault(("data", name), f"Leave this out beside `{kind}`.") for name in _NOT_BESIDE[kind] if name in data
        )
    tags: dict[_Path, str] = {("data", "language"): data["language"]} if "language" in data else {}
    tags |= {("data", "translations", tag): tag for tag in data.get("translations", ())}
    seen = set()
    for path, tag in tags.items():
        if not _LANGUAGE.fullmatch(tag):
            yield _fault(path, "This must be a language tag, such as de or pt-BR.")
        elif (spelling := tag.lower().replace("_", "-")) in seen:
            yield _fault(path, "The event already has a text in this language.")
        else:
            seen.add(spelling)
