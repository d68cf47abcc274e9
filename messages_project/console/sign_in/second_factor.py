"""Codes from an authenticator app (RFC 6238), and recovery codes. Each code works once."""

import base64
import hashlib
import re
import secrets
import unicodedata
from datetime import datetime
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from messages_project.console.sign_in.models import SecondFactor
from messages_project.console.sign_in.sessions import acting_as, end_sessions
from messages_project.console.sign_in.throttle import code_limits, forget, throttled
from messages_project.core.audit_log.recording import record
from messages_project.core.database.encryption import Unreadable

STEP_SECONDS = 30
RECOVERY_CODES = 10
APP_CODE, RECOVERY_CODE = "app code", "recovery code"
# With no 0, 1, l or o. Sixteen of them are 80 bits, so a plain hash keeps a code safe.
_ALPHABET = "23456789abcdefghijkmnpqrstuvwxyz"
_WRONG = "That code is not right. Check the time on your phone, and try the code that it shows now."


def new_key() -> str:
    return base64.b32encode(secrets.token_bytes(20)).decode()


def _totp(key: str) -> TOTP:
    return TOTP(base64.b32decode(key), 6, SHA1(), STEP_SECONDS)


def address_for_app(user: User, key: str) -> str:
    account = f"{user.get_username()} at {urlsplit(settings.BASE_URL).hostname}"
    return _totp(key).get_provisioning_uri(account, "Messages")


def _plain(code: str) -> str:
    return re.sub(r"[\s-]", "", unicodedata.normalize("NFKC", code)).lower()


def _hash(code: str) -> str:
    return hashlib.sha256(_plain(code).encode()).hexdigest()


def step_of(key: str, code: str, now: datetime) -> int:
    """The step whose code this is. The steps before and after count too, for slow fingers and clocks."""
    current = int(now.timestamp()) // STEP_SECONDS
    for step in (current + 1, current, current - 1):
        if secrets.compare_digest(_totp(key).generate(step * STEP_SECONDS), _plain(code).encode()):
            return step
    raise ValidationError(_WRONG)


def use_code(factor: SecondFactor, code: str, now: datetime) -> str:
    """Owns its transactions. Uses the code up and says which kind it was, or raises why not."""
    of_app = len(_plain(code)) <= 8
    with throttled(code_limits(factor.user_id, of_app=of_app)), transaction.atomic(durable=True):
        locked = SecondFactor.objects.select_for_update(no_key=True).filter(pk=factor.pk).first()
        if locked is None:
            raise ValidationError("Your second factor has just been removed. Log in again.")
        if of_app:
            if not locked.key or isinstance(locked.key, Unreadable):  # See `rekey --forget-unreadable`.
                raise ValidationError("Your app’s key is lost here. Use a recovery code, then set up the app again.")
            if (step := step_of(locked.key, code, now)) <= locked.last_step:
                raise ValidationError("That code has been used. Wait for the next one.")
            locked.last_step = step
        elif _hash(code) in locked.recovery_hashes:
            locked.recovery_hashes.remove(_hash(code))
            with acting_as(factor.user):
                record("user.recovery_code_used", factor.user, {"left": len(locked.recovery_hashes)})
        else:
            raise ValidationError("That recovery code is not right, or has been used.")
        locked.save(update_fields=["last_step", "recovery_hashes"])
    factor.recovery_hashes = locked.recovery_hashes
    return APP_CODE if of_app else RECOVERY_CODE


def _new_codes() -> list[str]:
    def group() -> str:
        return "".join(secrets.choice(_ALPHABET) for _ in range(4))

    return ["-".join(group() for _ in range(4)) for _ in range(RECOVERY_CODES)]


@transaction.atomic(durable=True)
def enrol(user: User, key: str, step: int, now: datetime) -> tuple[SecondFactor, list[str]] | None:
    """Owns its transaction. Returns the factor and its recovery codes, or None if they already have one."""
    codes = _new_codes()
    values = {"key": key, "last_step": step, "recovery_hashes": list(map(_hash, codes)), "created_at": now}
    factor, is_new = SecondFactor.objects.get_or_create(user=user, defaults=values)
    if not is_new:
        return None
    end_sessions(user)
    with acting_as(user):
        record("user.second_factor_added", user)
    return factor, codes


@transaction.atomic(durable=True)
def renew_codes(factor: SecondFactor) -> list[str]:
    """Owns its transaction. The earlier recovery codes stop working."""
    codes = _new_codes()
    SecondFactor.objects.filter(pk=factor.pk).update(recovery_hashes=list(map(_hash, codes)))
    record("user.recovery_codes_renewed", factor.user)
    return codes


@transaction.atomic(durable=True)
def remove(factor: SecondFactor) -> None:
    """Owns its transaction."""
    if SecondFactor.objects.filter(pk=factor.pk).delete()[0]:
        forget(code_limits(factor.user_id))
        record("user.second_factor_removed", factor.user)
