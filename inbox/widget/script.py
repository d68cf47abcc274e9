"""The elements' scripts: a bundle in built/, after the words of one language. `make widget` makes them from source/."""

import base64
import gzip
import hashlib
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.views.decorators.cache import cache_control
from django.views.decorators.http import etag, require_safe
from django.views.decorators.vary import vary_on_headers

from audiences.languages.catalogues import catalogue_for
from audiences.languages.speaking import spoken_language
from audiences.languages.tags import direction, tags_among
from inbox.widget.strings import first_strings
from publications.content.avatars import TONES

_BELL, _PREFERENCES = "widget.js", "widget-preferences.js"
_NAMES = {f"/inbox/{name}": name for name in (_BELL, _PREFERENCES)}
# So that any page can load it: as a module, with `integrity`, or under an embedder policy.
PUBLIC = {"Access-Control-Allow-Origin": "*", "Cross-Origin-Resource-Policy": "cross-origin"}
_BUILT = Path(__file__).parent / "built"

View = Callable[[HttpRequest], HttpResponse]


def _integrity(script: bytes) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}"


@cache
def _script_in(name: str, catalogue: str) -> bytes:
    """Its words serve until the server has said who is reading, and so when nobody is signed in."""
    with translation.override(catalogue):
        words = {"strings": first_strings(), "language": spoken_language(), "direction": direction(spoken_language())}
    constants: dict[str, object] = {"WORDS": words}
    if name == _BELL:
        constants |= {"TONES": TONES, "PREFERENCES_HASH": _integrity(_script_in(_PREFERENCES, catalogue_for([])))}
    lines = [f"const {key} = {json.dumps(value, ensure_ascii=False)};" for key, value in constants.items()]
    lines.append((_BUILT / name).read_text("utf-8"))
    return "\n".join(['(() => {\n"use strict";', *lines, "})();\n"]).encode()


@cache
def _compressed(script: bytes) -> bytes:
    """Once, and without the random padding by which Django's gzip protects secrets."""
    return gzip.compress(script, mtime=0)


def _script(request: HttpRequest) -> bytes:
    catalogue = catalogue_for(list(tags_among([request.GET.get("language", "")])))
    return _script_in(_NAMES[request.path_info], catalogue)


@require_safe
@cache_control(public=True, max_age=300)
@vary_on_headers("Accept-Encoding")
@etag(lambda request: f'W/"{hashlib.sha256(_script(request)).hexdigest()[:32]}"')
def widget_script(request: HttpRequest) -> HttpResponse:
    script, headers = _script(request), PUBLIC
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        script, headers = _compressed(script), PUBLIC | {"Content-Encoding": "gzip"}
    return HttpResponse(script, content_type="text/javascript; charset=utf-8", headers=headers)


def serve_widget(get_response: View) -> View:
    """Middleware that answers ahead of sessions and the pages' routes, as for any static file."""
    return lambda request: widget_script(request) if request.path_info in _NAMES else get_response(request)
