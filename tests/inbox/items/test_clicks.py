import json

import pytest

from publications.activity.feed import read_records
from tests.support.clients import ok, problem
from tests.support.maintenance import maintain
from tests.support.providers import explanation


def clicked(workers):
    """The event's id in each record of a click."""
    workers.drain()
    records = read_records(0, types=["messages.clicked"]).items
    return [entry["publication_id"] for each in records for entry in each["data"]["entries"]]


@pytest.fixture
def path(deliver, ada):
    deliver("Invoice", id="invoice")
    return f"/inbox/items/{ada.items()[0]['id']}"


def test_a_click_counts_once_and_marks_nothing(path, ada, workers, backend):
    before = ok(ada.get(path))

    assert [ok(ada.patch(path, {"clicked": True})) for _ in range(2)] == [before] * 2
    assert ok(ada.patch(path, {"clicked": True, "read": True}))["read_at"]
    assert clicked(workers) == ["invoice"]
    assert "link was followed" in explanation(backend, {"id": "invoice"}, channel="inbox")
    assert json.loads(maintain("people", "show", "acme", "ada"))["items"][0]["clicked_at"]


def test_only_its_reader_can_click_one_item_and_nobody_can_take_that_back(path, ada, grace, reader, workers):
    assert "cannot be taken back" in str(problem(ada.patch(path, {"clicked": False}), 422))
    problem(grace.patch(path, {"clicked": True}), 404)
    problem(ada.patch("/inbox/threads", {"clicked": True}, subject="any"), 422)
    assert reader.submit(reader.get("/inbox/"), {"do": "click:all"}).status_code == 204

    assert clicked(workers) == []


@pytest.fixture
def summary(deliver, ada, close_digests):
    ada.prefer(categories={"note": {"inbox": "daily"}})
    deliver("A", id="a"), deliver("B", id="b"), deliver("C", id="c")
    close_digests()
    return ada.items()[0]


def test_a_summarys_entries_are_clicked_one_by_one(summary, ada, workers, backend):
    path = f"/inbox/items/{summary['id']}"
    _a, b, c = ({"source": each["source"], "publication_id": each["publication_id"]} for each in summary["entries"])

    problem(ada.patch(path, {"entry": b}), 422)
    problem(ada.patch(path, {"clicked": True, "entry": b | {"publication_id": "other"}}), 422)
    for entry in (c, c, None, b):
        ok(ada.patch(path, {"clicked": True, "read": True, "entry": entry}))

    assert clicked(workers) == ["c", "b"]
    said = [explanation(backend, {"id": name}, channel="inbox") for name in "abc"]
    assert ["link was followed" in each for each in said] == [False, True, True]
    assert all("have read that summary" in each for each in said)
    assert "ok     the statistics equal" in maintain("audit")


def test_a_first_click_that_names_no_entry_counts_for_all(summary, ada, workers):
    ok(ada.patch(f"/inbox/items/{summary['id']}", {"clicked": True}))

    assert clicked(workers) == ["a", "b", "c"]
