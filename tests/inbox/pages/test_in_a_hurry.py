"""The inbox in Chromium, under double clicks and keys that come faster than the answers."""

import pytest
from playwright.sync_api import expect

from tests.inbox.pages.test_live import item, titles
from tests.support.visiting import link_for, open_inbox


def slow_down(page, milliseconds):
    conditions = {"offline": False, "latency": milliseconds, "downloadThroughput": -1, "uploadThroughput": -1}
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", conditions)
    return session


def middle_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def double_click(page, locator, *, between):
    page.mouse.move(*middle_of(locator))
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()


@pytest.fixture
def inbox(page, live, deliver):
    deliver(*"FEDCBA")
    return open_inbox(page)


@pytest.mark.parametrize("pause", [120, 350])
def test_a_double_click_on_a_slow_network_signs_in(page, live, world, pause):
    page.goto(link_for("ada"))
    slow_down(page, 250)

    # From within the page, since Playwright would wait for the first answer.
    page.evaluate("pause => [0, pause].map(after => setTimeout(() => document.activeElement.click(), after))", pause)

    expect(page.get_by_text("Your inbox is empty")).to_be_visible()


def test_a_double_click_archives_one_row_and_undoes_it(inbox, ada):
    def toast_says(words):
        return lambda: expect(inbox.locator(".toast")).to_contain_text(words)

    double_click(inbox, item(inbox, "B").get_by_role("button", name="Archive"), between=toast_says("archived"))
    double_click(inbox, inbox.get_by_role("button", name="Undo"), between=toast_says("put back"))

    expect(titles(inbox)).to_have_text(list("ABCDEF"))
    assert ada.titles(status="archived") == []


def test_quick_keys_all_count_in_their_order(inbox, ada):
    slow_down(inbox, 100)

    with inbox.expect_navigation(url="**/?q=f"):
        inbox.keyboard.type("jeeerjs\ne/f\n")
    assert ada.titles(status="archived") == list("ABCF")
    assert (ada.titles(status="read"), ada.titles(status="snoozed")) == (["D"], ["E"])


def test_undo_by_key_waits_for_the_edit_before_it(inbox):
    inbox.keyboard.type("jez")

    expect(inbox.locator(".toast")).to_contain_text("1 notification put back")


def test_m_takes_only_the_selection(inbox, ada):
    inbox.keyboard.type("jjxm")

    expect(inbox.locator(".toast")).to_contain_text("1 notification marked as read")
    assert ada.titles(status="read") == ["B"]


@pytest.mark.parametrize(("keys", "heir"), [("jjjs\n", "D"), ("jjxjxs\n", "D"), ("jjjjjjs\n", "E")])
def test_the_focus_keeps_its_place_after_a_snooze(inbox, keys, heir):
    inbox.keyboard.type(keys)

    expect(inbox.locator(".toast")).to_contain_text("snoozed")
    expect(item(inbox, heir)).to_be_focused()


def test_emptying_the_search_box_clears_the_search_and_keeps_the_other_filters(inbox, live, ada):
    inbox.goto(f"{live}/inbox/?status=unread&q=a")

    inbox.get_by_role("searchbox").fill("")

    expect(titles(inbox)).to_have_count(6)
    expect(inbox.get_by_role("heading", level=1)).to_have_text("Unread")
    expect(inbox.get_by_role("searchbox")).to_be_focused()
    assert inbox.url == f"{live}/inbox/?status=unread"
    inbox.get_by_role("button", name="Mark all as read").click()
    expect(inbox.locator(".toast")).to_contain_text("6 notifications marked as read")


@pytest.mark.parametrize(
    ("width", "height"),
    [(320, 568), pytest.param(1280, 560, marks=pytest.mark.long), pytest.param(800, 320, marks=pytest.mark.long)],
)
def test_the_snooze_menu_stays_on_the_screen_and_keeps_a_typed_date(inbox, ada, width, height):
    inbox.set_viewport_size({"width": width, "height": height})
    row = item(inbox, "F")

    row.get_by_title("Snooze").click()
    expect(row.locator(".menu .card")).to_be_in_viewport(ratio=0.99)
    row.get_by_label("Until a date and time").fill("2099-05-04T10:30")
    ada.change(ada.items()[-1], read=True)
    expect(row).not_to_contain_class("unread")
    row.get_by_label("Until a date and time").press("Enter")

    expect(inbox.locator(".toast")).to_contain_text("1 notification snoozed")
    assert ada.items(status="snoozed")[0]["snoozed_until"] == "2099-05-04T10:30:00Z"
