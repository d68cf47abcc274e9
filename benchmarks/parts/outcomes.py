"""The console's lists of the people behind an outcome, against the page that counts them. FULL=1 takes a million."""

import re
from collections.abc import Iterator
from functools import partial

import httpx

from benchmarks.driving import console, event, median_ms, set_up
from benchmarks.harness import FULL, Row, alternate, installation, scaled

PEOPLE = max(scaled(1_000_000 if FULL else 100_000), 60)


def rows(browser: httpx.Client, pk: int, name: str) -> Iterator[Row]:
    def read(path: str) -> str:
        return browser.get(path).raise_for_status().text

    def timed(path: str) -> float:
        return median_ms(partial(read, path), 3)

    counts = f"/admin/publications/publication/{pk}/change/"
    paths = {}
    for first, outcome in re.findall(r'href="(/admin/outcomes/\d+/(\w+/\w+)/)"', read(counts)):
        paths[f"{outcome}: first page"] = first
        paths[f"{outcome}: next page"] = first + re.search(r'rel="next" href="([^"]+)"', read(first))[1]
        paths[f"{outcome}: search by id"] = f"{first}?q=p{PEOPLE - 1}"
    paths["search by name"] = f"{first}?q=person+{PEOPLE - 1}"
    paths["an outcome that nobody has"] = f"/admin/outcomes/{pk}/email/failed/"
    times = alternate(counts=partial(timed, counts), **{work: partial(timed, path) for work, path in paths.items()})
    for work in paths:
        yield Row(f"{PEOPLE:,} people, {name}, {work}", "ms", times[work], "the publication's page", times["counts"])


def run() -> Iterator[Row]:
    with installation() as up, up.as_owner() as owner, console(up) as browser:
        publisher = set_up(up, "acme")
        publisher.add_people("acme", PEOPLE)
        for type, name in (("note", "mail off"), ("mailed", "daily mail")):
            publisher.deliver(event("acme", type=type))
            owner.execute("VACUUM ANALYZE")
            [pk] = owner.execute("SELECT max(id) FROM publications_publication").fetchone()
            yield from rows(browser, pk, name)
