"""What a change did to a row, value by value, with no secret in it."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django.db import models

from messages_project.core.database.encryption import IF_CREDENTIALS, has_credentials

HIDDEN = "[secret]"

Path = tuple[str, ...]


def _without_login(value: Any) -> Any:
    """Any URL can have a user and a password in it. This hides more than `has_credentials` finds: one with ? or #."""
    return re.sub(r"^([^/]*//)[^/]*@", rf"\1{HIDDEN}@", value) if isinstance(value, str) else value


def _hidden(secret: Any) -> str | None:
    """Where mail goes is no secret, and whoever redirects it must be seen. Another URL's host may be one."""
    server = isinstance(secret, str) and re.match(r"(smtp[\w+]*://)(.*@)?([^/?#]*)", secret, re.DOTALL)
    return f"{server[1]}{HIDDEN}@{server[3]}" if server else HIDDEN if secret else None


def _leaves(before: Any, after: Any, path: Path, secrets: Collection[Path]) -> Iterator[tuple[Path, Any, Any]]:
    if before == after:
        return
    if path in secrets or ((*path, IF_CREDENTIALS) in secrets and any(map(has_credentials, (before, after)))):
        yield path, _hidden(before), _hidden(after)
    elif isinstance(before, Mapping) or isinstance(after, Mapping):
        old, new = (each if isinstance(each, Mapping) else {} for each in (before, after))
        inside = [leaf for key in {**old, **new} for leaf in _leaves(old.get(key), new.get(key), (*path, key), secrets)]
        # One side is an empty object, or no object at all.
        plain: list[Any] = [{} if isinstance(each, Mapping) else each for each in (before, after)]
        yield from inside
        if any(plain) or not inside:
            yield path, plain[0], plain[1]
    else:
        yield path, _without_login(before), _without_login(after)


def differences(before: Mapping[str, Any], after: Mapping[str, Any], secrets: Collection[Path] = ()) -> dict[str, Any]:
    """By the keys that lead to each value, joined with dots."""
    found = _leaves(before, after, (), secrets)
    return {".".join(path): {"before": old, "after": new} for path, old, new in found if path}


def secrets_of(row: models.Model) -> set[Path]:
    """What is stored encrypted, and a password's hash."""
    fields = row._meta.concrete_fields
    return {("password",), *((field.name, *path) for field in fields for path in getattr(field, "secret_paths", ()))}


def values_of(row: models.Model) -> dict[str, Any]:
    """Those that someone could have given, and that are not empty."""
    fields = (field for field in row._meta.concrete_fields if field.editable and not field.primary_key)
    return {field.name: value for field in fields if (value := getattr(row, field.name)) not in (None, "", [], {})}
