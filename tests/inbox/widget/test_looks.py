import re

import pytest
from playwright.sync_api import expect

from tests.support.amending import resolution
from tests.support.browser import accessibility_faults
from tests.support.environment import ROOT
from tests.support.threads import mute
from tests.support.world import configure

LINK = "https://billing.example.org/1042"
NOTE_PARTS = """({ shadowRoot }) => {
    window.parts = new Set();
    const all = () => [...shadowRoot.querySelectorAll("[part]")].flatMap(({ part }) => [...part]);
    const note = () => all().forEach((name) => parts.add(name));
    new MutationObserver(note).observe(shadowRoot, { subtree: true, childList: true, attributes: true });
}"""
# The texts that are cut off, or lie under one of their row's icons.
HIDDEN_TEXTS = """(panel) => {
    const boxOf = (node) => node.getBoundingClientRect();
    const [frame, icons] = [boxOf(panel), [...panel.querySelectorAll(".tool")].map(boxOf)];
    const overlap = (a, b) => a.left < b.right && a.right > b.left && a.top < b.bottom && a.bottom > b.top;
    const isHidden = (box) => box.left < frame.left || box.right > frame.right || icons.some((at) => overlap(at, box));
    return [...panel.querySelectorAll(".heading, .tab, .choice, .flag, .time, .title, .brief")]
        .filter((text) => isHidden(boxOf(text)) || text.scrollWidth > text.clientWidth)
        .map((text) => text.textContent);
}"""


@pytest.fixture
def varied(arrive, ada, workers, clock):
    """An inbox with every kind of row, and text that strains a layout."""
    clock.set("2025-03-03T12:00:00Z")
    arrive("W" * 300, body="x" * 2000, url=LINK, actions=[{"label": "L" * 80, "url": LINK}])
    arrive("تم دفع الفاتورة رقم 1042 بنجاح!", body="شكرًا لك. سنرسل الإيصال قريبًا.", type="invoice")
    arrive("Release 4.2 is out 🎉🚀", body="Faster search,\nand a new dark theme.")
    ada.change(ada.items()[0], read=True)
    arrive("New sign-in from Lisbon", body="If this was not you, change your password.", priority="urgent")
    actions = [{"label": "Pay now", "url": LINK}, {"label": "View invoice", "url": LINK}]
    arrive("Invoice 1042 is overdue", body="It was due on 1 December.", type="invoice", url=LINK, actions=actions)
    ada.prefer(categories={"comment": {"inbox": "daily"}})
    arrive("Grace commented on Q1 plan", body="Could we move this up a week?", type="comment", url=LINK)
    arrive("Alan mentioned you", type="comment")
    clock.advance(days=1)
    workers.drain()


@pytest.mark.parametrize(
    ("width", "scheme", "card", "language"),
    [(390, "dark", "25, 29, 39", "ar"), pytest.param(1280, "light", "255, 255, 255", "en", marks=pytest.mark.long)],
)
def test_every_kind_of_row_fits_the_window_and_passes_axe(embed, ada, varied, page, width, scheme, card, language):
    configure(sign_in_url="https://app.acme.example/notifications")
    page.set_viewport_size({"width": width, "height": 640})
    page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    widget = embed(ada.token, language=language).open()
    expect(widget.item).to_have_count(6)
    widget.titles.first.click()
    expect(widget.item.first.get_by_role("link")).to_have_text("Grace commented on Q1 plan")
    widget.item.nth(1).locator("[data-role=snooze]").click()

    expect(widget.panel).to_have_css("background-color", f"rgb({card})")
    expect(widget.panel).to_be_in_viewport(ratio=1)
    assert widget.panel.locator(".list").evaluate("list => list.scrollWidth <= list.clientWidth")
    expect(widget.titles.nth(4).get_by_role("button")).to_have_css("direction", "rtl")
    assert accessibility_faults(page) == {}

    widget.style(f":root {{ color-scheme: {scheme} }} main {{ height: 500px }}")
    widget.element.evaluate("node => { node.inline = true }")
    expect(widget.panel).to_have_role("region")
    expect(widget.panel).to_have_css("background-color", f"rgb({card})")
    assert accessibility_faults(page) == {}

    # In a sidebar, tools over a row's corner would cover most of its title.
    widget.element.evaluate("node => { node.style.width = '260px' }")
    widget.item.last.hover()
    expect(widget.item.last.locator(".menu")).to_be_visible()
    expect(widget.item.last.locator(".tools")).to_be_hidden()

    widget.panel.get_by_role("tab").last.click()
    expect(widget.panel.locator(".empty")).to_be_visible()
    assert accessibility_faults(page) == {}


def test_on_a_phone_no_text_is_cut_off_or_under_an_icon_or_far_from_its_title(embed, ada, comment, browser):
    comment("Ann", "Benedict", priority="urgent", body="Could we move this up a week, or even two?")
    mute(ada)
    with browser.new_context(viewport={"width": 320, "height": 640}, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        for language in ("de", "ja", "ar"):
            widget = embed(ada.token, page=page, language=language).open()
            widget.item.locator("[data-role=tools]").tap()
            widget.item.locator("[data-role=snooze]").tap()
            expect(widget.item.locator(".choice")).to_have_count(3)
            assert widget.panel.evaluate(HIDDEN_TEXTS) == []

        title, line = (widget.item.locator(each).first.bounding_box() for each in (".title span", ".fact"))
        assert title["x"] + title["width"] == pytest.approx(line["x"] + line["width"], abs=1)
        expect(widget.item.locator(".title span")).to_have_css("text-align", "right")  # Also when it wraps.


def test_the_manual_lists_the_parts_that_the_element_has(embed, ada, varied, billing, arrive, comment, workers, page):
    configure(sign_in_url="https://app.acme.example/notifications")
    page.set_viewport_size({"width": 800, "height": 1400})
    widget = embed(ada.token, attributes="toasts")
    expect(widget.badge).to_be_visible()
    widget.element.evaluate(NOTE_PARTS)
    billing.send_all([resolution(arrive(subject="done", attachments=[billing.attachment()]))])
    comment("Ann", "Ben", "Cy", priority="urgent", body="Look.")
    workers.drain()
    expect(widget.element.locator(".toast.more")).to_be_visible()
    widget.open().panel.get_by_role("button", name="daily summary").click()
    widget.titles.first.click()
    widget.press("Archive", widget.item.last)
    widget.press("Snooze", widget.item.first)
    widget.press("Tomorrow")
    expect(widget.panel.locator(".notice")).to_contain_text("Snoozed")
    for tab in ("Snoozed", "Archived"):
        widget.tab(tab)
        expect(widget.item).to_have_count(1)

    table = (ROOT / "docs/reference/widget.md").read_text().split("\n## Parts")[1].split("\n## ")[0]
    assert set(page.evaluate("[...parts]")) == set(re.findall(r"`([a-z-]+)`", table))


def test_the_popover_stays_in_the_window_from_any_corner(embed, ada, page):
    page.set_viewport_size({"width": 390, "height": 500})
    widget = embed(ada.token)
    for inset in ("0 0 auto auto", "auto 0 0 auto", "auto auto 0 0", "200px auto auto 180px"):
        widget.element.evaluate("(node, inset) => Object.assign(node.style, {position: 'fixed', inset})", inset)
        widget.open()
        expect(widget.panel).to_be_in_viewport(ratio=1)
        widget.press("Close")


def test_the_host_sets_the_colours_and_the_scheme(embed, ada, arrive, page):
    arrive()
    page.emulate_media(color_scheme="dark")
    widget = embed(ada.token)
    page.evaluate("document.documentElement.style.cssText = 'color-scheme: light; --messages-accent: rgb(0, 100, 0)'")
    widget.open()
    expect(widget.badge).to_have_css("background-color", "rgb(0, 100, 0)")
    expect(widget.panel).to_have_css("background-color", "rgb(255, 255, 255)")
