from datetime import timedelta

import pytest

from inbox.items import undo
from inbox.models import Edit
from tests.support.amending import correction, resolution
from tests.support.clients import event, ok, pointers
from tests.support.maintenance import maintain
from tests.support.visiting import Visitor, text_of


@pytest.fixture
def items(billing, ada, workers):
    billing.send_all([event(title) for title in "ABCD"])
    workers.fan_out()
    return ada.items()


def mark(person, state):
    return ok(person.post("/inbox/mark", {"as": state, "undoable": True}))


def test_arrival_orders_items_that_share_a_time(items, ada):
    assert len({item["created_at"] for item in items}) == 1
    assert [(item["title"], item["arrival"]) for item in items] == [("D", 4), ("C", 3), ("B", 2), ("A", 1)]
    assert ada.change(items[2], read=True)["arrival"] == 2


@pytest.mark.parametrize(("state", "count"), [("seen", 2), ("read", 3), ("archived", 4)])
def test_undo_puts_back_exactly_what_a_mark_changed_and_only_once(items, ada, state, count):
    ada.change(items[0], read=True), ada.change(items[1], seen=True)
    before, marked = ada.items(), mark(ada, state)

    answers = [ok(ada.post("/inbox/undo", {"undo": marked["undo"]})) for _ in range(2)]

    assert marked["marked"] == count
    assert answers == [{"restored": restored, "unread": 3, "unseen": 2} for restored in (count, 0)]
    assert ada.items() == before


def test_undo_leaves_what_has_changed_again(items, ada):
    token = mark(ada, "read")["undo"]
    assert "undo" not in mark(ada, "read")
    archived = ada.change(items[0], archived=True)

    assert ok(ada.post("/inbox/undo", {"undo": token}))["restored"] == 3
    assert ada.items(status="archived") == [archived]


def test_a_token_works_only_whole_in_time_and_for_its_person(items, ada, grace, monkeypatch):
    token = mark(ada, "read")["undo"]

    for person, given in ((grace, token), (ada, token[1:]), (ada, "é:")):
        assert pointers(person.post("/inbox/undo", {"undo": given})) == ["/undo"]
    monkeypatch.setattr(undo, "LIFETIME", timedelta(0))
    assert pointers(ada.post("/inbox/undo", {"undo": token})) == ["/undo"]
    assert ada.counts()["unread"] == 0


@pytest.fixture(params=["corrected", "resolved", "actor erased"])
def amend(request, billing, backend, workers, comment):
    """Makes two comments. The function changes what the first one shows."""
    original, _ = comment("Ann", "Ben")

    def amend():
        if request.param == "actor erased":
            backend.put_person("ann")
            maintain("erase", "--tenant=acme", "--person=ann")
        else:
            billing.send_all([(correction if request.param == "corrected" else resolution)(original) for _ in "12"])
        workers.drain()

    return amend


def test_undo_outlasts_a_change_of_content(amend, ada):
    token = mark(ada, "archived")["undo"]
    amend()

    assert [ok(ada.post("/inbox/undo", {"undo": token}))["restored"] for _ in range(2)] == [2, 0]
    assert ada.counts() == {"unread": 2, "unseen": 2}


def test_undo_on_the_page_outlasts_a_change_of_content(amend, ada):
    reader = Visitor().sign_in()
    done = reader.press(reader.get("/inbox/"), "archive:thread-")
    amend()

    assert "2 notifications put back" in text_of(reader.press(done, "undo"))


def test_a_change_of_content_does_not_hide_the_readers_later_change(amend, ada):
    token = mark(ada, "read")["undo"]
    ada.change(ada.items()[1], archived=True)
    amend()

    assert ok(ada.post("/inbox/undo", {"undo": token}))["restored"] == 1
    assert ada.titles() == ["Ben on task/42"]


def test_all_takes_an_item_whose_content_changed_after_it_was_shown(amend, ada):
    reader = Visitor().sign_in()
    shown = reader.get("/inbox/")
    amend()

    assert "2 notifications marked as read" in text_of(reader.press(shown, "read:all"))


def test_a_mark_by_the_api_is_not_reported_on_the_page_nor_spoils_a_double_click(items, ada):
    reader = Visitor().sign_in("ada")
    shown = reader.get("/inbox/")
    reader.press(shown, f"archive:{items[0]['id']}")
    mark(ada, "read")

    assert 'value="undo:' not in reader.get(f"/inbox/?did={Edit.objects.latest('pk').pk}").text
    assert "1 notification archived" in text_of(reader.press(shown, f"archive:{items[0]['id']}"))
