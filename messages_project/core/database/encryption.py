"""Columns whose secrets are stored encrypted. Code reads and writes plain values, but cannot search by one.

A secret is stored as `PREFIX` and a Fernet token of its JSON. An empty one stays empty.
"""

import base64
import hmac
import json
import logging
import os
import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models

from messages_project.core.startup import CannotStart

logger = logging.getLogger(__name__)

PREFIX = "encrypted:"
# As a path's last key: the URL there is a secret only if it has a user or a password.
IF_CREDENTIALS = "@"
_WHOLE = ((),)
UNREADABLE = "A secret was encrypted with a key that is not in this process's MESSAGES_ENCRYPTION_KEYS."


class Unreadable(str):
    """A secret as it is stored, for a process without its key, such as `maintain`. Saving it changes nothing."""


def is_unreadable(value: Any) -> bool:
    return any(map(is_unreadable, value.values())) if isinstance(value, dict) else isinstance(value, Unreadable)


def encryption_keys() -> tuple[str, ...]:
    return tuple(filter(None, settings.ENCRYPTION_KEYS))


def _cipher(keys: Sequence[str]) -> MultiFernet:
    """A key is any text, and may also sign, so Fernet's is derived from it."""
    derived = (hmac.digest(os.fsencode(key), b"messages: secrets in the database", "sha256") for key in keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in derived])


def is_encrypted(stored: object) -> bool:
    """Every Fernet token begins alike, so a plain secret of an earlier release is not mistaken for one."""
    return isinstance(stored, str) and stored.startswith(f"{PREFIX}gAAAA")


def encrypt(secret: Any) -> str:
    if isinstance(secret, Unreadable):
        return str(secret)
    if not (keys := encryption_keys()):
        raise CannotStart("Set MESSAGES_SECRET_KEY, or MESSAGES_ENCRYPTION_KEYS if the other processes have that.")
    return PREFIX + _cipher(keys[:1]).encrypt(json.dumps(secret).encode()).decode()


@lru_cache(maxsize=4096)  # A tenant's row is read for most requests.
def _opened(stored: str, keys: tuple[str, ...]) -> bytes | None:
    try:
        return _cipher(keys).decrypt(stored.removeprefix(PREFIX).encode()) if keys else None
    except InvalidToken:
        return None


def decrypt(stored: Any, keys: tuple[str, ...]) -> Any:
    if not is_encrypted(stored):
        return stored
    opened = _opened(stored, keys)
    return Unreadable(stored) if opened is None else json.loads(opened)


def has_credentials(url: object) -> bool:
    return isinstance(url, str) and bool(re.match(r"[^/]*//[^/?#]*@", url))


def with_secrets(value: Any, paths: Collection[Sequence[str]], change: Callable[[Any], Any]) -> Any:
    """A copy of the value, in which each secret is what `change` makes of it. None removes the member."""
    if not value or not paths:
        return value
    if not all(paths) or ((IF_CREDENTIALS,) in paths and (is_encrypted(value) or has_credentials(value))):
        return change(value)
    if not isinstance(value, dict):
        return value
    changed = {key: with_secrets(value[key], [path[1:] for path in paths if path[0] == key], change) for key in value}
    return {key: member for key, member in changed.items() if member is not None or value[key] is None}


def secrets_in(value: Any, paths: Collection[Sequence[str]]) -> list[Any]:
    found: list[Any] = []
    with_secrets(value, paths, found.append)
    return found


@cache
def _say_unreadable(column: str) -> None:
    logger.error("%s It is in %s.", UNREADABLE, column)


class EncryptedField(models.Field[Any, Any]):
    def __init__(self, *args: Any, secret_paths: Collection[tuple[str, ...]] = _WHOLE, **options: Any) -> None:
        """`secret_paths` has the keys that lead to each secret. The rest stays plain, and can be searched."""
        self.secret_paths = secret_paths
        super().__init__(*args, **options)

    def deconstruct(self) -> Any:
        name, path, args, options = super().deconstruct()
        return (
            name,
            path,
            args,
            options if self.secret_paths == _WHOLE else {**options, "secret_paths": self.secret_paths},
        )

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        if not hasattr(value, "as_sql"):
            value = with_secrets(value, self.secret_paths, encrypt)
        return super().get_db_prep_save(value, connection)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return with_secrets(value, self.secret_paths, self._read)

    def _read(self, stored: Any) -> Any:
        secret = decrypt(stored, keys := encryption_keys())
        if keys and isinstance(secret, Unreadable):
            _say_unreadable(str(self))
        return secret


class EncryptedTextField(EncryptedField, models.TextField[str, str]):
    pass


class EncryptedJSONField(EncryptedField, models.JSONField):
    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        stored = models.JSONField.from_db_value(self, value, expression, connection)
        return super().from_db_value(stored, expression, connection)
