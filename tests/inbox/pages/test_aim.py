"""An action on the inbox page lands on what the reader chose, however the list changes meanwhile."""

import pytest
from playwright.sync_api import expect

from tests.inbox.pages.test_live import item, titles
from tests.support.clients import ok
from tests.support.visiting import open_inbox
from tests.support.workers import eventually

ANN, BEN, CY = (f"{name} on task/42" for name in ("Ann", "Ben", "Cy"))
NOTES = [f"Note {number}" for number in range(14)]


@pytest.fixture
def retract(billing, workers):
    def retract(sent):
        ok(billing.retract(sent))
        workers.drain()

    return retract


@pytest.fixture(params=[1280, pytest.param(360, marks=pytest.mark.long)], ids=["desktop", "phone"])
def scrolled(request, page, live, comment, deliver):
    """At the end of a long page, where Ann's comment is."""
    comment("Ann")
    deliver(*NOTES)
    page.set_viewport_size({"width": request.param, "height": 480})
    open_inbox(page)
    scroll_to(page, 100_000)
    expect(titles(page).first).not_to_be_in_viewport()
    return page


def scroll_to(page, height):
    page.evaluate("height => (scrollTo(0, height), new Promise(requestAnimationFrame))", height)


def thread_after(page, reply):
    """The row is named for its first item, and its second line has the latest."""
    return item(page, ANN).filter(has=page.locator(".line", has_text=reply))


def told(page, words):
    expect(page.locator(".toast")).to_contain_text(words)


def test_a_row_keeps_its_focus_as_it_becomes_a_thread(page, live, deliver, comment, ada):
    deliver("Other")
    comment("Ann")
    open_inbox(page).keyboard.press("j")
    comment("Ben")
    expect(thread_after(page, BEN)).to_be_focused()

    page.keyboard.press("e")

    told(page, "2 notifications archived")
    assert ada.titles() == ["Other"]


def test_the_tick_the_menu_and_the_focused_control_outlast_growing_and_shrinking(page, live, comment, retract, ada):
    comment("Ann", url=f"{live}/healthz")
    row = open_inbox(page).locator(".item")
    row.get_by_label("Select").check()
    row.get_by_title("Snooze").click()
    row.get_by_label("Until a date and time").fill("2099-05-04T10:30")
    row.get_by_role("button", name="Set").focus()

    def is_as_they_left_it(*, threads):
        expect(page.locator(".thread")).to_have_count(threads)
        expect(row.get_by_label("Select")).to_be_checked()
        expect(row.get_by_role("button", name="Set")).to_be_focused()

    [reply] = comment("Ben", url=f"{live}/healthz")
    is_as_they_left_it(threads=1)
    retract(reply)
    is_as_they_left_it(threads=0)
    page.keyboard.press("Enter")

    told(page, "1 notification snoozed")
    assert ada.items(status="snoozed")[0]["snoozed_until"] == "2099-05-04T10:30:00Z"


@pytest.mark.parametrize("how", ["retracted", "archived in another tab"])
def test_a_row_that_vanishes_hands_the_key_to_no_other(page, live, deliver, retract, ada, how):
    _, _, middle, _ = deliver(*"DCBA")
    open_inbox(page).keyboard.type("jj")
    retract(middle) if how == "retracted" else ada.change(ada.items()[1], archived=True)
    expect(titles(page)).to_have_text(list("ACD"))

    page.keyboard.type("ejr")

    told(page, "1 notification marked as read")
    assert (ada.titles(), ada.titles(status="read")) == (list("ACD"), ["C"])


def test_a_selection_that_vanishes_hands_the_key_to_neither_the_focus_nor_all(page, live, deliver, retract, ada):
    _, ticked = deliver("Focused", "Ticked")
    open_inbox(page).keyboard.type("jxj")
    retract(ticked)
    expect(titles(page)).to_have_text(["Focused"])

    page.keyboard.type("em")

    told(page, "Nothing was changed")
    assert ada.titles(status="unread") == ["Focused"]


def test_all_leaves_what_arrived_out_of_sight_until_it_is_seen(scrolled, deliver, ada):
    deliver("Alert")
    expect(titles(scrolled)).to_have_count(16)

    for key, words in zip("mzm", ["15 notifications marked", "put back", "15 notifications marked"], strict=True):
        scrolled.keyboard.press(key)
        told(scrolled, words)
    assert ada.titles(status="unread") == ["Alert"]

    scroll_to(scrolled, 0)
    scrolled.get_by_role("button", name="Mark all as read").click()
    eventually(lambda: ada.counts()["unread"] == 0)


@pytest.mark.parametrize(("button", "left"), [("Mark all as read", [BEN]), ("Archive", [BEN, *NOTES[::-1]])])
def test_the_toolbars_buttons_leave_a_reply_that_is_out_of_sight(scrolled, comment, ada, button, left):
    item(scrolled, ANN).get_by_label("Select").set_checked(button == "Archive")
    comment("Ben")
    expect(thread_after(scrolled, BEN)).to_be_attached()

    scrolled.locator("#toolbar").get_by_role("button", name=button, exact=True).click()

    told(scrolled, "notification")
    assert ada.titles(status="unread") == left


def test_all_leaves_what_came_back_from_a_snooze_out_of_sight(clock, scrolled, ada, workers):
    ada.change(ada.items()[0], snoozed_until="2027-03-01T13:00:00Z")
    expect(titles(scrolled)).to_have_count(14)
    clock.advance(hours=1)
    workers.drain()
    expect(titles(scrolled)).to_have_count(15)

    scrolled.keyboard.press("m")

    told(scrolled, "14 notifications marked")
    assert ada.titles(status="unread") == ["Note 13"]


def test_select_all_leaves_what_arrived_out_of_sight(scrolled, deliver, comment, ada):
    deliver("Alert")
    comment("Ben")
    expect(thread_after(scrolled, BEN)).to_be_attached()

    scrolled.keyboard.type("ae")

    told(scrolled, "15 notifications archived")
    assert ada.titles() == [BEN, "Alert"]


@pytest.mark.parametrize("how", ["ticked", "focused", "from its menu"])
def test_a_reply_that_takes_its_row_out_of_sight_is_left(scrolled, comment, ada, how):
    item(scrolled, ANN).focus()
    scrolled.keyboard.type({"ticked": "x", "focused": "", "from its menu": "s"}[how])
    if how == "from its menu":
        scrolled.get_by_role("button", name="Set").focus()
    comment("Ben", "Cy")
    expect(thread_after(scrolled, CY)).to_be_attached()
    expect(thread_after(scrolled, CY)).not_to_be_in_viewport()

    scrolled.keyboard.press("Enter" if how == "from its menu" else "e")

    told(scrolled, "1 notification")
    assert ada.titles(subject="task/42") == [CY, BEN]
    expect(scrolled.locator(".item :checked")).to_have_count(0)


def test_a_thread_leaves_what_came_back_from_a_snooze_after_it_was_shown(clock, reader, comment, ada, workers):
    comment("Ann", "Ben", "Cy")
    ada.change(ada.items()[-1], snoozed_until="2027-03-01T13:00:00Z")
    shown = reader.get("/inbox/")
    clock.advance(hours=1)
    workers.drain()

    reader.press(shown, "archive:thread-")

    assert ada.titles() == [ANN]


@pytest.mark.parametrize("opened", [ANN, CY])
def test_opening_a_comment_reads_only_that_one(page, live, comment, ada, opened):
    comment("Ann", "Ben", "Cy", url=f"{live}/healthz")
    open_inbox(page).locator("summary.line").click()

    page.locator(".entries").get_by_role("link", name=opened).click()

    eventually(lambda: ada.titles(status="read"))
    assert ada.titles(status="read") == [opened]


def test_a_tick_does_not_come_back_on_another_row(page, live, deliver, ada):
    deliver(*"DCBA")
    item(open_inbox(page), "B").get_by_label("Select").check()
    page.goto(f"{live}/healthz")
    deliver("E")

    page.go_back()

    expect(titles(page)).to_have_text(list("EABCD"))
    assert page.locator(".item:has(:checked) h3").all_inner_texts() in ([], ["B"])


@pytest.mark.parametrize("how", ["go_back", "reload"])
def test_all_leaves_what_a_return_to_the_page_has_scrolled_past(scrolled, live, deliver, ada, how):
    if how == "go_back":
        scrolled.goto(f"{live}/healthz")
    deliver("Alert")

    getattr(scrolled, how)()
    expect(titles(scrolled)).to_have_count(16)
    scrolled.wait_for_function("() => scrollY > 0")
    scrolled.keyboard.press("m")

    told(scrolled, "15 notifications marked")
    assert ada.titles(status="unread") == ["Alert"]
    scroll_to(scrolled, 0)
    scrolled.keyboard.press("m")
    told(scrolled, "1 notification marked")


def test_a_reload_at_the_top_shows_what_is_new(page, live, deliver, ada):
    deliver("Old")
    open_inbox(page).goto(f"{live}/healthz")
    deliver("New")
    page.go_back()
    scroll_to(page, 0)

    page.keyboard.press("m")

    told(page, "2 notifications marked")


def test_a_row_that_slides_under_the_pointer_takes_no_click_at_first(page, live, deliver):
    deliver(*"CBA")
    item(open_inbox(page), "B").hover()
    box = item(page, "B").bounding_box()
    watch = """([x, y]) => new MutationObserver(() => {
        window.underPointer ??= document.elementFromPoint(x, y).closest(".item")?.id ?? "no row";
    }).observe(document.getElementById("list"), { childList: true })"""
    page.evaluate(watch, [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    deliver("New")

    expect(titles(page)).to_have_count(4)
    assert page.evaluate("underPointer") == "no row"
    item(page, "B").get_by_label("Select").check()
