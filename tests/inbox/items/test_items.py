from functools import partial

from django.utils import timezone

from inbox.items import operations
from messages_project.core.caching import forget_configuration
from publications.delivery import discovery, fanout
from tests.support.clients import Caller, Follower, event, ok, pointers, problem
from tests.support.maintenance import maintain
from tests.support.threads import threads
from tests.support.workers import Gate
from tests.support.world import configure


def test_an_item_shows_the_content_and_never_the_audience(billing, ada, workers, clock):
    actions = [{"label": "Pay", "url": "https://example.org/pay"}]
    content = {"body": "Due", "url": "https://example.org", "actions": actions, "attributes": {"z": None, "a": 1}}
    billing.send("Invoice", id="a/1", type="invoice", subject="invoice/1", groups=["finance"], **content)
    workers.drain()

    [item] = ada.items()

    assert item == ok(ada.get(f"/inbox/items/{item['id']}"))
    assert item == content | dict.fromkeys(["returned_at", "seen_at", "read_at", "archived_at", "snoozed_until"]) | {
        "id": item["id"],
        "kind": "message",
        "arrival": 1,
        "source": "/billing",
        "publication_id": "a/1",
        "type": "invoice",
        "subject": "invoice/1",
        "title": "Invoice",
        "format": "text",
        "body_html": "<p>Due</p>",
        "body_text": "Due",
        "attachments": [],
        "priority": "normal",
        "created_at": "2027-03-01T12:00:00Z",
        "language": "en",
        "direction": "auto",
        **dict.fromkeys(["actor", "revised_at", "resolved"]),
    }


def test_another_persons_item_and_cursors_are_not_theirs(billing, ada, grace, workers):
    billing.send()
    workers.drain()
    page = ok(ada.get("/inbox/items"))
    path = f"/inbox/items/{page['items'][0]['id']}"

    assert problem(grace.get(path), 404) == problem(grace.get("/inbox/items/0"), 404)
    problem(grace.patch(path, {"read": True}), 404)
    assert pointers(grace.get("/inbox/changes", cursor=page["changes_cursor"])) == ["/cursor"]
    assert ada.counts() == {"unread": 1, "unseen": 1}


def test_reading_implies_seen_and_repeating_it_changes_nothing(billing, ada, workers, clock):
    billing.send()
    workers.drain()
    [item] = ada.items()
    read = ada.change(item, read=True)
    follower = Follower(ada)
    follower.catch_up()
    clock.advance(minutes=1)

    assert read["read_at"] == read["seen_at"] == "2027-03-01T12:00:00Z"
    assert ada.change(item, read=True, archived=False) == read
    assert follower.catch_up() == []
    ada.change(item, read=False)
    assert ada.counts() == {"unread": 1, "unseen": 0}
    assert pointers(ada.patch(f"/inbox/items/{item['id']}", {"read": "yes", "star": 1})) == ["/read", "/star"]


def test_a_snooze_hides_an_item_until_it_comes_back_unread(billing, ada, workers, clock):
    billing.send()
    workers.drain()
    ada.change(ada.items()[0], read=True, snoozed_until="2027-03-01T13:00:00Z")
    follower = Follower(ada)
    follower.catch_up()
    assert (ada.titles(), ada.titles(status="snoozed")) == ([], ["Hello"])

    clock.advance(hours=1)
    workers.drain()

    assert ada.counts() == {"unread": 1, "unseen": 1}
    assert [change["item"] for change in follower.catch_up()] == ada.items(status="unread")


def test_a_snoozed_item_comes_back_at_the_top_with_its_thread(comment, billing, ada, workers, clock):
    comment("Ann", "Ben", "Cy")
    billing.send("Later")
    workers.drain()
    snooze = {"snoozed_until": "2027-03-01T13:00:00Z"}
    ok(ada.post("/inbox/undo", {"undo": ok(ada.patch("/inbox/threads", snooze, subject="task/42"))["undo"]}))
    assert ada.titles()[0] == "Later"
    for item in ada.items()[2:]:
        ada.change(item, **snooze)
    shown = ok(ada.get("/inbox/threads"))

    clock.advance(hours=1)
    while operations.end_snoozes(now=clock.now, limit=1):
        pass

    assert ada.titles() == ["Ben on task/42", "Ann on task/42", "Later", "Cy on task/42"]
    assert [item["returned_at"] for item in ada.items()[1:3]] == ["2027-03-01T13:00:00Z", None]
    assert [(each["title"], each["count"]) for each in threads(ada)] == [("Ann on task/42", 3), ("Later", 1)]
    ok(ada.patch("/inbox/threads", {"read": True}, subject="task/42", latest=shown["items"][1]["latest"]["arrival"]))
    ok(ada.post("/inbox/mark", {"as": "read", "up_to": shown["changes_cursor"]}))
    assert ada.titles(status="unread") == ["Ben on task/42", "Ann on task/42"]


def test_an_item_that_came_back_is_kept_as_long_as_a_new_one(billing, ada, workers, clock):
    configure(retention={"items": "1d"})
    billing.send()
    workers.drain()
    ada.change(ada.items()[0], snoozed_until="2027-03-04T12:00:00Z")
    for days, kept in [(3, ["Hello"]), (2, [])]:
        clock.advance(days=days)
        workers.drain()
        maintain("prune")
        assert ada.titles() == kept


def test_filters_and_literal_search_in_any_case(billing, ada, workers):
    billing.send("Straße gesperrt", type="road", subject="a1")
    billing.send("Sale", body="100% off_all", subject="a1")
    billing.send("ΟΔΟΣ 100 off")
    workers.drain()

    assert ada.titles(type="road") == ada.titles(q="STRASSE") == ["Straße gesperrt"]
    assert ada.titles(subject="a1") == ["Sale", "Straße gesperrt"]
    assert ada.titles(q="0%") == ada.titles(q="_") == ["Sale"]
    assert ada.titles(q="οδος") == ["ΟΔΟΣ 100 off"]


def test_paging_while_items_arrive_and_vanish_repeats_and_skips_nothing(billing, ada, workers):
    sent = billing.send_all([event(str(number)) for number in range(12)])
    workers.drain()
    oldest = ada.items()[-1]

    seen, cursor = [], None
    for vanishing in (sent[9], sent[4], sent[11], None):
        page = ok(ada.get("/inbox/items", limit=3, cursor=cursor))
        seen, cursor = seen + [int(item["title"]) for item in page["items"]], page["next"]
        billing.send("99")
        ada.change(oldest, read=True)
        if vanishing:
            ok(billing.retract(vanishing))
        workers.drain()

    assert seen == [11, 10, 9, 8, 7, 6, 5, 3, 2, 1, 0]
    assert cursor is None


def test_mark_with_up_to_leaves_a_later_arrival_unread(billing, ada, workers):
    billing.send_all([event("Earlier"), event("Other", type="other")])
    workers.drain()
    page = ok(ada.get("/inbox/items"))
    billing.send("Later")
    workers.drain()
    ada.change(page["items"][-1], seen=True)

    answer = ok(ada.post("/inbox/mark", {"as": "read", "type": "note", "up_to": page["changes_cursor"]}))

    assert answer == {"marked": 1, "unread": 2, "unseen": 2}
    assert ada.titles(status="unread") == ["Later", "Other"]


def test_a_follower_sees_both_changes_when_a_slow_writer_holds_the_earlier_one_open(billing, ada, workers, monkeypatch):
    billing.send("Old")
    workers.drain()
    follower = Follower(ada)
    follower.catch_up()
    billing.send("New")
    discovery.discover(now=timezone.now())
    gate = Gate(monkeypatch, operations, "change_items")

    slow = gate.hold(partial(ada.change, ada.items()[0], read=True))
    later = partial(fanout.deliver, now=timezone.now())
    assert later() == 0
    assert follower.catch_up() == []
    gate.open()
    assert slow.result(60) and later()

    changes = [(change["item"]["title"], bool(change["item"]["read_at"])) for change in follower.catch_up()]
    assert changes == [("Old", True), ("New", False)]


def test_a_page_and_its_counts_take_the_same_queries_for_one_item_and_for_a_hundred(
    billing, ada, grace, workers, django_assert_max_num_queries, django_assert_num_queries
):
    billing.send_all([event(people=["grace"]), *(event() for _ in range(100))])
    workers.drain()

    for path, query in {"/inbox/items": {"limit": 100}, "/inbox/changes": {"limit": 100}, "/inbox/counts": {}}.items():
        forget_configuration()
        with django_assert_max_num_queries(30) as for_one:
            grace.get(path, **query)
        assert len(for_one)
        forget_configuration()
        with django_assert_num_queries(len(for_one)):
            ada.get(path, **query)
    assert len(ok(ada.get("/inbox/items", limit=100))["items"]) == 100


def test_sign_in_gives_a_token_for_that_person_and_a_link_that_stays_on_this_site(backend, billing, workers):
    billing.send()
    workers.drain()
    backend.put_person("grace", active=False)

    grant = ok(backend.post("/tenants/acme/sign-in", {"person": "ada", "next": "/inbox/preferences"}))

    assert ok(Caller(grant["token"]).get("/inbox/counts"))["unread"] == 1
    assert grant["url"].startswith("http://messages.test/inbox/")
    assert grant["token"] not in grant["url"]
    for elsewhere in ("https://evil.example/", "//evil.example", "/\\evil.example", "javascript:1"):
        assert pointers(backend.post("/tenants/acme/sign-in", {"person": "ada", "next": elsewhere})) == ["/next"]
    for person in ("grace", "nobody"):
        problem(backend.post("/tenants/acme/sign-in", {"person": person}), 404)
