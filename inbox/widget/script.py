"""`/inbox/widget.js`: the bundle in built/, after the words of one language. `make widget` makes it from source/."""

import hashlib
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.views.decorators.cache import cache_control
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import etag, require_safe

from audiences.languages.catalogues import catalogue_for
from audiences.languages.speaking import spoken_language
from audiences.languages.tags import direction, tags_among
from inbox.widget.strings import first_strings
from publications.content.avatars import TONES

PATH = "/inbox/widget.js"
# So that any page can load it: as a module, with `integrity`, or under an embedder policy.
PUBLIC = {"Access-Control-Allow-Origin": "*", "Cross-Origin-Resource-Policy": "cross-origin"}
_BUILT = Path(__file__).parent / "built"

View = Callable[[HttpRequest], HttpResponse]


@cache
def _script_in(catalogue: str) -> bytes:
    """Its words serve until the server has said who is reading, and so when nobody is signed in."""
    with translation.override(catalogue):
        words = {"strings": first_strings(), "language": spoken_language(), "direction": direction(spoken_language())}
    constants = {"WORDS": words, "TONES": TONES}
    lines = [f"const {name} = {json.dumps(value, ensure_ascii=False)};" for name, value in constants.items()]
    lines.append((_BUILT / "widget.js").read_text("utf-8"))
    return "\n".join(['(() => {\n"use strict";', *lines, "})();\n"]).encode()


def _script(request: HttpRequest) -> bytes:
    return _script_in(catalogue_for(list(tags_among([request.GET.get("language", "")]))))


@require_safe
@cache_control(public=True, max_age=300)
@gzip_page
@etag(lambda request: hashlib.sha256(_script(request)).hexdigest()[:32])
def widget_script(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_script(request), content_type="text/javascript; charset=utf-8", headers=PUBLIC)


def serve_widget(get_response: View) -> View:
    """Middleware that answers ahead of sessions and the pages' routes, as for any static file."""
    return lambda request: widget_script(request) if request.path_info == PATH else get_response(request)
