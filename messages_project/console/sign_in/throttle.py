"""Limits guesses at passwords and codes. The counts are rows, so they hold across processes."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import F
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from messages_project.console.sign_in.models import SignInTries
from messages_project.core import clock
from messages_project.core.database.sql import fetch

WINDOW = timedelta(minutes=15)
MOST_FOR_NAME_FROM_ADDRESS, MOST_FROM_ADDRESS, MOST_FOR_NAME = 5, 50, 50
# Six digits are few, so the app's codes have a limit for the day too. Recovery codes work past that one.
MOST_CODES, MOST_APP_CODES_A_DAY = 5, 30

_COUNT_TRY = """
    INSERT INTO messages_site_signintries AS tries (key, count, until) VALUES (%(key)s, 1, %(until)s)
    ON CONFLICT (key) DO UPDATE SET count = least(tries.count, %(most)s) + 1
    RETURNING count, until
"""


class Limit(NamedTuple):
    key: str
    most: int
    window: timedelta = WINDOW


class TooManyTries(ValidationError):
    def __init__(self, wait: timedelta) -> None:
        self.retry_after = math.ceil(wait.total_seconds())
        minutes = math.ceil(self.retry_after / 60)
        words = f"{minutes} min" if minutes < 120 else f"{math.ceil(minutes / 60)} hours"
        super().__init__(f"Too many tries. Wait {words}, then try again.")


def _key(name: str, address: str) -> str:
    return salted_hmac("sign-in tries", f"{address} {name}", algorithm="sha256").hexdigest()


def _address(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", "-"))


def password_limits(request: HttpRequest, name: str) -> list[Limit]:
    """In this order, so that one address cannot lock a user out."""
    return [
        Limit(_key(name, _address(request)), MOST_FOR_NAME_FROM_ADDRESS),
        Limit(_key("", _address(request)), MOST_FROM_ADDRESS),
        Limit(_key(name, ""), MOST_FOR_NAME),
    ]


def code_limits(user_id: int, *, of_app: bool = True) -> list[Limit]:
    """For the account, from anywhere: only someone who has its password can use them up."""
    daily = Limit(_key(str(user_id), "codes-a-day"), MOST_APP_CODES_A_DAY, timedelta(days=1))
    return [Limit(_key(str(user_id), "codes"), MOST_CODES), *[daily] * of_app]


def sign_on_limits(request: HttpRequest) -> list[Limit]:
    return [Limit(_key(_address(request), "sign-on"), MOST_FROM_ADDRESS)]


def count_try(limits: Iterable[Limit]) -> None:
    """A try that one limit refuses does not count towards the next."""
    now = clock.now()
    SignInTries.objects.filter(until__lte=now).delete()
    for limit in limits:
        [(count, until)] = fetch(_COUNT_TRY, key=limit.key, until=now + limit.window, most=limit.most)
        if count > limit.most:
            raise TooManyTries(until - now)


def forget(limits: Iterable[Limit]) -> None:
    SignInTries.objects.filter(key__in=[limit.key for limit in limits]).delete()


@contextmanager
def throttled(limits: list[Limit]) -> Iterator[None]:
    """Counts a try before it is checked, so that racing guesses cannot all slip under the limit.

    A try that raises nothing was right. It clears the first limit, and costs nothing of the others.
    """
    count_try(limits)
    yield
    forget(limits[:1])
    SignInTries.objects.filter(key__in=[limit.key for limit in limits]).update(count=F("count") - 1)
