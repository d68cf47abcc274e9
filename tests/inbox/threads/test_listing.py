from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.clients import Person, event, ok, pointers
from tests.support.maintenance import maintain
from tests.support.threads import assert_threads_equal_items, threads
from tests.support.world import configure


def outline(person, **query):
    return [(each["subject"], each["count"], each["unread"]) for each in threads(person, **query)]


def test_a_subject_is_one_thread_in_the_place_of_its_latest_item(comment, billing, workers, ada):
    comment("Ann")
    billing.send("No subject", actor={"id": "ann", "name": "Ann"})
    billing.send("Nor this")
    comment("Ben", subject="task/7")
    comment("Ben", "Cy", "Di")
    comment("Ed", "Cy", "Cy")

    assert outline(ada) == [("task/42", 7, 7), ("task/7", 1, 1), (None, 1, 1), (None, 1, 1)]
    first = threads(ada)[0]
    assert ([actor["name"] for actor in first["actors"]], first["actor_count"]) == (["Cy", "Ed", "Di"], 5)
    assert_threads_equal_items(ada)
    assert threads(Person("ada", "globex")) == []


def test_pages_neither_repeat_nor_skip_a_thread(comment, ada):
    for name in ("Ann", "Ben"):
        for number in range(3):
            comment(name, subject=f"task/{number}")
            comment(name, subject=f"alone/{name}{number}")
    for query in ({}, {"type": "note"}):
        walked, cursor = [], None
        while not walked or cursor:
            page = ok(ada.get("/inbox/threads", limit=2, cursor=cursor, **query))
            walked, cursor = walked + page["items"], page["next"]
        assert (walked, len(walked)) == (threads(ada), 9)


def test_filters_group_the_items_that_they_would_list(comment, ada):
    comment("Ann", "Ben")
    comment("Cy", type="invoice")
    comment("Di", "Ed")
    ada.change(ada.items()[0], archived=True)
    ada.change(ada.items()[0], read=True)

    assert outline(ada) == [("task/42", 4, 3)]
    assert outline(ada, type="note") == [("task/42", 3, 2)]
    for query in ({"status": "unread"}, {"status": "read"}, {"status": "archived"}, {"q": "ben on"}, {"words": "on"}):
        assert threads(ada, **query)
        assert_threads_equal_items(ada, **query)


def test_a_retracted_item_leaves_its_thread_before_the_sweep(comment, billing, workers, ada):
    sent = comment("Ann", "Ben", "Cy")
    ok(billing.retract(sent[2]))
    for _ in ("before", "after"):
        [thread] = threads(ada)
        assert (thread["count"], thread["latest"]["title"], thread["actor_count"]) == (2, "Ben on task/42", 2)
        workers.drain()


def test_a_thread_is_changed_at_once_but_for_later_replies_and_undone(comment, ada, grace):
    comment("Ann", "Ben", people=["ada", "grace"])
    seen = threads(ada)[0]["latest"]["arrival"]
    comment("Cy")

    answer = ok(ada.patch("/inbox/threads", {"archived": True}, subject="task/42", latest=seen))
    assert (answer["marked"], answer["unread"]) == (2, 1)
    assert (outline(ada, status="archived"), outline(grace)) == ([("task/42", 2, 2)],) * 2
    ok(ada.post("/inbox/undo", {"undo": answer["undo"]}))
    assert outline(ada) == [("task/42", 3, 3)]
    assert pointers(ada.patch("/inbox/threads", {"read": True})) == ["/subject"]


def test_a_page_reads_no_more_of_a_long_thread_than_of_a_short_one(billing, workers, ada, superuser):
    actors = [{"id": str(number), "name": "Someone"} for number in range(600)]
    billing.send_all([event(subject="task/42", actor=actor) for actor in actors])
    workers.fan_out()
    superuser.execute("ANALYZE")
    with CaptureQueriesContext(connection) as captured:
        [thread] = threads(ada)
    assert (thread["count"], thread["actor_count"]) == (600, 600)

    def rows_in(node):
        own = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
        return (own if node.get("Relation Name") == "inbox_item" else 0) + sum(map(rows_in, node.get("Plans", ())))

    with superuser.transaction():
        superuser.execute("SET LOCAL enable_seqscan = off")  # The table is still small.
        reads = [each["sql"] for each in captured if "inbox_item" in (each["sql"] or "")]
        plans = [superuser.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}").fetchone()[0][0]["Plan"] for sql in reads]
    assert 0 < sum(map(rows_in, plans)) < 10


def test_pruning_leaves_no_subject_or_actor_behind(comment, ada, clock, superuser):
    configure(retention={"items": "1d"})
    comment("Ann", "Ben")
    clock.advance(days=2)
    comment("Cy")
    maintain("prune")

    assert outline(ada) == [("task/42", 1, 1)]
    assert superuser.execute("SELECT count(subject), count(actor_key) FROM inbox_item").fetchone() == (1, 1)
    comment("Di")
    assert_threads_equal_items(ada)
