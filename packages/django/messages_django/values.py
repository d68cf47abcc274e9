"""From the values that a Django app has at hand to an event's JSON."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Model
from django.utils import timezone
from django.utils.functional import Promise


def members(value: Any) -> dict[str, Any]:
    """Of a mapping, or of one of the client's dataclasses."""
    if isinstance(value, Mapping):
        return {str(name): member for name, member in value.items()}
    return {each.name.removesuffix("_"): getattr(value, each.name) for each in fields(value)}


def has_members(value: object) -> bool:
    return isinstance(value, Mapping) or is_dataclass(value)


def is_collection(value: object) -> bool:
    # A lazy string, and a lazy `request.user`, both look iterable.
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Promise | Model)


def key_of(instance: Model, field: str = "pk") -> str:
    if (key := getattr(instance, field)) is None:
        raise ValueError(f"This {instance._meta.verbose_name} has no key yet. Save it first.")
    return str(key)


def plain(value: Any, key: Callable[[Model], str] = key_of) -> Any:
    """Outside `attributes` an event has no numbers, so a number is a key, and becomes text."""
    if isinstance(value, Model):
        return key(value)
    if isinstance(value, Promise | UUID | int) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, datetime):
        return (timezone.make_aware(value) if timezone.is_naive(value) and not settings.USE_TZ else value).isoformat()
    if has_members(value):
        return {name: plain(member) for name, member in members(value).items()}
    if isinstance(value, list | tuple):
        return [plain(member, key) for member in value]
    if is_collection(value):  # A set or a query may come in another order next time, which would be a conflict.
        return sorted((plain(member, key) for member in value), key=str)
    return value


def plain_attributes(attributes: Any) -> Any:
    given = dict(attributes) if isinstance(attributes, Mapping) else attributes
    return json.loads(json.dumps(given, cls=DjangoJSONEncoder))
