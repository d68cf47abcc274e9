"""Every secret in the database, as it is stored: finding them, and moving them to the first key."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.apps.registry import Apps
from django.db import models, transaction

from messages_project.core.database.encryption import (
    IF_CREDENTIALS,
    EncryptedField,
    Unreadable,
    decrypt,
    encrypt,
    encryption_keys,
    is_encrypted,
    secrets_in,
    with_secrets,
)
from messages_project.core.database.sql import execute, fetch

MOST_NAMED = 5


@dataclass(frozen=True)
class Cell:
    """One row's value in an encrypted column."""

    field: EncryptedField
    pk: Any
    secrets: list[Any]

    def __str__(self) -> str:
        row = self.field.model._default_manager.filter(pk=self.pk).first()
        return f"`{self.field.name}` of the {self.field.model._meta.verbose_name} {row}"

    @property
    def is_plain(self) -> bool:
        return not all(map(is_encrypted, self.secrets))

    @property
    def is_behind(self) -> bool:
        return self.is_plain or not self.opens_with(encryption_keys()[:1])

    def opens_with(self, keys: tuple[str, ...]) -> bool:
        return not any(isinstance(decrypt(stored, keys), Unreadable) for stored in self.secrets)

    @transaction.atomic
    def rewrite(self, change: Callable[[Any], Any]) -> None:
        """It reads the row again under its lock, so an edit made meanwhile is kept. One row cannot deadlock."""
        field, (table, key, column) = self.field, _names(self.field)
        for (text,) in fetch(f"SELECT {column} FROM {table} WHERE {key} = %(pk)s FOR NO KEY UPDATE", pk=self.pk):
            value = with_secrets(_loaded(field, text), field.secret_paths, change)
            stored = json.dumps(value) if isinstance(field, models.JSONField) else value or ""
            if text is not None:
                execute(f"UPDATE {table} SET {column} = %(stored)s WHERE {key} = %(pk)s", stored=stored, pk=self.pk)


def _names(field: EncryptedField) -> tuple[str, str, str]:
    meta = field.model._meta
    return f'"{meta.db_table}"', f'"{meta.pk.column}"', f'"{field.column}"'


def _loaded(field: EncryptedField, text: str | None) -> Any:
    return json.loads(text) if text and isinstance(field, models.JSONField) else text


def encrypted_fields(registry: Apps = apps) -> list[EncryptedField]:
    fields = (field for model in registry.get_models() for field in model._meta.local_fields)
    return [field for field in fields if isinstance(field, EncryptedField)]


def cells(registry: Apps = apps) -> Iterator[Cell]:
    """Those that hold a secret. A migration gives its own registry."""
    for field in encrypted_fields(registry):
        table, key, column = _names(field)
        # Most tenants have none, and there may be very many.
        paths = [[key for key in path if key != IF_CREDENTIALS] for path in field.secret_paths]
        has_one = " OR ".join(f"{column} #> %s IS NOT NULL" if path else "true" for path in paths)
        for pk, text in fetch(f"SELECT {key}, {column} FROM {table} WHERE {has_one} ORDER BY 1", *filter(None, paths)):
            if secrets := secrets_in(_loaded(field, text), field.secret_paths):
                yield Cell(field, pk, secrets)


def named(found: list[Cell]) -> str:
    more = f", and {len(found) - MOST_NAMED:,} more" if len(found) > MOST_NAMED else ""
    return ", ".join(map(str, found[:MOST_NAMED])) + more


def encrypt_plain(registry: Apps = apps) -> None:
    """What an earlier release stored."""
    for cell in cells(registry):
        if cell.is_plain:
            cell.rewrite(lambda stored: stored if is_encrypted(stored) else encrypt(stored))


def rekey(keys: tuple[str, ...], *, forget_unreadable: bool = False) -> int:
    """Owns a transaction for each row. Returns how many values it moved from these keys to the first key."""

    def moved(stored: Any) -> Any:
        secret = decrypt(stored, keys)
        return None if forget_unreadable and isinstance(secret, Unreadable) else encrypt(secret)

    behind = [cell for cell in cells() if cell.is_behind]
    for cell in behind:
        cell.rewrite(moved)
    return len(behind)


def key_fault(keys: tuple[str, ...]) -> str | None:
    """Why these keys will not do for the stored secrets, if they will not."""
    if unreadable := [cell for cell in cells() if not cell.opens_with(keys)]:
        return (
            f"These secrets in the database cannot be read: {named(unreadable)}. They were encrypted with a key that "
            "is not in MESSAGES_ENCRYPTION_KEYS, which by default is MESSAGES_SECRET_KEY. If you have changed or set "
            "either, list the new key and then the earlier one, as MESSAGES_ENCRYPTION_KEYS=NEW,OLD, and run "
            "`messages rekey`. If the earlier key is lost, run `messages rekey --forget-unreadable`."
        )
    return None
