"""The `MESSAGES` setting."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import httpx
from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model

from messages_client import Client, Retry
from messages_client.transport import Token

_SECRET = re.compile(r"(whsec_)?([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2,4}={0,2}")


@dataclass(frozen=True)
class Configuration:
    """Only what talks to the server needs `url` and `token`."""

    url: str = ""
    token: Token = field(default="", repr=False)
    source: str | None = None
    tenant: str | None = None
    people: Sequence[str] = ()
    keep_days: float = 7
    http: httpx.Client | None = None
    webhook_secret: str | Sequence[str] | None = field(default=None, repr=False)


def configuration() -> Configuration:
    given, known = getattr(settings, "MESSAGES", {}), [each.name.upper() for each in fields(Configuration)]
    if unknown := given.keys() - known:
        raise ImproperlyConfigured(f"MESSAGES has no key {min(unknown)}. Its keys are {', '.join(known)}.")
    found = Configuration(**{name.lower(): value for name, value in given.items()})
    if not isinstance(found.keep_days, int | float) or not 0 <= found.keep_days <= 36_500:
        raise ImproperlyConfigured('MESSAGES["KEEP_DAYS"] must be a number from 0 to 36,500.')
    if not isinstance(found.people, list | tuple | set) or not all(isinstance(each, str) for each in found.people):
        raise ImproperlyConfigured('MESSAGES["PEOPLE"] must be a list of models\' names, such as ["shop.Customer"].')
    return found


def models_of_people() -> set[type[Model] | None]:
    """A proxy stands for the model whose keys it shares. A project need not have a user model."""
    models = set()
    for label in (settings.AUTH_USER_MODEL, *configuration().people):
        try:
            models.add(apps.get_model(label)._meta.concrete_model)
        except (LookupError, ValueError):
            if label != settings.AUTH_USER_MODEL:
                raise ImproperlyConfigured(f'MESSAGES["PEOPLE"]: {label} is not an installed app.Model.') from None
    return models


def connect(*, retry: Retry | None = None) -> Client:
    """A client for the calls that need no outbox, such as `put_people` or `sign_in`. Use it in a `with` block."""
    found = configuration()
    if not (found.url and found.token):
        raise ImproperlyConfigured('Set MESSAGES["URL"] to the server, and MESSAGES["TOKEN"] to a publisher\'s token.')
    try:
        return Client(found.url, found.token, retry=retry, http=found.http)
    except ValueError as error:
        raise ImproperlyConfigured(f'MESSAGES["URL"]: {error}') from None


def webhook_secrets() -> Sequence[str]:
    """One or more. A call that is signed with any of them is taken."""
    given = configuration().webhook_secret
    # In a list, an empty one is the old secret's variable, unset after a rotation.
    secrets: list[Any] = [each for each in (given if isinstance(given, list | tuple) else [given]) if each]
    if not secrets:
        raise ImproperlyConfigured('Set MESSAGES["WEBHOOK_SECRET"] to the `secret` of the subscriber.')
    if not all(isinstance(each, str) and _SECRET.fullmatch(each) for each in secrets):
        raise ImproperlyConfigured('MESSAGES["WEBHOOK_SECRET"] must be base64, with or without `whsec_` in front.')
    return secrets


def check_configuration(**_: Any) -> list[checks.CheckMessage]:
    try:
        models_of_people()
        if configuration().webhook_secret:
            webhook_secrets()
    except ImproperlyConfigured as error:
        return [checks.Error(str(error), id="messages_django.E001")]
    return []
