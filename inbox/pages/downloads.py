"""Downloads an attachment by its signed link. Its bytes are a publisher's, so a browser must never show or run them."""

from datetime import datetime
from typing import cast

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from inbox.frame import READ, notice, page
from inbox.sign_in import sessions
from messages_project.core import clock
from messages_project.core.web.asgi import Download
from publications.content import latest_revision, load_content
from publications.content.files import storage
from publications.content.files.headers import download_disposition, media_type
from publications.content.files.links import Link, read_link
from publications.models import Batch, Delivery


def _attachment(link: Link, now: datetime) -> storage.Attached | None:
    standing = Delivery.objects.filter(pk=link.publication_id, withdrawn_at=None).exclude(expires_at__lte=now)
    if not standing.exists():
        return None
    latest = latest_revision(load_content([link.publication_id])[link.publication_id])
    return link.choose(storage.attached_to([latest.pk]).get(latest.pk, []))


def _is_for_the_visitor(link: Link, request: HttpRequest) -> bool:
    """A page may stay open for longer than its links last."""
    person = sessions.person_of(request.session) if request.session.session_key else None
    return bool(person and Batch.objects.filter(delivery=link.publication_id, people__contains=[person.id]).exists())


@page(*READ, checks_csrf=False)
def _download(request: HttpRequest, key: str) -> HttpResponse:
    link, now = read_link(key), clock.now()
    is_valid = link and (not link.has_ended(now) or _is_for_the_visitor(link, request))
    if not (link and is_valid and (found := _attachment(link, now))):
        text = _("Its link has run out, or it is no longer kept.")
        return notice(request, 404, _("This file is not here"), text, link=(_("Go to your inbox"), reverse("inbox")))
    headers = {
        "Content-Type": media_type(found.content_type),
        "Content-Disposition": download_disposition(found.name),
        "Content-Length": str(found.file.size),
        "X-Content-Type-Options": "nosniff",
        "Cross-Origin-Resource-Policy": "same-origin",
        # A browser may refuse an answer that has both a sandbox and the site's usual value.
        "Cross-Origin-Opener-Policy": "unsafe-none",
    }
    return cast(HttpResponse, Download(storage.pieces(found.file) if request.method == "GET" else (), headers=headers))


def download(request: HttpRequest, key: str) -> HttpResponse:
    response = _download(request, key=key)
    if response.streaming:
        response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return response
