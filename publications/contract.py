"""The versioned files that ship in `contracts/`, and validation against the schemas among them."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import cache, reduce
from importlib.resources import files
from itertools import islice
from operator import getitem
from typing import Any

import jsonschema_rs

from messages_project.core.problems import MOST_FAULTS_SHOWN, Fault, Invalid, NotFound
from publications import openapi

PUBLICATION, BROADCAST, NOTIFICATION = "publication-1.json", "broadcast-1.json", "notification-1.json"
_OPENAPI_NAMES = {
    "Publication": PUBLICATION,
    "Broadcast": BROADCAST,
    "Notification": NOTIFICATION,
    "ActivityRecord": "activity-1.json",
}
_VERSIONED = re.compile(r"[a-z-]+-\d+\.json")


@cache
def _shipped() -> dict[str, bytes]:
    folder = files("publications") / "contracts"
    return {file.name: file.read_bytes() for file in folder.iterdir() if _VERSIONED.fullmatch(file.name)}


def contracts() -> list[dict[str, str]]:
    """Each one's name, and the checksum of the bytes that are served."""
    return [{"name": name, "sha256": hashlib.sha256(text).hexdigest()} for name, text in sorted(_shipped().items())]


def contract_named(name: str) -> bytes:
    if name not in _shipped():
        raise NotFound(f"There is no such contract. There are: {', '.join(sorted(_shipped()))}.")
    return _shipped()[name]


def inline(node: Any, document: dict[str, Any]) -> Any:
    """With its references replaced by what they point at in the document."""
    if isinstance(node, list):
        return [inline(member, document) for member in node]
    if not isinstance(node, dict):
        return node
    target = reduce(getitem, node["$ref"].split("/")[1:], document) if "$ref" in node else {}
    own = {key: inline(value, document) for key, value in node.items() if not key.startswith("$")}
    return inline(target, document) | own if target else own


@cache
def _schema(name: str) -> dict[str, Any]:
    document = json.loads(_shipped()[name])
    return dict(inline(document, document))


@cache
def _validator(name: str) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(_schema(name), validate_formats=True)


@cache
def _link_validator() -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(json.loads(_shipped()[PUBLICATION])["$defs"]["link"])


def is_link(text: str) -> bool:
    """Whether it could be an event's `url`, in a tenant that allows its scheme."""
    return _link_validator().is_valid(text)


def _required(node: dict[str, Any], given: dict[str, Any]) -> list[str]:
    """Where there are several ways to be whole: the members of the one that was meant, or else of the first."""
    ways = [way["required"] for way in node.get("anyOf", [node])]
    return list(next((way for way in reversed(ways) if way[-1] in given), ways[0]))


def _faults(name: str, error: jsonschema_rs.ValidationError) -> Iterator[Fault]:
    """A node's `description` says what belongs there, which is also the cure."""
    *path, keyword = error.schema_path
    node = _schema(name)
    for part in path:
        node = node[str(part)]
    location = tuple(error.instance_path)
    given = error.instance if isinstance(error.instance, dict) else {}
    if keyword == "required" or (keyword == "anyOf" and "properties" in node and given is error.instance):
        for member in _required(node, given):
            if member not in given:
                yield Fault(
                    (*location, member),
                    f"This is required. Give {node['properties'][member]['description']}.",
                )
    elif keyword == "additionalProperties":
        for member in given:
            if member not in node["properties"]:
                yield Fault((*location, member), f"This is not known. Use one of: {', '.join(node['properties'])}.")
    else:
        yield Fault(location, f"This must be {node['description']}.")


def check_against(name: str, event: Any) -> None:
    validator = _validator(name)
    if not validator.is_valid(event):
        errors = islice(validator.iter_errors(event), MOST_FAULTS_SHOWN)
        raise Invalid(dict.fromkeys(fault for error in errors for fault in _faults(name, error)))


def add_to_openapi(result: dict[str, Any], **_: object) -> dict[str, Any]:
    return openapi.complete(result, {title: _schema(name) for title, name in _OPENAPI_NAMES.items()})
