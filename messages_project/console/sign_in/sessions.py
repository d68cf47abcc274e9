"""An operator's session: how it begins and ends, and whether it has had the second factor that it needs."""

from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.urls import reverse
from django.utils.crypto import constant_time_compare

from inbox.sign_in.one_time_links import is_on_this_site
from messages_project.console.sign_in.models import SecondFactor, SessionMark
from messages_project.core import clock
from messages_project.core.audit_log.recording import acting, record

SIGN_ON_LIFETIME = timedelta(hours=12)
TIME_FOR_SECOND_STEP = timedelta(minutes=15)
_FACTOR, _HALFWAY, _MARK = "second_factor", "halfway", "mark"


def target_of(request: HttpRequest) -> str:
    """Where to go once signed in."""
    target = request.POST.get("next") or request.GET.get("next", "")
    return target if len(target) <= 2000 and is_on_this_site(target) else reverse("admin:index")


def acting_as(user: User) -> AbstractContextManager[None]:
    """For what someone does before they are signed in."""
    return acting(f"operator {user}", "console")


def _mark_of(user: Any) -> str | None:
    return user.session_mark.mark if hasattr(user, "session_mark") else None


def end_sessions(user: Any) -> None:
    """For good: they do not come back when their cause is undone. Joins the caller's transaction."""
    user.session_mark, _ = SessionMark.objects.update_or_create(user=user, defaults={"mark": uuid4().hex})


def _begin(request: HttpRequest, user: User, backend: str, details: dict[str, Any]) -> None:
    with acting_as(user):
        record("user.signed_in", user, details | {"address": request.META.get("REMOTE_ADDR")})
    auth.login(request, user, backend)
    request.session.pop(_HALFWAY, None)
    request.session[_MARK] = _mark_of(user)


def begin_by_issuer(request: HttpRequest, user: User, issuer_name: str) -> None:
    _begin(request, user, settings.SIGN_ON_BACKEND, {"with": f"issuer {issuer_name}"})
    # Given an instant, and not a length, Django does not put the end off when the session is used.
    request.session.set_expiry(clock.now() + SIGN_ON_LIFETIME)


def begin_by_password(request: HttpRequest, user: User, factor: SecondFactor | None = None, code: str = "") -> None:
    """`code` says which kind of code they gave."""
    _begin(request, user, settings.PASSWORD_BACKEND, {"with": f"password and {code}" if factor else "password"})
    note_factor(request, factor)


def note_factor(request: HttpRequest, factor: SecondFactor | None) -> None:
    request.session.cycle_key()
    request.session.update({_FACTOR: factor and factor.pk, _MARK: _mark_of(request.user)})


def still_stands(request: HttpRequest) -> bool:
    """It has not been ended, and began with the second factor that its user now has, or must have."""
    if request.session.get(_MARK) != _mark_of(request.user):
        return False
    if request.session.get(auth.BACKEND_SESSION_KEY) == settings.SIGN_ON_BACKEND:
        return True
    factor = getattr(request.user, "second_factor", None)
    if factor is None:
        return request.session.get(_FACTOR) is None and not settings.SECOND_FACTOR_REQUIRED
    return bool(request.session.get(_FACTOR) == factor.pk)


def stop_halfway(request: HttpRequest, user: User) -> None:
    """Notes a right password. They are not signed in, so nothing but the second step is open to them."""
    until = clock.now() + TIME_FOR_SECOND_STEP
    request.session.cycle_key()
    request.session[_HALFWAY] = (user.pk, user.get_session_auth_hash(), until.timestamp())


def user_halfway(request: HttpRequest) -> User | None:
    user_id, password_hash, until = request.session.get(_HALFWAY, (0, "", 0))
    if clock.now().timestamp() >= until or not settings.CONSOLE_PASSWORDS:
        return None
    user = User.objects.filter(pk=user_id, is_active=True, is_staff=True).first()
    return user if user and constant_time_compare(user.get_session_auth_hash(), password_hash) else None


def record_failure(request: HttpRequest, user: User | None, reason: str, **details: str) -> None:
    changes = {"reason": reason, **details, "address": request.META.get("REMOTE_ADDR")}
    with acting("anonymous", "console"):
        record("user.sign_in_failed", user or "no account", changes)
