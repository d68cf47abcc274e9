"""Checks the environment's settings, and narrows it to one database role. Imports no Django."""

import logging
import re
from collections.abc import Callable, Mapping
from urllib.parse import SplitResult, unquote, urlsplit

from audiences.languages.tags import language_tag
from messages_project.core.startup import CannotStart

PRIVILEGED_URLS = ("MIGRATION_DATABASE_URL", "MAINTENANCE_DATABASE_URL")
SHORTEST_SECRET = 32

_ROLE_NAMES = {"MESSAGES_RUNTIME_ROLE": "DATABASE_URL", "MESSAGES_MAINTENANCE_ROLE": "MAINTENANCE_DATABASE_URL"}


def _url(text: str, *schemes: str) -> SplitResult:
    url = urlsplit(text)
    if url.scheme not in schemes or url.port == 0:  # Reading the port raises if it is not a number.
        raise ValueError
    return url


def _is_origin(text: str) -> bool:
    url = _url(text, "http", "https")
    return bool(url.hostname) and text.rstrip("/") == f"{url.scheme}://{url.netloc}"


_A_SECRET = f"at least {SHORTEST_SECRET} characters long. `openssl rand -hex 32` makes a good one"
_SOME_KEYS = (
    lambda text: all(len(key) >= SHORTEST_SECRET and key == key.strip() for key in text.split(",")),
    f"keys with only commas between them, each {_A_SECRET}",
)
_A_DATABASE = (
    lambda text: _url(text, "postgresql", "postgres", "psql", "pgsql"),
    "like postgresql://user:password@host:5432/database, with the password percent-encoded",
)
_RULES: dict[str, tuple[Callable[[str], object], str]] = {
    **dict.fromkeys(("DATABASE_URL", *PRIVILEGED_URLS), _A_DATABASE),
    "CELERY_BROKER_URL": (
        lambda text: [_url(each, "amqp", "amqps", "pyamqp", "pgmq") for each in text.split(";")],
        "like amqp://user:password@host:5672//, with the password percent-encoded",
    ),
    "MESSAGES_SECRET_KEY": (lambda text: len(text) >= SHORTEST_SECRET, _A_SECRET),
    **dict.fromkeys(("MESSAGES_SIGNING_KEYS", "MESSAGES_ENCRYPTION_KEYS"), _SOME_KEYS),
    "MESSAGES_BASE_URL": (_is_origin, "like https://messages.example.org, with no path"),
    "MESSAGES_CONSOLE_PASSWORDS": (lambda text: text.lower() in ("true", "false", "1", "0"), "true or false"),
    "MESSAGES_CONSOLE_SECOND_FACTOR": (lambda text: text in ("optional", "required"), "optional or required"),
    "MESSAGES_MAIL_CONNECTIONS": (lambda text: int(text) > 0, "a whole number, 1 or more"),
    "MESSAGES_AUDIT_LOG_DAYS": (lambda text: 0 < int(text) <= 36_500, "a whole number of days, from 1 to 36500"),
    "MESSAGES_MAIL_RATE": (lambda text: re.fullmatch(r"[1-9][0-9]{0,8}/[smh]", text), "like 10/s, 30/m or 500/h"),
    "MESSAGES_FEEDBACK_SECRET": (lambda text: len(text) < 256 and text.isprintable(), "one line, under 256 characters"),
    "MESSAGES_LANGUAGE": (language_tag, "a language tag, such as de or pt-BR"),
    "MESSAGES_LOG_LEVEL": (
        lambda text: text.upper() in logging.getLevelNamesMapping(),
        "DEBUG, INFO, WARNING or ERROR",
    ),
    "MESSAGES_POSTGRES_PROGRAMS": (lambda text: text in ("any", "bundled"), "any or bundled"),
}


def _passes(rule: Callable[[str], object], text: str) -> bool:
    try:
        return bool(rule(text))
    except ValueError:
        return False


def check_settings(environment: Mapping[str, str]) -> None:
    """Names every setting that is wrong. It quotes none, since most hold a secret."""
    if faults := [
        f"{name} must be {form}."
        for name, (rule, form) in _RULES.items()
        if environment.get(name) and not _passes(rule, environment[name])
    ]:
        raise CannotStart("\n".join(faults))


def blank_settings(environment: Mapping[str, str]) -> list[str]:
    """A container platform passes an optional setting on as an empty one."""
    return [name for name in _RULES if environment.get(name) == ""]


def unprivileged(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in PRIVILEGED_URLS}


def for_role(environment: Mapping[str, str], url_name: str = "DATABASE_URL") -> dict[str, str]:
    """With the credentials of one role only, as DATABASE_URL, and just the names of the others."""
    narrowed = unprivileged(environment)
    for role_name, role_url in _ROLE_NAMES.items():
        if role := urlsplit(environment.get(role_url, "")).username:
            narrowed.setdefault(role_name, unquote(role))
    if url_name in environment:
        narrowed["DATABASE_URL"] = environment[url_name]
    return narrowed
