"""The widget in the hands of someone in a hurry, on a slow network."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.clients import event, ok
from tests.support.workers import eventually
from tests.support.world import configure


@pytest.fixture
def batch(embed, ada, billing, workers):
    """Opens the widget on items that share one time, numbered from the top."""

    def batch(count):
        billing.send_all([event(f"Note {number}") for number in range(count, 0, -1)])
        workers.fan_out()
        widget = embed(ada.token).open()
        expect(widget.item).to_have_count(min(count, 20))
        eventually(lambda: ada.counts()["unseen"] == 0)
        return widget

    return batch


def notes(*numbers):
    return [f"Note {number}" for number in numbers]


def control(within, name):
    return within.get_by_role("button", name=name, exact=True)


@contextmanager
def unanswered(page):
    """Holds back the widget's requests until the block ends."""
    page.evaluate("""() => {
        const send = fetch, released = new Promise((resolve) => (window.release = resolve));
        window.fetch = (...request) => released.then(() => send(...request));
    }""")
    yield
    page.evaluate("release()")


def double_click(page, target, *, between):
    target.hover()
    page.mouse.down(), page.mouse.up()
    between()
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)


def test_a_double_click_does_one_thing(batch, ada, page):
    widget = batch(3)

    double_click(page, control(widget.item.first, "Archive"), between=lambda: expect(widget.item).to_have_count(2))
    widget.item.first.get_by_role("button", name="Snooze").dblclick()
    expect(control(widget.panel, "One hour")).to_be_visible()
    assert ada.titles() == notes(2, 3)

    widget.press("Close")
    widget.bell.dblclick()
    expect(widget.panel).to_be_visible()


def test_quick_key_presses_all_count_and_undo_is_for_the_last(batch, ada, page):
    widget = batch(5)

    with unanswered(page):
        control(widget.item.last, "Mark as read").focus()
        for _ in range(3):
            page.keyboard.press("Enter")
        control(widget.item.first, "Archive").focus()
        for _ in range(3):
            page.keyboard.press("Enter")

    eventually(lambda: ada.titles(status="archived") == notes(1, 2, 3))
    widget.press("Undo")
    expect(widget.titles).to_have_text(notes(3, 4, 5))
    eventually(lambda: ada.titles(status="unread") == notes(3, 4))


def test_a_held_key_counts_once(batch, page):
    widget = batch(3)
    control(widget.item.first, "Archive").focus()

    page.keyboard.down("Enter")
    expect(widget.item).to_have_count(2)
    page.keyboard.down("Enter")

    assert widget.titles.all_text_contents() == notes(2, 3)


@pytest.mark.parametrize("presses", [["Archive"], ["Snooze", "Tomorrow"]])
def test_undo_returns_a_row_of_a_batch_to_its_place_with_the_focus(batch, embed, ada, page, presses):
    widget = batch(25)
    other = embed(ada.token, page=page.context.new_page()).open()

    for name in presses:
        widget.press(name, widget.item.nth(2))
    expect(other.item).to_have_count(19)
    assert widget.item.nth(2).evaluate("row => row.contains(row.getRootNode().activeElement)")
    widget.press("Undo")

    for each in (widget, other):
        expect(each.titles).to_have_text(notes(*range(1, 21)))
    expect(widget.element.locator(":focus")).to_have_accessible_name("Note 3")


def test_undo_stays_while_the_reader_is_on_it(batch, page):
    page.clock.install()
    widget = batch(2)
    widget.press("Archive", widget.item.first)
    undo = control(widget.panel, "Undo")

    undo.focus()
    page.clock.run_for(20_000)
    assert undo.is_visible()
    widget.bell.focus()
    page.clock.run_for(10_000)
    assert not undo.is_visible()


def test_mark_all_is_only_on_the_inboxs_tabs_and_can_be_undone_even_if_pressed_twice(batch, ada, page):
    widget = batch(3)
    ada.change(ada.items()[1], read=True)
    mark_all = control(widget.panel, "Mark all as read")
    for tab in ("Archived", "Snoozed"):
        widget.tab(tab)
        expect(mark_all).to_be_hidden()
    widget.tab("Unread")
    expect(widget.titles).to_have_text(notes(1, 3))

    with unanswered(page):
        mark_all.press("Enter"), mark_all.press("Enter")
    expect(widget.item).to_have_count(0)
    widget.press("Undo")

    expect(widget.titles).to_have_text(notes(1, 3))
    expect(control(widget.item.first, "Note 1")).to_be_focused()
    assert ada.titles(status="read") == notes(2)


def test_mark_all_leaves_what_arrived_out_of_sight_or_after_the_click(batch, ada, arrive, page):
    widget = batch(20)
    widget.item.last.scroll_into_view_if_needed()
    arrive("Out of sight")
    expect(widget.badge).to_have_text("21")

    with unanswered(page):
        widget.press("Mark all as read")
        arrive("After the click")
        expect(widget.badge).to_have_text("22")

    expect(widget.badge).to_have_text("2")
    assert ada.titles(status="unread") == ["After the click", "Out of sight"]
    widget.item.first.evaluate("row => (row.scrollIntoView(), new Promise(requestAnimationFrame))")
    widget.press("Mark all as read")
    expect(widget.badge).to_be_hidden()


def test_the_snooze_choices_of_the_last_row_come_into_view_with_their_times(batch):
    widget = batch(12)

    widget.press("Snooze", widget.item.last)

    expect(control(widget.panel, "Next week")).to_be_in_viewport(ratio=1)
    expect(control(widget.panel, "Next week")).to_contain_text("Mon 9:00")


def test_a_category_that_the_tenant_made_urgent_shows_so(embed, ada, arrive):
    configure(categories={"alert": {"priority": "urgent"}})
    arrive(), arrive(priority="urgent"), arrive(type="alert")

    widget = embed(ada.token).open()

    expect(widget.item).to_have_count(3)
    assert ["Urgent" in text for text in widget.item.all_text_contents()] == [True, True, False]


def test_a_summary_opens_under_unread_and_links_only_to_its_own_person(embed, ada, billing, workers, clock):
    configure(default={"inbox": "weekly", "email": "off"}, digests={"all": {"max_buffer_events": 2}})
    billing.send_all([event() for _ in range(3)])
    workers.drain()
    clock.advance(days=7)
    workers.drain()
    widget = embed(ada.token).open()
    widget.tab("Unread")

    widget.titles.first.click()

    expect(widget.badge).to_be_hidden()
    link = f"{ada.items()[0]['url']}&show=more&reader={ok(ada.get('/inbox/widget'))['reader']}"
    expect(widget.item.get_by_role("link", name="more")).to_have_attribute("href", link)


def test_more_of_a_thread_may_be_asked_for_before_its_first_page_has_come(embed, ada, comment):
    comment(*(f"P{number}" for number in range(25)))
    widget = embed(ada.token).open()
    expect(widget.item.locator(".count")).to_have_text("25")

    with unanswered(widget.page):
        widget.titles.first.click()
        widget.panel.get_by_role("button", name="more").click()

    expect(widget.item).to_have_count(26)
