"""Follows the console's links from a count to the people."""

import re
from html import unescape
from itertools import chain

from tests.support.console import words


def links_on(console, path):
    """By channel and outcome: the count, and where it leads."""
    found = re.findall(r'href="(/admin/outcomes/\d+/(\w+)/(\w+)/)">.*?</span> ([\d,]+)</a>', console.read(path))
    return {(channel, outcome): (int(count.replace(",", "")), url) for url, channel, outcome, count in found}


def pages_from(console, url, **query):
    page = console.get(url, query)
    while True:
        assert page.status_code == 200
        yield page
        if not (following := re.search(r'rel="next" href="([^"]+)"', page.text)):
            return
        page = console.get(url + unescape(following[1]))


def rows_of(pages):
    return list(chain.from_iterable(page.context_data["rows"] for page in pages))


def behind_the_counts(console, path):
    """By channel and outcome: the rows listed, and how many are said to be gone. Each must add up to its count."""
    lists = {}
    for key, (count, url) in links_on(console, path).items():
        pages = list(pages_from(console, url))
        said, rows = words(pages[0].text), rows_of(pages)
        gone = int(found[1]) if (found := re.search(r"(\d+) (is|are) no longer listed", said)) else 0
        assert f"· {count:,} {'person' if count == 1 else 'people'}" in said, key
        assert len({row["person"] for row in rows}) == len(rows) == count - gone, key
        lists[key] = rows, gone
    return lists
