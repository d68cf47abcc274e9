"""What every page has in common: its headers, its language, and how it says that something is wrong."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods

from audiences.models import Tenant
from inbox.languages import remembered_language, speaking_to
from messages_project.core.problems import Unavailable

logger = logging.getLogger(__name__)

View = Callable[..., HttpResponse]

_IMAGE_SOURCES = "messages.image_sources"
# Tells the page to which a form redirects that it answers a click. base.html reads it.
_ANSWER_COOKIE = "messages_answer"
READ = ("GET", "HEAD")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    # A page may hold a secret in its address, or a message that is later retracted.
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Robots-Tag": "noindex",
}


def allow_image(request: HttpRequest, url: str) -> None:
    """Lets the page that answers this request load images from that address's origin."""
    parts = urlsplit(url)
    request.META.setdefault(_IMAGE_SOURCES, []).append(f"{parts.scheme}://{parts.netloc}")


def allow_avatars(request: HttpRequest) -> None:
    """From any https host: a picture's address may redirect, and an open inbox gains actors."""
    request.META.setdefault(_IMAGE_SOURCES, []).append("https:")


def _announce_answer(request: HttpRequest, response: HttpResponse) -> None:
    if "X-Requested-With" in request.headers:
        return
    if request.method == "POST" and response.status_code == 303:
        secure = bool(settings.SESSION_COOKIE_SECURE)
        response.set_cookie(_ANSWER_COOKIE, "1", max_age=10, secure=secure, httponly=True, samesite="Lax")
    elif _ANSWER_COOKIE in request.COOKIES:
        response.delete_cookie(_ANSWER_COOKIE, samesite="Lax")


def _explained(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """A form's address is opened as a page from the history or the address bar, and Django's refusal is blank."""
    if response.status_code != 405:
        return response
    explained = render(request, "404.html", status=405)
    explained["Allow"] = response["Allow"]
    return explained


def page(*methods: str, checks_csrf: bool = True) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        # Checked here and not by the middleware, so that a refusal has the headers and the language too.
        guarded = require_http_methods(list(methods))(csrf_protect(view) if checks_csrf else view)

        @csrf_exempt
        @wraps(view)
        def framed(request: HttpRequest, **arguments: Any) -> HttpResponse:
            with speaking_to(request, own=remembered_language(request)):
                try:
                    response = _explained(request, guarded(request, **arguments))
                except (OperationalError, InterfaceError) as error:
                    logger.warning("A page cannot reach the database: %s", error)
                    response = notice(request, 503, _("We will be right back"), _("Try again in a moment."))
                    response["Retry-After"] = Unavailable.headers["Retry-After"]
            if checks_csrf:  # The other pages need no cookie, and answer without a redirect or sign someone in.
                _announce_answer(request, response)
            for name, value in HEADERS.items():
                response[name] = value
            if sources := " ".join(request.META.get(_IMAGE_SOURCES, ())):
                policy = response["Content-Security-Policy"]
                response["Content-Security-Policy"] = policy.replace("img-src 'self'", f"img-src 'self' {sources}")
            return response

        return framed

    return decorate


def notice(
    request: HttpRequest,
    status: int,
    heading: str,
    text: str,
    *,
    tenant: Tenant | None = None,
    link: tuple[str, str] | None = None,
) -> HttpResponse:
    """A page that says one thing. `link` is the label and the address of the way on."""
    values = {"heading": heading, "text": text, "tenant": tenant, "link": link}
    return render(request, "inbox/notice.html", values, status=status)
