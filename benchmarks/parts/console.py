"""The console with a million people and ten million items, beside the demo: the search, a person and every list."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlencode

import httpx

from benchmarks.crowding import FEWEST, FIRST_ID, ITEMS_EACH, TENANTS, crowd
from benchmarks.driving import console, median_ms, workers_paused
from benchmarks.harness import Row, alternate, as_superuser, installation, scaled
from tests.support.installation import Installation

SINCE = "0.3.0"
PEOPLE = max(scaled(1_000_000) // FEWEST, 1) * FEWEST
# Who looks, and their one tenant. The last is the demo's own, which stays small.
VIEWERS = {"a superuser": None, "a large tenant": "later", "a quiet tenant": "earlier", "a small tenant": "lighthouse"}
_LISTS = """
from django.contrib import admin
import messages_project.site.urls
for model, page in admin.site._registry.items():
    print(f"/admin/{model._meta.app_label}/{model._meta.model_name}/", page.plural)
"""


def pages_about(number: int) -> dict[str, str]:
    """The page of the person with this number, and searches for them and for what is near them."""
    digits, token = f"{number:08}", hashlib.md5(str(2 * number).encode()).hexdigest()
    terms = {
        "an address": f"p{number}@mail{number % 50}.example",
        "part of an address": f"p{number}@ma",
        "a domain": "@mail7.example",
        "a phone number": f"+44 77 {digits[:4]} {digits[4:]}",
        "a name": "Grace Ker",
        "an id": f"p{number}",
        "an event's id": f"event-{number // 5}",
        "a Message-ID": f"<{token}@example.org>",
        "an unknown address": "nobody@mail7.example",
        "an unknown phone number": "+44 7799 999999",
        "an unknown name": "Grace Zwingli",
        "an unknown Message-ID": f"<{'0' * 32}@example.org>",
    }
    searches = {f"search for {kind}": f"/admin/search/?{urlencode({'q': term})}" for kind, term in terms.items()}
    return {"a person's page": f"/admin/audiences/person/{FIRST_ID + number}/change/", **searches}


class Site:
    """The demo, with this many more people and their history."""

    def __init__(self, stack: ExitStack, people: int) -> None:
        self.people = people
        self.up: Installation = stack.enter_context(installation(demo=True, audited=False))
        self.up.apply({"tenants": dict.fromkeys(TENANTS)})
        stack.enter_context(workers_paused(self.up))
        with as_superuser(self.up) as database:
            crowd(database, people) if people else database.execute("VACUUM ANALYZE")
        viewers = VIEWERS if people else {"a superuser": None}
        self.browsers = {viewer: stack.enter_context(console(self.up, tenant)) for viewer, tenant in viewers.items()}

    def lists(self) -> dict[str, str]:
        lines = self.up.run("shell", "--verbosity=0", "--command", _LISTS).stdout.splitlines()
        return {f"the list of {plural}": path for path, plural in (line.split(" ", 1) for line in lines)}

    def path(self, viewer: str, page: str, lists: dict[str, str]) -> str:
        number = self.people // (20 if VIEWERS[viewer] == "earlier" else 2)
        return (pages_about(number) | lists)[page]

    def read(self, viewer: str, path: str) -> httpx.Response:
        return self.browsers[viewer].get(path, follow_redirects=True)

    def timed(self, viewer: str, path: str) -> float:
        return median_ms(lambda: self.read(viewer, path).raise_for_status(), 3)


def compared(large: Site, small: Site, viewer: str, page: str, lists: dict[str, str]) -> Row | None:
    """None if the page is not for this viewer."""
    ours, theirs = (site.path(viewer, page, lists) for site in (large, small))
    if small.read(viewer, theirs).is_client_error or (page not in lists and VIEWERS[viewer] == "lighthouse"):
        return None
    times = alternate(large=partial(large.timed, viewer, ours), small=partial(small.timed, viewer, theirs))
    against = f"the demo and {small.people:,} people" if small.people else "the bare demo"
    return Row(f"{page}, for {viewer}", "ms", times["large"], against, times["small"], at_most=2)


def run() -> Iterator[Row]:
    with ExitStack() as stack:
        large, small, bare = (Site(stack, people) for people in (PEOPLE, FEWEST, 0))
        assert f"{PEOPLE * ITEMS_EACH + FIRST_ID - 1}" in large.read("a superuser", "/admin/inbox/item/").text
        lists = large.lists()
        for page in [*pages_about(0), *lists]:
            rows = (compared(large, small, viewer, page, lists) for viewer in VIEWERS)
            yield max(filter(None, rows), key=lambda row: row.result)
        rows = (compared(large, bare, "a superuser", page, lists) for page in lists)
        yield max(filter(None, rows), key=lambda row: row.result)
