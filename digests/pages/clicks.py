"""Where a tracked link leads first. The link itself says where to go on, so nothing that is stored can stop that."""

import logging
from string import punctuation
from urllib.parse import quote

from django.conf import settings
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from digests.tracked_links import read_link
from digests.tracking.recording import record_followed_link
from inbox.frame import READ, notice, page
from messages_project.core import clock

logger = logging.getLogger(__name__)


@page(*READ, checks_csrf=False)
def follow(request: HttpRequest, link: str) -> HttpResponse:
    """It marks nothing as read, since scanners follow links too."""
    if not (click := read_link(link, settings.SIGNING_KEYS)):
        text = _("If you followed a link, it may have been cut short.")
        return notice(request, 404, _("This link does not work"), text)
    if request.method == "GET" and "prefetch" not in request.headers.get("Sec-Purpose", ""):
        try:
            record_followed_link(click.digest_id, click.publication_id, now=clock.now())
        except DatabaseError as error:
            logger.warning("A click on digest %s was not recorded: %s", click.digest_id, error)
    # Django's own redirect would rewrite some of the ASCII, and refuse what it cannot parse.
    return HttpResponse(status=302, headers={"Location": quote(click.url, safe=punctuation)})
