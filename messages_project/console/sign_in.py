"""Throttles the admin's sign-in. The counts are rows, so they hold across processes."""

import math
from datetime import datetime, timedelta
from typing import Any

from django.contrib.admin.forms import AdminAuthenticationForm
from django.core.exceptions import ValidationError
from django.db.models import F
from django.utils.crypto import salted_hmac

from messages_project.console.models import SignInTries
from messages_project.core import clock
from messages_project.core.database.sql import fetch

WINDOW = timedelta(minutes=15)
# In this order. A try that one limit refuses does not count towards the next, so one address cannot lock a user out.
MOST_FOR_NAME_FROM_ADDRESS, MOST_FROM_ADDRESS, MOST_FOR_NAME = 5, 50, 50

_COUNT_TRY = """
    INSERT INTO messages_site_signintries AS tries (key, count, until) VALUES (%(key)s, 1, %(until)s)
    ON CONFLICT (key) DO UPDATE SET count = least(tries.count, %(most)s) + 1
    RETURNING count, until
"""


def _key(name: str, address: str) -> str:
    return salted_hmac("sign-in tries", f"{address} {name}", algorithm="sha256").hexdigest()


def _refused_until(limits: dict[str, int], now: datetime) -> datetime | None:
    """Counts a try before its password is checked, so that racing guesses cannot all slip under the limit."""
    SignInTries.objects.filter(until__lte=now).delete()
    for key, most in limits.items():
        [(count, until)] = fetch(_COUNT_TRY, key=key, until=now + WINDOW, most=most)
        if count > most:
            refused_until: datetime = until
            return refused_until
    return None


class ThrottledSignIn(AdminAuthenticationForm):
    retry_after = 0

    def clean(self) -> dict[str, Any]:
        if self.errors or self.request is None:
            return self.cleaned_data
        name, address, now = self.cleaned_data["username"], self.request.META.get("REMOTE_ADDR", "-"), clock.now()
        limits = {
            _key(name, address): MOST_FOR_NAME_FROM_ADDRESS,
            _key("", address): MOST_FROM_ADDRESS,
            _key(name, ""): MOST_FOR_NAME,
        }
        if until := _refused_until(limits, now):
            self.retry_after = math.ceil((until - now).total_seconds())
            raise ValidationError(f"Too many tries. Wait {math.ceil(self.retry_after / 60)} min, then try again.")
        cleaned = super().clean()
        SignInTries.objects.filter(key=_key(name, address)).delete()
        SignInTries.objects.filter(key__in=limits).update(count=F("count") - 1)
        return cleaned
