from datetime import timedelta

import pytest
from playwright.sync_api import expect

from audiences.identity.tokens import issue_person_token
from tests.inbox.widget.relay import Relay
from tests.support.amending import correction, resolution
from tests.support.clients import event, ok
from tests.support.workers import eventually
from tests.support.world import configure

RECORD = "(node, name) => { window.heard = []; node.addEventListener(name, (event) => heard.push(event.detail)) }"


def test_an_item_arrives_and_goes_when_it_is_retracted(embed, ada, billing, arrive, workers, page):
    arrive("Earlier")
    widget = embed(ada.token)
    expect(widget.badge).to_have_text("1")
    widget.element.evaluate(RECORD, "messages-counts")

    invoice = arrive("Invoice", type="invoice")
    expect(widget.bell).to_have_accessible_name("Notifications, 2 unread")
    assert page.evaluate("heard") == [{"unread": 2, "unseen": 2}]

    widget.open()
    expect(widget.titles).to_have_text(["Invoice", "Earlier"])
    expect(widget.item.first).to_contain_text("Invoices")
    page.wait_for_function("() => heard.length === 2")
    assert ada.counts() == {"unread": 2, "unseen": 0}

    ok(billing.retract(invoice))
    workers.drain()
    expect(widget.titles).to_have_text(["Earlier"])
    expect(widget.badge).to_have_text("1")


def test_an_open_panel_shows_a_correction_and_a_resolution(embed, ada, billing, workers):
    approve = [{"label": "Approve", "url": "https://example.org/"}]
    original = billing.send("Tpyo", subject="task/1", actions=approve)
    workers.drain()
    widget = embed(ada.token).open()
    expect(widget.item.get_by_role("link", name="Approve")).to_be_visible()

    billing.send_all([correction(original, "Typo", actions=approve), resolution(original, "<b>Done</b>")])
    workers.drain()

    expect(widget.titles).to_have_text(["Typo"])
    expect(widget.item).to_contain_text("Edited")
    expect(widget.item.locator(".resolved")).to_have_text("<b>Done</b>")
    expect(widget.item.get_by_role("link", name="Approve")).to_have_count(0)


def test_two_tabs_agree(embed, ada, arrive, page):
    arrive("First"), arrive("Second")
    one, other = embed(ada.token).open(), embed(ada.token, page=page.context.new_page()).open()

    one.press("Archive", one.item.first)
    expect(other.titles).to_have_text(["First"])
    one.press("Undo")
    expect(other.titles).to_have_text(["Second", "First"])

    one.tab("Unread")
    other.press("Mark all as read")
    expect(one.panel).to_contain_text("You are all caught up.")
    expect(one.badge).to_be_hidden()


def test_a_dropped_connection_catches_up(embed, live, ada, billing, arrive, workers):
    stale = arrive("Withdrawn meanwhile")
    with Relay(live) as network:
        widget = embed(ada.token, server=network.url).open()
        expect(widget.badge).to_have_text("1")
        network.cut()
        expect(widget.panel).to_contain_text("No connection")
        widget.press("Archive")
        expect(widget.panel).to_contain_text("That did not work")
        expect(widget.titles).to_have_text(["Withdrawn meanwhile"])

        ok(billing.retract(stale))
        arrive("Missed one"), arrive("Missed two")
        workers.drain()
        network.is_up = True
        expect(widget.titles).to_have_text(["Missed two", "Missed one"])
        expect(widget.panel).not_to_contain_text("No connection")


def test_markup_is_shown_as_typed(embed, ada, arrive):
    markup = '<img src=x onerror="alert(1)"></p><b>&amp;{count}'
    link = 'https://billing.example.org/"onmouseover="alert(1)'
    arrive(markup, body=markup, url=link, type="constructor", actions=[{"label": markup, "url": link}])
    configure(name=f"Acme Ltd {markup}")
    widget = embed(ada.token).open()
    expect(widget.item.locator(".title, .body, .actions")).to_have_text([markup] * 3)
    expect(widget.panel.locator(".tenant")).to_have_text(f"Acme Ltd {markup}")
    expect(widget.panel.locator("img, b, [onmouseover], .category")).to_have_count(0)


def test_everything_works_by_keyboard(embed, ada, arrive, page):
    arrive("Oldest"), arrive("Middle"), arrive("Newest")
    widget = embed(ada.token)
    expect(widget.badge).to_have_text("3")

    def keys(*names, focus):
        for name in names:
            page.keyboard.press(name)
        expect(widget.element.locator(":focus")).to_have_accessible_name(focus)

    keys("Tab", "Enter", "ArrowDown", "ArrowDown", "ArrowUp", focus="Newest")
    keys("Tab", "Space", focus="Mark as unread")
    keys("Tab", "Enter", "Tab", "Tab", focus="One hour")
    keys("Enter", focus="Middle")
    keys("Tab", "Tab", "Tab", "Enter", focus="Archive")
    expect(widget.titles).to_have_text(["Oldest"])
    eventually(lambda: (ada.titles(status="snoozed"), ada.titles(status="archived")) == (["Newest"], ["Middle"]))

    keys(*["Shift+Tab"] * 4, "ArrowRight", "ArrowRight", focus="Snoozed")
    expect(widget.titles).to_have_text(["Newest"])
    keys("ArrowDown", "Tab", "Enter", focus="Snoozed")
    eventually(lambda: ada.titles() == ["Newest", "Oldest"])
    keys("Shift+Tab", "Shift+Tab", "Enter", focus="Back")
    expect(widget.item.first).to_be_hidden()
    keys("Enter", focus="Preferences")
    keys("Enter", "Escape", focus="Notifications, 1 unread")
    expect(widget.panel).to_be_hidden()
    expect(widget.open().panel.get_by_role("tab", selected=True)).to_be_visible()


def test_a_click_reads_the_item_and_follows_its_link_unless_the_host_cancels(embed, ada, arrive, page):
    arrive("Followed", url=f"{embed.origin}/followed")
    arrive("Cancelled", actions=[{"label": "Pay", "url": f"{embed.origin}/pay"}])
    widget = embed(ada.token).open()
    widget.element.evaluate(RECORD, "messages-item-click")
    page.evaluate("addEventListener('messages-item-click', (event) => event.preventDefault(), {once: true})")

    widget.panel.get_by_role("link", name="Pay").click()
    expect(widget.badge).to_have_text("1")
    [detail] = page.evaluate("heard")
    assert (detail["item"]["title"], detail["action"]["label"]) == ("Cancelled", "Pay")
    assert detail["url"] == f"{embed.origin}/pay"
    assert page.url == f"{embed.origin}/"

    widget.item.last.click()
    expect(page).to_have_url(f"{embed.origin}/followed")
    eventually(lambda: ada.counts()["unread"] == 0)


def test_a_long_inbox_comes_a_page_at_a_time_and_keeps_its_order(embed, ada, billing, arrive, workers):
    billing.send_all([event(f"Note {number}") for number in range(105)])
    workers.fan_out()
    widget = embed(ada.token).open()
    expect(widget.badge).to_have_text("99+")
    widget.press("Mark all as read")
    expect(widget.badge).to_be_hidden()
    arrive("Latest")
    expect(widget.titles).to_have_text(ada.titles()[:21])
    widget.press("Show older")
    expect(widget.titles).to_have_text(ada.titles()[:41])


@pytest.mark.long
def test_a_fresh_token_is_fetched_when_the_old_one_expires(embed, ada, arrive, page):
    arrive("Before")
    widget = embed()
    # Both at once, or a store that began with the token alone might ask too.
    widget.element.evaluate(
        "(node, [brief, next]) => { window.calls = 0; node.token = brief; node.getToken = () => (calls++, next) }",
        [issue_person_token("acme", "ada", timedelta(seconds=2)), ada.token],
    )
    page.wait_for_function("() => calls")
    arrive("After")
    expect(widget.badge).to_have_text("2")
    assert page.evaluate("calls") == 1


def test_nothing_of_one_person_stays_for_the_next_or_after_their_membership(embed, ada, grace, backend, arrive):
    arrive("For Ada"), arrive("For Grace", people=["grace"])
    widget = embed(ada.token).open()
    expect(widget.titles).to_have_text(["For Ada"])

    widget.element.evaluate("(node, token) => node.token = token", grace.token)
    expect(widget.titles).to_have_text(["For Grace"])

    backend.put_person("grace", active=False)
    expect(widget.panel).to_contain_text("Sign in again")
    expect(widget.item).to_have_count(0)
    expect(widget.badge).to_be_hidden()


def test_an_origin_that_is_not_allowed_gets_nothing_and_is_told_why(embed, ada, arrive, page):
    arrive()
    configure(allowed_origins=[])
    configure("globex", allowed_origins=[embed.origin])
    with page.expect_console_message(lambda line: "allowed_origins" in line.text):
        widget = embed(ada.token)
    expect(widget.item).to_have_count(0)


def test_a_hidden_tab_gives_up_its_connection_and_catches_up_when_shown(embed, ada, arrive, page):
    page.add_init_script("Object.defineProperty(document, 'hidden', {value: true, writable: true})")
    with page.expect_event("requestfailed", lambda request: "/stream" in request.url):
        widget = embed(ada.token)
    arrive()
    page.evaluate("document.hidden = false; document.dispatchEvent(new Event('visibilitychange'))")
    expect(widget.badge).to_have_text("1")


def test_the_host_replaces_words_even_before_the_script_has_run(embed, ada, arrive, page):
    arrive()
    page.add_init_script(f"""
        window.early = document.createElement("messages-inbox");
        early.getToken = async () => "{ada.token}";
        early.inline = true;
        early.strings = {{bellUnread: "{{count}} ungelesen"}};
    """)
    widget = embed(language="de")
    widget.element.evaluate("node => node.replaceWith(early)")
    expect(widget.item).to_be_visible()
    widget.element.evaluate("node => { node.inline = false }")
    expect(widget.bell).to_have_accessible_name("1 ungelesen")
    expect(widget.open().item.locator("time")).to_have_text(["jetzt"])
