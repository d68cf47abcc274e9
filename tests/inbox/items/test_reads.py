"""Reads are bounded in bytes, and cost the same behind a backlog of sweeps."""

import html
import re
from functools import partial

import pytest
from django.test import Client

from inbox.items import queries
from inbox.stream import reading
from publications import content
from publications.delivery.retraction import expire_due
from tests.support.clients import Follower, Person, event, ok
from tests.support.turns import caller, cookies_of
from tests.support.world import configure

TEXT = "x" * 1000
BODY = "x" * 330  # It counts three times: as it was sent, as HTML and as text.
LINK = f"https://example.com/{TEXT}"


@pytest.fixture
def short_pages(monkeypatch):
    """Two items of a thousand bytes fill one."""
    monkeypatch.setattr(content, "PAGE_BYTES", 1500)


@pytest.fixture
def pages(world):
    return partial(Client().get, headers=cookies_of("ada"))


def titles_by_page(pages, url, rel="next"):
    """Follows the pager's links."""
    while url:
        text = pages(url).text
        yield sorted(set(re.findall(r"Note-(\w)", text)))
        link = re.search(rf'rel="{rel}" href="([^"]+)"', text)
        url = link and (url.partition("?")[0] if link[1].startswith("?") else "") + html.unescape(link[1])


@pytest.mark.parametrize(
    "bulk", [{"body": BODY}, {"url": LINK}, {"attributes": {"a": TEXT}}, {"actions": [{"label": "Go", "url": LINK}]}]
)
def test_short_pages_lead_to_every_item(billing, ada, workers, pages, short_pages, bulk):
    for name in "abc":
        billing.send(f"Note-{name}", people=["ada"], **bulk)
    workers.drain()

    assert len(ok(ada.get("/inbox/items"))["items"]) == 2
    assert [item["title"] for item in ada.all("/inbox/items")] == ["Note-c", "Note-b", "Note-a"]
    assert len(ok(ada.get("/inbox/threads"))["items"]) == 2
    assert [thread["latest"]["title"] for thread in ada.all("/inbox/threads")] == ["Note-c", "Note-b", "Note-a"]
    assert list(titles_by_page(pages, "/inbox/")) == [["b", "c"], ["a"]]
    first = ok(ada.get("/inbox/changes"))
    rest = ok(ada.get("/inbox/changes", cursor=first["cursor"]))
    assert [(len(page["changes"]), page["more"]) for page in (first, rest)] == [(2, True), (1, False)]


def test_a_thread_counts_all_that_it_loads(billing, ada, workers, short_pages):
    for subject in "ab":
        for name, body in [("ann", BODY), ("ben", BODY), ("cy", "short")]:
            billing.send(people=["ada"], subject=subject, body=body, actor={"id": name, "name": name})
    workers.drain()
    assert [thread["subject"] for thread in ok(ada.get("/inbox/threads"))["items"]] == ["b"]
    assert [(thread["subject"], thread["count"]) for thread in ada.all("/inbox/threads")] == [("b", 3), ("a", 3)]


def test_content_that_compresses_well_counts_in_full(billing, ada, workers):
    for _ in range(4):
        billing.send(people=["ada"], actions=[{"label": "Go", "url": LINK + "x" * 400_000}])
    workers.drain()
    assert len(ok(ada.get("/inbox/items"))["items"]) == 3


def test_a_correction_counts_towards_a_page(billing, ada, workers, short_pages):
    sent = [billing.send(people=["ada"]) for _ in range(3)]
    workers.drain()
    for each in sent:
        ok(billing.publish(event() | {"data": {"title": "Longer", "body": BODY, "replaces": each["id"]}}), 202)
    workers.drain()
    assert [item["title"] for item in ok(ada.get("/inbox/items"))["items"]] == ["Longer"] * 2
    assert len(ok(ada.get("/inbox/changes"))["changes"]) == 2


def test_a_summary_and_its_page_show_what_fits_and_lead_to_the_rest(billing, ada, workers, clock, pages, short_pages):
    configure(categories={"note": {"inbox": "batched", "email": "off"}})
    billing.send_all([event(f"Note-{name}", people=["ada"], body=BODY) for name in "abcde"])
    workers.drain()
    clock.advance(hours=2)
    workers.drain()

    [summary] = ada.items()
    assert [entry["title"] for entry in summary["entries"]] == ["Note-a", "Note-b"]
    assert (summary["title"], summary["more"]) == ("5 new notifications", 3)
    assert list(titles_by_page(pages, summary["more_url"])) == [["c", "d"], ["e"]]
    assert list(titles_by_page(pages, f"{summary['url']}&skip=4", "prev")) == [["e"], ["c", "d"], ["a", "b"]]


def test_a_stream_loads_only_what_it_writes(billing, workers, monkeypatch):
    billing.send_all([event(people=["ada"], attributes={"a": "x" * reading.BYTES_PER_WRITE}) for _ in range(5)])
    workers.drain()
    loaded, present = [], queries.present
    monkeypatch.setattr(queries, "present", lambda items: loaded.append(len(items)) or present(items))
    ada = caller("ada")
    subscription = reading.StreamPosition(ada, None, queries.feed_cursor(ada, 0), client_knows_cursor=True)

    while not subscription.caught_up_at:
        _, subscription = reading.next_events(subscription)

    assert loaded == [1] * 5


def test_reads_pass_over_a_backlog_of_sweeps(billing, rival, ada, workers, clock, superuser, read_by):
    backlog = 20 * queries.FEW_UNSWEPT
    rival.put_person("hank")
    rival.send(tenant="globex", people=["hank"]), billing.send(people=["ada"], subject="one")
    expiring = {"subject": "one", "expires_at": "2027-03-01T13:00:00Z"}
    billing.send_all(
        [event(people=["grace"], **expiring) for _ in range(backlog)] + [event(people=["ada"], **expiring)]
    )
    workers.drain()
    clock.advance(hours=2)
    while expire_due(now=clock.now):
        pass
    assert superuser.execute("SELECT FROM publications_delivery WHERE step = 'sweep'").rowcount == backlog + 1
    superuser.execute("ANALYZE")

    def read_as(person):
        assert person.counts() == {"unread": 1, "unseen": 1}
        assert len(person.items()) == 1
        assert [thread["count"] for thread in person.all("/inbox/threads")] == [1]
        Follower(person).catch_up()

    rows, table = read_by(lambda: read_as(Person("hank", "globex")))
    assert rows < backlog / 10, table
    rows, table = read_by(lambda: read_as(ada))
    assert rows < backlog / 5, table
