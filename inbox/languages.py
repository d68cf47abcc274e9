"""The language of a page: the person's, else the browser's, else the tenant's."""

from contextlib import AbstractContextManager
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.translation.trans_real import parse_accept_lang_header

from audiences.languages.speaking import speaking
from audiences.languages.tags import tags_among
from audiences.models import Tenant

# The own language of whoever last signed in here. It serves the pages that have no session, or no database.
_LANGUAGE_COOKIE = "messages_language"
_REMEMBERED_FOR = timedelta(days=90)


def remembered_language(request: HttpRequest) -> str:
    return next(tags_among([request.COOKIES.get(_LANGUAGE_COOKIE, "")]), "")


def remember_language(request: HttpRequest, response: HttpResponse, own: str, *, renew: bool = False) -> HttpResponse:
    if own and (renew or own != remembered_language(request)):
        secure = bool(settings.SESSION_COOKIE_SECURE)
        response.set_cookie(_LANGUAGE_COOKIE, own, _REMEMBERED_FOR, secure=secure, httponly=True, samesite="Lax")
    elif not own and _LANGUAGE_COOKIE in request.COOKIES:
        response.delete_cookie(_LANGUAGE_COOKIE, samesite="Lax")
    return response


def browser_languages(request: HttpRequest) -> list[str]:
    accepted = parse_accept_lang_header(request.headers.get("Accept-Language", ""))
    return list(tags_among(tag for tag, weight in accepted if weight))


def speaking_to(
    request: HttpRequest, tenant: Tenant | None = None, own: str = "", name: str = ""
) -> AbstractContextManager[None]:
    return speaking(own, tenant.language if tenant else "", browser_languages(request), name=name)
