"""The language of a page: the person's, else the browser's, else the tenant's."""

from contextlib import AbstractContextManager

from django.http import HttpRequest
from django.utils.translation.trans_real import parse_accept_lang_header

from audiences.languages.speaking import speaking
from audiences.languages.tags import tags_among
from audiences.models import Tenant


def browser_languages(request: HttpRequest) -> list[str]:
    accepted = parse_accept_lang_header(request.headers.get("Accept-Language", ""))
    return list(tags_among(tag for tag, weight in accepted if weight))


def speaking_to(
    request: HttpRequest, tenant: Tenant | None = None, own: str = "", name: str = ""
) -> AbstractContextManager[None]:
    return speaking(own, tenant.language if tenant else "", browser_languages(request), name=name)
