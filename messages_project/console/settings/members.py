"""A shape's members, as a form needs them. They are read from its JSON Schema, so a new one needs no code here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import BaseModel

from messages_project.core.validation.secrets import secret_paths

Path = tuple[str, ...]
Schema = dict[str, Any]


@dataclass(frozen=True)
class Member:
    path: Path
    schema: Schema = field(default_factory=dict)
    is_required: bool = False
    is_secret: bool = False
    # The part that it belongs to, if that may be left out as a whole, as `oauth` may.
    optional_part: Path = ()

    @property
    def name(self) -> str:
        return ".".join(self.path)


def _plain(schema: Any, definitions: Schema) -> Schema:
    """Without references, and without the alternatives that a blank field stands for."""
    if not isinstance(schema, dict):
        return {}
    if "$ref" in schema:
        referred = definitions[schema["$ref"].rpartition("/")[2]]
        schema = {key: value for key, value in referred.items() if key not in ("title", "description")} | schema
    plain = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf")}
    for option in (_plain(each, definitions) for each in schema.get("anyOf", ())):
        if option.get("type") == "null":
            plain["nullable"] = True
        elif option.get("enum") == ["all"]:
            plain["or_all"] = True
        elif option.get("enum") != [""]:
            plain = option | plain
    if "const" in plain:
        plain["enum"] = [plain["const"]]
    for key in schema.keys() & {"items", "additionalProperties", "propertyNames"}:
        plain[key] = _plain(schema[key], definitions)
    if "properties" in schema:
        plain["properties"] = {name: _plain(each, definitions) for name, each in schema["properties"].items()}
    return plain


def _members(schema: Schema, secrets: list[Path], above: Path, optional_part: Path) -> Iterator[Member]:
    for name, inner in schema["properties"].items():
        path, is_required = (*above, name), name in schema.get("required", ())
        if "properties" in inner and path not in secrets:
            yield from _members(inner, secrets, path, path if inner.get("nullable") else optional_part)
        else:
            is_secret = any(secret[: len(path)] == path for secret in secrets)
            yield Member(path, inner, is_required, is_secret, optional_part)


@cache
def members_of(shape: type[BaseModel]) -> tuple[Member, ...]:
    """Those of a shape within it are listed one by one."""
    schema = shape.model_json_schema()
    return tuple(_members(_plain(schema, schema.get("$defs", {})), list(secret_paths(shape)), (), ()))


def value_at(values: Any, path: Path) -> Any:
    for name in path:
        values = values.get(name) if isinstance(values, Mapping) else None
    return values


def with_value(values: Mapping[str, Any] | None, path: Path, value: Any) -> dict[str, Any]:
    """A copy. None removes the member, and with it whatever that leaves empty."""
    name, rest, copy = path[0], path[1:], dict(values or {})
    copy[name] = (with_value(copy.get(name), rest, value) or None) if rest else value
    if copy[name] is None:
        del copy[name]
    return copy
