"""What a host can make of the widget: its own tabs, an inline list, toasts and drawings."""

from playwright.sync_api import expect

from tests.inbox.widget.test_widget import RECORD
from tests.support.browser import accessibility_faults
from tests.support.clients import event, ok
from tests.support.workers import eventually
from tests.support.world import configure

TABS = """tabs='[{"label": "Mine"}, {"types": ["invoice"]}, {"label": "Talk", "types": ["comment", "mention"]}]'"""
BAD_TABS = {
    "[{": "tabs is not JSON",
    "[]": "tabs must be an array of one or more",
    '[{}, {"type": "a"}]': "tabs[1].type is unknown",
    '[{"types": "a"}]': "tabs[0].types must list",
    '[{"status": "new"}]': "tabs[0].status must be left out, or be one of unread, read, snoozed, archived",
}
DRAW = """(node) => {
    window.gone = [];
    const cards = new Map();
    node.renderItem = (item, { defaultNode, key, signal }) => {
        if (item.title === "Broken") throw new Error("No such card");
        if (item.title === "Usual") return null;
        if (!cards.has(key)) {
            const card = Object.assign(document.createElement("div"), { className: "card" });
            card.append(defaultNode, Object.assign(document.createElement("input"), { ariaLabel: "Reply" }));
            card.append(Object.assign(document.createElement("a"), { href: "#own", textContent: "Own link" }));
            signal.onabort = () => (cards.delete(key), gone.push(key));
            cards.set(key, card);
        }
        return cards.get(key);
    };
}"""


def test_each_of_the_hosts_tabs_lists_counts_and_marks_its_own_categories(embed, ada, arrive, page):
    arrive("Invoice", type="invoice"), arrive("Comment", type="comment"), arrive("Other")
    widget = embed(ada.token, attributes=TABS).open()
    tabs = widget.panel.get_by_role("tab")
    expect(tabs).to_have_text(["Mine3", "Invoices1", "Talk1"])

    tabs.first.press("ArrowLeft")
    expect(widget.panel.get_by_role("tab", selected=True)).to_be_focused()
    arrive("Mention", type="mention"), arrive("Second invoice", type="invoice")
    expect(widget.panel.get_by_role("tabpanel", name="Talk").locator(".title")).to_have_text(["Mention", "Comment"])
    expect(tabs).to_have_text(["Mine5", "Invoices2", "Talk2"])
    widget.press("Mark all as read")
    expect(tabs).to_have_text(["Mine3", "Invoices2", "Talk"])
    assert ada.titles(status="read") == ["Mention", "Comment"]

    for value, error in BAD_TABS.items():
        with page.expect_console_message(lambda line: line.type == "error") as logged:
            widget.element.evaluate("(node, value) => node.setAttribute('tabs', value)", value)
        assert error in logged.value.text
    expect(tabs).to_have_text(["All", "Unread3", "Snoozed", "Archived"])


def test_a_tab_counts_a_summary_of_two_of_its_categories_once(embed, ada, billing, workers, clock):
    configure(default={"inbox": "batched", "email": "off"})
    billing.send_all([event(type="comment"), event(type="mention")])
    workers.drain()
    clock.advance(hours=2)
    workers.drain()

    expect(embed(ada.token, attributes=TABS).open().panel.get_by_role("tab")).to_have_text(
        ["Mine1", "Invoices", "Talk1"]
    )


def test_an_inline_list_fills_its_container_and_marks_items_seen_only_when_it_can_be_seen(embed, ada, arrive, page):
    widget = embed(ada.token, attributes="inline hidden")
    expect(widget.panel).to_contain_text("Nothing here yet")
    frame = "h1 { display: none } main { width: 260px; height: 400px }"
    widget.style(f"{frame} main {{ margin-top: 200vh }}")
    widget.element.evaluate("node => { node.hidden = false }")
    marks = []
    page.on("request", lambda request: "/inbox/mark" in request.url and marks.append(request))
    arrive("No link")
    expect(widget.badge).to_have_text("1")
    widget.style(f"{frame} main {{ visibility: hidden }}")
    arrive("Second")
    expect(widget.badge).to_have_text("2")
    assert (marks, ada.counts()["unseen"]) == ([], 2)

    widget.style(frame)

    eventually(lambda: ada.counts() == {"unread": 2, "unseen": 0})
    expect(widget.bell).to_be_hidden()
    assert widget.panel.bounding_box() == page.locator("main").bounding_box()
    widget.item.last.click()
    eventually(lambda: ada.titles(status="read") == ["No link"])


def test_toasts_are_few_and_leave_and_each_arrival_fires_one_event(embed, ada, billing, arrive, workers, page):
    page.clock.install()
    arrive("Earlier", subject="task/1")
    widget = embed(ada.token, attributes="toasts")
    expect(widget.badge).to_have_text("1")
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 5"))
    toasts = widget.element.locator(".toast")
    widget.element.evaluate(RECORD, "messages-item")
    page.evaluate("addEventListener('messages-item', (event) => event.preventDefault(), {once: true})")

    burst = [event(f"Note {number}", url=f"{embed.origin}/#{number}") for number in range(7)]
    billing.send_all(burst)
    arrive("Alarm", priority="urgent")
    expect(toasts).to_have_text(["Alarm", "and 4 more", "Note 3", "Note 2"])
    expect(widget.element.locator("[aria-live]")).to_contain_text("Alarm")
    ok(billing.retract(burst[3]))
    workers.drain()
    toasts.filter(has_text="Note 2").click()
    expect(toasts).to_have_text(["Alarm", "and 4 more"])
    expect(page).to_have_url(f"{embed.origin}/#2")
    eventually(lambda: ada.titles(status="read") == ["Note 2"])

    toasts.first.hover()
    page.clock.run_for(15_000)
    assert toasts.count() == 2
    page.mouse.move(0, 0)
    page.clock.run_for(15_000)
    assert toasts.count() == 0

    page.clock.resume()
    arrive("Checked", body="By axe.", subject="task/1")
    toasts.get_by_role("button", name="Checked").focus()
    assert accessibility_faults(page) == {}
    page.keyboard.press("Enter")
    arrive("In sight")
    expect(widget.titles.first).to_have_text("In sight")
    assert toasts.count() == 0
    eventually(lambda: ada.titles(status="read") == ["Checked", "Note 2"])
    heard = [each["item"]["title"] for each in page.evaluate("heard")]
    assert heard == [*(f"Note {number}" for number in range(7)), "Alarm", "Checked", "In sight"]


def test_a_toast_stands_for_its_thread_and_opens_the_list_where_its_item_is(embed, ada, billing, arrive, page):
    ada.prefer(language="ar")
    billing.send_all([event(f"Note {number}") for number in range(12)])
    arrive()
    page.emulate_media(color_scheme="dark", reduced_motion="reduce")
    widget = embed(ada.token, attributes="toasts").open()
    widget.panel.get_by_role("tab").last.click()
    page.keyboard.press("Escape")
    toasts = widget.element.locator(".toast")

    arrive("Alarm", subject="a", priority="urgent"), arrive("First", subject="a"), arrive("Second", subject="a")
    expect(toasts).to_have_text(["Second", "Alarm"])
    toasts.first.get_by_role("button", name="Second").focus()
    expect(toasts.first).to_have_css("direction", "rtl")
    assert accessibility_faults(page) == {}
    page.keyboard.press("Enter")
    expect(widget.titles.first).to_have_text("Alarm")

    widget.item.last.scroll_into_view_if_needed()
    page.keyboard.press("Escape")
    arrive("Newest")
    toasts.get_by_role("button", name="Newest").click()
    expect(widget.titles.filter(has_text="Newest")).to_be_in_viewport()


def test_a_hosts_drawing_has_its_styles_and_keeps_the_rows_tools_and_keys(embed, ada, arrive, page):
    arrive("Broken"), arrive("Usual"), arrive("Linked", url=f"{embed.origin}/#linked"), arrive("Drawn", subject="a")
    widget = embed(ada.token).open()
    widget.style("html { --accent: #010203 } .card { border: solid var(--accent) } a { display: block; padding: 4px }")
    with page.expect_console_message(lambda line: "renderItem failed" in line.text):
        widget.element.evaluate(DRAW)
    cards = page.locator("messages-inbox > * > .card")
    expect(cards).to_have_count(2)
    expect(cards.first).to_have_css("border-color", "rgb(1, 2, 3)")
    expect(widget.item.locator(".content .title")).to_have_text(["Usual", "Broken"])
    assert accessibility_faults(page) == {}

    cards.first.get_by_role("textbox").fill("Half a")
    arrive("Replied", subject="a")
    expect(cards.first).to_contain_text("Replied")
    page.keyboard.press("ArrowDown"), page.keyboard.press("End"), page.keyboard.type(" thought")
    expect(cards.first.get_by_role("textbox")).to_have_value("Half a thought")

    cards.last.locator(".title").click()
    expect(page).to_have_url(f"{embed.origin}/#linked")
    cards.first.get_by_role("link").click()
    eventually(lambda: ada.titles(status="read") == ["Replied", "Linked"])
    page.keyboard.press("ArrowDown")
    expect(widget.item.nth(1).get_by_role("link", name="Linked")).to_be_focused()

    widget.press("Archive", widget.item.first)
    expect(cards).to_have_count(1)
    assert page.evaluate("gone") == ["thread:a"]
    widget.element.evaluate("node => node.remove()")
    page.wait_for_function("() => gone.length === 2")
