"""What a browser needs for push, from any origin: the scripts, and the address that a click reports to."""

from functools import cache
from importlib.resources import files

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from inbox.frame import page
from inbox.items.operations import patch_items
from inbox.items.schemas import ItemPatch
from inbox.links import item_with_key
from inbox.models import Item
from inbox.widget.script import PUBLIC
from messages_project.core import clock
from messages_project.core.web.callers import PersonCaller


@cache
def _source(name: str) -> bytes:
    shared = [files("inbox.widget") / "source" / "subscriptions.js"] if name == "push.js" else []
    return b"\n".join(part.read_bytes() for part in [*shared, files("digests.pages") / "scripts" / name])


@require_safe
@cache_control(public=True, max_age=300)
def script(request: HttpRequest, name: str) -> HttpResponse:
    return HttpResponse(_source(name), content_type="text/javascript; charset=utf-8", headers=PUBLIC)


@page("POST", checks_csrf=False)
def mark_read(request: HttpRequest, key: str) -> HttpResponse:
    """The key is the only proof, and allows nothing else."""
    items = Item.objects.filter(pk=item_with_key(key) or 0, person__active=True)
    if not (found := items.values_list("pk", "person", "person__tenant").first()):
        return HttpResponse(status=404, headers=PUBLIC)
    (item, person, tenant), now = found, clock.now()
    patch_items(PersonCaller(person, tenant, expires_at=now), [item], ItemPatch(read=True), now=now)
    return HttpResponse(status=204, headers=PUBLIC)
