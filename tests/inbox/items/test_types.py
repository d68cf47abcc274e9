"""Lists, marks and counts by type, as the tabs of an inbox ask for them."""

import pytest

from messages_project.core.validation import MOST_TYPES
from tests.support.clients import event, ok
from tests.support.visiting import Visitor, titles_on
from tests.support.world import configure


def counts(unread, unseen=None):
    return {"unread": unread, "unseen": unread if unseen is None else unseen}


def counted(person, **query):
    return ok(person.get("/inbox/counts", **query))


def test_a_tab_lists_counts_and_marks_only_its_types(billing, backend, ada, workers):
    billing.send_all([event(name, type=name[0], subject="task", people=["ada"]) for name in ("a1", "a2", "b1", "c1")])
    billing.send(type="d", people=["grace"])
    workers.drain()
    tab = ["a", "b"]

    assert ada.titles(type=tab) == ["b1", "a2", "a1"]
    assert [thread["count"] for thread in ada.all("/inbox/threads", type=tab)] == [3]
    assert [item["type"] for item in backend.all(f"{backend.tenant}/trace", person="ada", type=["b", "c"])] == [
        "c",
        "b",
    ]
    assert ok(ada.post("/inbox/mark", {"as": "seen", "type": "a"}))["marked"] == 2
    assert counted(ada) == counts(4, 2)
    assert counted(ada, type=[*tab, "a"]) == counts(3, 1)
    assert counted(ada, by="type") == counts(4, 2) | {"types": {"a": counts(2, 0), "b": counts(1), "c": counts(1)}}
    assert counted(ada, by="type", type=["b", "d"]) == counts(1) | {"types": {"b": counts(1)}}

    assert ok(ada.post("/inbox/mark", {"as": "read", "type": tab}))["marked"] == 3
    assert counted(ada, by="type", type=tab) == counts(0) | {"types": {}}
    assert ok(ada.patch("/inbox/threads", {"archived": True}, subject="task", type=["a", "c"]))["marked"] == 3
    assert ada.titles() == ["b1"]
    assert ada.titles(type=["a", "b"], status="archived") == ["a2", "a1"]


def test_a_filter_of_no_types_or_too_many_is_refused(ada):
    many = [f"type-{number}" for number in range(MOST_TYPES + 1)]
    assert counted(ada, type=many[1:]) == counts(0)
    for answer in (
        ada.get("/inbox/counts", type=many),
        *(ada.post("/inbox/mark", {"as": "read", "type": types}) for types in ([], "", [""], 7, many)),
    ):
        assert ok(answer, 422)["errors"][0]["pointer"].startswith("/type")
    ok(ada.get("/inbox/counts", by="subject"), 422)


@pytest.mark.parametrize("swept", [False, True])
def test_a_summary_is_one_item_of_each_type_that_it_still_holds(billing, ada, workers, clock, swept):
    configure(categories={name: {"inbox": "batched", "email": "off"} for name in "abc"})
    billing.send_all([event(title, type=title[0], people=["ada"]) for title in ("apple", "apricot", "banana")])
    withdrawn = [billing.send(type=name, people=["ada"]) for name in "cd"]
    workers.drain()
    clock.advance(hours=2)
    workers.drain()
    for each in withdrawn:
        billing.retract(each)
    if swept:
        workers.drain()

    assert counted(ada, by="type") == counts(1) | {"types": {"a": counts(1), "b": counts(1)}}
    for types, rows in [("a", 1), (["a", "b"], 1), (["c", "d"], 0)]:
        assert counted(ada, type=types) == counts(rows)
        assert len(ada.items(type=types)) == len(ada.all("/inbox/threads", type=types)) == rows
    assert [len(ada.items(type=name, q="banana")) for name in "ab"] == [0, 1]
    assert titles_on(Visitor().sign_in("ada").get("/inbox/", {"type": "b"}))[0] == "3 new notifications"
    assert ok(ada.post("/inbox/mark", {"as": "read", "type": "b"}))["marked"] == 1
    assert (counted(ada, type="a"), len(ada.items(type="a"))) == (counts(0), 1)


def test_a_tab_reads_none_of_the_read_items_that_it_does_not_show(billing, ada, workers, superuser, read_by):
    pile = 600
    billing.send_all([event("Old", type="rare", people=["ada"], subject=subject) for subject in ("a", "a", "b")])
    billing.send_all([event(people=["ada"], subject=f"task/{number % 400}") for number in range(pile)])
    workers.drain()
    ok(ada.post("/inbox/mark", {"as": "read"}))
    billing.send("New", type="rare", people=["ada"])
    workers.drain()
    superuser.execute("VACUUM ANALYZE")

    def open_tabs():
        assert counted(ada, by="type") == counts(1) | {"types": {"rare": counts(1)}}
        assert ada.titles(type=["rare", "unknown"]) == ["New", "Old", "Old", "Old"]
        assert [thread["count"] for thread in ada.all("/inbox/threads", type="rare")] == [1, 1, 2]
        assert len(ok(ada.get("/inbox/threads", type="note", limit=2))["items"]) == 2

    rows, table = read_by(open_tabs)
    assert rows < pile / 3, table


def test_filtered_threads_come_once_and_in_order_however_long_they_are(billing, ada, workers, superuser):
    subjects = ["a", "d", "a", "b", "b", *["c"] * 12, *["d"] * 12, "e", "e"]
    billing.send_all([event(people=["ada"], subject=subject) for subject in subjects])
    billing.send(type="other", people=["ada"], subject="a")
    workers.drain()
    ok(ada.post("/inbox/mark", {"as": "read"}))
    superuser.execute("UPDATE inbox_item SET filed_type = '' WHERE subject = 'b'")  # As an earlier release left them.

    pages = [ok(ada.get("/inbox/threads", type="note", limit=1))]
    while pages[-1]["next"]:
        pages.append(ok(ada.get("/inbox/threads", type="note", limit=1, cursor=pages[-1]["next"])))
    shown = [(thread["subject"], thread["count"]) for page in pages for thread in page["items"]]
    assert shown == [("e", 2), ("d", 13), ("c", 12), ("b", 2), ("a", 2)]
