"""Tells django-cors-headers which answers another site may read. `OwnView` refuses what it may not ask."""

import re
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse

from audiences.identity.origins import foreign_origin, is_allowed
from messages_project.core.web.api import API_PREFIX
from messages_project.core.web.callers import PersonCaller

# These read or set the cookie that names a browser's push registrations. No cookie signs another site in.
_WITH_COOKIES = (f"/{API_PREFIX}inbox/widget", "/inbox/push/check")

View = Callable[[HttpRequest], HttpResponse]


def may_read(request: HttpRequest, **_: Any) -> bool:
    """A preflight has no token and a 401 has no valid one, so any tenant's origin may read those."""
    if not re.match(settings.CORS_URLS_REGEX, request.path_info) or not (origin := foreign_origin(request)):
        return False
    caller = getattr(request, "auth", None)
    try:
        return is_allowed(origin, caller.tenant_id if isinstance(caller, PersonCaller) else None)
    except (OperationalError, InterfaceError):
        return False


def allow_device_cookie(get_response: View) -> View:
    """Middleware, since django-cors-headers allows credentials on every route or on none."""

    def answer(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.path_info in _WITH_COOKIES and "Access-Control-Allow-Origin" in response:
            response["Access-Control-Allow-Credentials"] = "true"
        return response

    return answer
