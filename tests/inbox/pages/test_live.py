"""The inbox in Chromium, with its script."""

import pytest
from playwright.sync_api import expect

from tests.inbox.pages.relay import Relay
from tests.support.amending import correction, resolution
from tests.support.clients import ok
from tests.support.visiting import link_for, open_inbox
from tests.support.workers import eventually
from tests.support.world import configure

MARKUP = "<img src=x onerror=alert(1)> R&D's <b>plan</b> &amp; {{ 7 }} </title><script>alert(2)</script>"


def titles(page):
    return page.locator(".item > .content > h3")


def item(page, title):
    return page.get_by_role("article", name=title, exact=True)


@pytest.fixture
def inbox(page, live, world):
    """Open and listening. The test fails if the page breaks its policy, raises, or asks another host."""
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(live) or faults.append(request.url))
    with page.expect_response(lambda response: "/inbox/stream" in response.url):
        open_inbox(page)
    yield page
    assert not faults


def test_an_item_arrives_and_goes_with_the_count_in_the_title(inbox, deliver, billing, workers):
    expect(inbox.get_by_text("Your inbox is empty")).to_be_visible()

    first, _ = deliver("First", "Second")
    expect(titles(inbox)).to_have_text(["Second", "First"])
    expect(inbox).to_have_title("(2) Inbox · Acme Ltd")

    ok(billing.retract(first))
    workers.drain()
    expect(titles(inbox)).to_have_text(["Second"])
    expect(inbox).to_have_title("(1) Inbox · Acme Ltd")


def test_an_open_page_shows_a_correction_and_a_resolution(inbox, billing, workers):
    original = billing.send("Tpyo", subject="task/1", actions=[{"label": "Approve", "url": "https://example.org/"}])
    workers.drain()
    expect(inbox.get_by_role("link", name="Approve")).to_be_visible()

    billing.send_all([correction(original, "Typo"), resolution(original, MARKUP)])
    workers.drain()

    expect(item(inbox, "Typo")).to_contain_text("Edited")
    expect(item(inbox, "Typo").locator(".resolved")).to_have_text(MARKUP)
    expect(inbox.get_by_role("link", name="Approve")).to_have_count(0)
    expect(inbox).to_have_title("(1) Inbox · Acme Ltd")


@pytest.mark.parametrize("more", [1, pytest.param(6, marks=pytest.mark.long)])
def test_tabs_agree_and_more_than_six_do_not_starve_each_other(inbox, deliver, live, more):
    deliver("Shared")
    others = [inbox.context.new_page() for _ in range(more)]
    for tab in others:
        tab.goto(f"{live}/inbox/?status=unread")

    item(inbox, "Shared").get_by_role("button", name="Mark as read").click()
    for tab in others:
        expect(tab.get_by_text("You are all caught up")).to_be_visible()
    for tab in others:
        tab.close()

    deliver("After the others closed")
    expect(titles(inbox)).to_have_text(["After the others closed", "Shared"])


def test_a_dropped_connection_is_announced_and_catches_up(page, live, deliver, billing, workers, ada):
    retracted, _ = deliver("Retracted meanwhile", "Kept")
    with Relay(live) as relay:
        page.goto(link_for("ada").replace(live, relay.url))
        with page.expect_response(lambda response: "/inbox/stream" in response.url):
            page.get_by_role("button", name="Sign in").click()

        relay.cut()
        expect(page.get_by_text("The connection is lost")).to_be_visible()
        item(page, "Kept").get_by_role("button", name="Archive").click()
        expect(page.get_by_text("That may not have been saved")).to_be_visible()
        ok(billing.retract(retracted))
        deliver("Arrived meanwhile")
        relay.is_up = True

        expect(titles(page)).to_have_text(["Arrived meanwhile", "Kept"])
        expect(page.get_by_text("The connection is lost")).to_be_hidden()
        deliver("Live again")
        expect(titles(page)).to_have_text(["Live again", "Arrived meanwhile", "Kept"])


def test_markup_is_shown_as_typed(inbox, deliver, live):
    configure(name=MARKUP, categories={MARKUP: {"label": MARKUP, "email": "daily", "locked": True}})
    url = f'{live}/"onfocus="alert(3)'
    deliver(MARKUP, type=MARKUP, body=MARKUP, url=url, actions=[{"label": "<i>Go</i>", "url": url}])

    expect(titles(inbox)).to_have_text([MARKUP])
    expect(inbox.locator(".item .text")).to_have_text(MARKUP)
    expect(inbox.get_by_role("link", name="<i>Go</i>")).to_have_attribute("href", url)
    expect(inbox).to_have_title(f"(1) Inbox · {MARKUP}")
    for path in ("", "preferences"):
        inbox.goto(f"{live}/inbox/{path}")
        expect(inbox.locator(".brand")).to_have_text(MARKUP)
        assert inbox.locator("body :is(img, b, i, script, [onfocus])").count() == 0


def test_an_arrival_disturbs_neither_selection_focus_typing_nor_an_open_summary(inbox, deliver, close_digests, ada):
    configure(categories={"build": {"inbox": "daily"}})
    deliver("Build passed", type="build")
    close_digests(channel="inbox")
    summary = item(inbox, "Your daily summary: 1 notification")
    expect(summary.get_by_role("heading", name="Build passed")).to_be_hidden()
    inbox.get_by_role("searchbox").fill("half a wo")
    summary.locator("summary.line").click()
    expect(summary).not_to_contain_class("unread")
    summary.get_by_role("checkbox").check()

    ada.change(ada.items()[0], read=False)
    deliver("Newcomer")

    expect(titles(inbox)).to_have_count(2)
    expect(summary.get_by_role("heading", name="Build passed")).to_be_visible()
    expect(summary.get_by_role("checkbox")).to_be_checked()
    expect(summary.get_by_role("checkbox")).to_be_focused()
    expect(inbox.get_by_role("searchbox")).to_have_value("half a wo")


def test_everything_works_by_keyboard(inbox, deliver, ada, live):
    def press(keys, then=None):
        for key in keys.split():
            inbox.keyboard.press(key)
        if then:
            expect(inbox.locator(".toast")).to_contain_text(then)

    deliver("One", "Two", "Three", url=f"{live}/healthz")
    expect(titles(inbox)).to_have_count(3)

    press("j j j k r", then="1 notification marked as read")
    assert ada.titles(status="read") == ["Two"]
    press("u", then="1 notification marked as unread")
    press("e", then="1 notification archived")
    expect(item(inbox, "One")).to_be_focused()
    press("z", then="1 notification put back")
    expect(item(inbox, "Two")).to_be_focused()
    press("x j x s ArrowDown Enter", then="2 notifications snoozed")
    assert ada.titles(status="snoozed") == ["Two", "One"]

    with inbox.expect_navigation(url="**/?status=snoozed"):
        press("3")
    press("a i", then="2 notifications moved to the inbox")
    with inbox.expect_navigation(url="**/inbox/"):
        press("2")
    with inbox.expect_navigation(url="**/?q=three"):
        press("/ t h r e e Enter")
    inbox.go_back()
    expect(inbox.get_by_role("searchbox")).to_have_value("")
    inbox.go_forward()
    expect(titles(inbox)).to_have_text(["Three"])
    press("m", then="1 notification marked as read")

    press("?")
    expect(inbox.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    press("Escape j u", then="marked as unread")
    with inbox.expect_navigation(url="**/healthz"):
        press("o")
    eventually(lambda: ada.titles(status="read") == ["Three"])


def test_shortcuts_follow_a_latin_layouts_letters_and_any_other_layouts_places(inbox, deliver, ada):
    def press(key, code):
        inbox.locator("body").dispatch_event("keydown", {"key": key, "code": code})

    deliver("Task", subject="task/1"), deliver("Note")
    expect(titles(inbox)).to_have_count(2)

    press("\N{CYRILLIC SMALL LETTER O}", "KeyJ")
    press(".", "KeyE")  # Dvorak
    press("j", "KeyC")  # Dvorak
    press(",", "KeyM")  # AZERTY
    press("é", "KeyE")
    press("ف", "KeyT")

    expect(inbox.locator(".toast")).to_contain_text("Thread muted.")
    assert [mute["subject"] for mute in ada.all("/preferences/mutes")] == ["task/1"]
    assert ada.titles(status="unread") == ["Note", "Task"]

    # The toast leaves, and its key goes on working.
    inbox.evaluate("document.getAnimations().forEach(each => each.finish())")
    expect(inbox.locator(".toast")).to_be_hidden()
    press("я", "KeyZ")
    expect(inbox.locator(".toast")).to_contain_text("Thread unmuted.")
    press("ظ", "Slash")
    expect(inbox.get_by_role("searchbox")).to_be_focused()


def test_a_click_reads_an_item_which_stays_among_the_unread_while_it_is_open(inbox, deliver, comment, ada, live):
    comment("Ann", "Ben"), deliver("Long", body="word " * 99 + "The end."), deliver("Short")
    inbox.goto(f"{live}/inbox/?status=unread")

    inbox.get_by_role("heading", name="Short").click()
    expect(titles(inbox)).to_have_text(["Long", "Ann on task/42"])
    inbox.get_by_role("heading", name="Long").click()
    expect(inbox).to_have_title("(2) Inbox · Acme Ltd")
    expect(inbox.get_by_text("The end.")).to_be_visible()
    inbox.keyboard.press("Space")
    expect(titles(inbox)).to_have_text(["Ann on task/42"])

    titles(inbox).click()
    inbox.get_by_role("heading", name="Ben on task/42").click()
    expect(inbox).to_have_title("(1) Inbox · Acme Ltd")
    assert ada.titles(status="unread") == ["Ann on task/42"]


def test_shortcuts_can_be_switched_off(inbox, deliver):
    deliver("One")
    inbox.keyboard.press("?")
    inbox.get_by_label("Use these shortcuts").uncheck()
    inbox.reload()

    inbox.keyboard.press("j")

    assert inbox.evaluate("document.activeElement.tagName") == "BODY"


def test_deactivating_a_person_clears_their_open_page(inbox, deliver, backend):
    deliver("Private")
    expect(titles(inbox)).to_have_count(1)

    backend.put_person("ada", active=False)

    expect(inbox.get_by_role("heading", name="Your account has been deactivated")).to_be_visible()


def test_a_tab_follows_when_someone_else_signs_in_beside_it(inbox, deliver):
    deliver("For Grace", people=["grace"])

    open_inbox(inbox.context.new_page(), "grace")

    expect(inbox.locator(".who")).to_have_text("Grace")
    expect(titles(inbox)).to_have_text(["For Grace"])


def test_reading_marking_and_undoing_need_no_javascript(browser, live, deliver, ada):
    deliver("One", "Two")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(link_for("ada"))
        page.get_by_role("button", name="Sign in").click()

        item(page, "One").get_by_role("checkbox").check()
        page.locator("#toolbar").get_by_role("button", name="Archive", exact=True).click()
        expect(titles(page)).to_have_text(["Two"])
        page.get_by_role("button", name="Undo").click()
        expect(titles(page)).to_have_text(["Two", "One"])
        item(page, "Two").get_by_title("Snooze").click()
        item(page, "Two").get_by_role("button", name="For an hour").click()
        expect(titles(page)).to_have_text(["One"])
