"""An action in the widget lands on what the reader chose, however the list changes meanwhile."""

import pytest
from playwright.sync_api import expect

from tests.inbox.widget.test_hurry import control, unanswered
from tests.support.clients import event, ok
from tests.support.workers import eventually

ANN, BEN = "Ann on task/42", "Ben on task/42"


@pytest.fixture
def scrolled(embed, ada, comment, billing, workers):
    """At the end of a long list, where Ann's comment is."""
    comment("Ann")
    billing.send_all([event(f"Note {number}") for number in range(15)])
    workers.fan_out()
    widget = embed(ada.token).open()
    expect(widget.item).to_have_count(16)
    control(widget.item.last, "Archive").focus()
    return widget


def test_a_row_keeps_its_focus_and_its_menu_as_it_becomes_a_thread(embed, ada, arrive, comment, page):
    comment("Ann")
    arrive("Other")
    widget = embed(ada.token).open()
    widget.press("Snooze", widget.item.nth(1))
    control(widget.item.last, "Archive").focus()
    comment("Ben")
    expect(widget.titles).to_have_text([BEN, "Other"])
    expect(control(widget.item.first, "One hour")).to_be_visible()

    page.keyboard.press("Enter")

    eventually(lambda: ada.titles() == ["Other"])


@pytest.mark.parametrize("gone", [0, 1], ids=["the first", "the latest"])
def test_a_thread_keeps_its_focus_and_its_menu_as_it_shrinks(embed, ada, arrive, comment, billing, workers, page, gone):
    arrive("Other")
    sent = comment("Ann", "Ben")
    widget = embed(ada.token).open()
    widget.press("Snooze", widget.item.first)
    control(widget.item.first, "One hour").focus()
    ok(billing.retract(sent[gone]))
    workers.drain()
    expect(widget.item.locator(".count")).to_have_count(0)
    expect(control(widget.item.first, "One hour")).to_be_focused()

    page.keyboard.press("Enter")

    eventually(lambda: ada.titles() == ["Other"])


def test_a_row_that_vanishes_hands_the_key_to_no_other(embed, ada, arrive, page):
    arrive("C"), arrive("B"), arrive("A")
    widget = embed(ada.token).open()
    control(widget.item.nth(1), "Archive").focus()
    ada.change(ada.items()[1], archived=True)
    expect(widget.titles).to_have_text(["A", "C"])

    page.keyboard.press("Enter")
    assert widget.titles.all_text_contents() == ["A", "C"]
    page.keyboard.press("ArrowDown")
    expect(widget.element.locator(":focus")).to_have_accessible_name("C")


def test_a_reply_that_takes_its_row_out_of_sight_is_left(scrolled, comment, ada, page):
    comment("Ben")
    expect(scrolled.item.first).to_contain_text("Ben and Ann")
    expect(scrolled.item.first).not_to_be_in_viewport()

    with unanswered(page):
        page.keyboard.press("Enter"), page.keyboard.press("Enter")

    expect(control(scrolled.panel, "Undo")).to_be_visible()
    assert ada.titles(status="archived") == [ANN]


def test_mark_all_leaves_what_came_back_from_a_snooze_out_of_sight(clock, scrolled, ada, workers):
    ada.change(ada.items()[0], snoozed_until="2027-03-01T13:00:00Z")
    expect(scrolled.item).to_have_count(15)
    clock.advance(hours=1)
    workers.drain()
    expect(scrolled.item).to_have_count(16)
    expect(scrolled.titles.first).to_have_text("Note 14")

    scrolled.press("Mark all as read")

    expect(control(scrolled.panel, "Undo")).to_be_visible()
    assert ada.titles(status="unread") == ["Note 14"]


def test_a_closed_list_keeps_its_place_until_something_arrives(scrolled, arrive, ada, page):
    scrolled.element.evaluate(
        "node => node.addEventListener('messages-counts', ({ detail }) => (window.counts = detail))"
    )
    arrive("Seen")
    eventually(lambda: page.evaluate("window.counts") == {"unread": 17, "unseen": 0})
    scrolled.press("Close")
    expect(scrolled.open().item.last).to_be_in_viewport()
    scrolled.press("Close")
    arrive("Alert")
    expect(scrolled.badge).to_have_text("18")
    expect(scrolled.open().item.first).to_be_in_viewport()

    scrolled.press("Mark all as read")

    expect(control(scrolled.panel, "Undo")).to_be_visible()
    assert ada.titles(status="unread") == []


def test_opening_a_comment_reads_only_that_one(embed, ada, comment):
    comment("Ann", "Ben")
    widget = embed(ada.token).open()
    widget.titles.first.click()

    control(widget.item.last, ANN).click()

    eventually(lambda: ada.titles(status="read"))
    assert ada.titles(status="read") == [ANN]


def test_a_row_that_slides_under_the_pointer_takes_no_click_at_first(embed, ada, arrive):
    arrive("Old")
    widget = embed(ada.token).open()
    widget.item.first.hover()
    widget.item.first.evaluate("""(row) => {
        const [{ x, y, width }, root] = [row.getBoundingClientRect(), row.getRootNode()];
        const look = () => (window.isOnARow ??= Boolean(root.elementFromPoint(x + width / 2, y + 20).closest(".item")));
        new MutationObserver(look).observe(row.parentNode, { childList: true });
    }""")

    arrive("New")

    expect(widget.titles).to_have_text(["New", "Old"])
    assert widget.item.first.evaluate("() => isOnARow") is False
    widget.press("Archive", widget.item.last)
    eventually(lambda: ada.titles() == ["New"])
