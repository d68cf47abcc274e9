import pytest
from playwright.sync_api import expect

from tests.support.browser import accessibility_faults
from tests.support.world import configure

LINK = "https://billing.example.org/1042"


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
    ("width", "scheme", "card"),
    [(390, "dark", "25, 29, 39"), pytest.param(1280, "light", "255, 255, 255", marks=pytest.mark.long)],
)
def test_every_kind_of_row_fits_the_window_and_passes_axe(embed, ada, varied, page, width, scheme, card):
    configure(sign_in_url="https://app.acme.example/notifications")
    page.set_viewport_size({"width": width, "height": 640})
    page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    widget = embed(ada.token).open()
    expect(widget.item).to_have_count(6)
    widget.titles.first.click()
    expect(widget.item.first.get_by_role("link")).to_have_text("Grace commented on Q1 plan")
    widget.press("Snooze", widget.item.nth(1))

    expect(widget.panel).to_have_css("background-color", f"rgb({card})")
    expect(widget.panel).to_be_in_viewport(ratio=1)
    assert widget.panel.locator(".scroller").evaluate("list => list.scrollWidth <= list.clientWidth")
    expect(widget.titles.nth(4).get_by_role("button")).to_have_css("direction", "rtl")
    assert accessibility_faults(page) == {}

    widget.tab("Archived")
    expect(widget.panel).to_contain_text("What you archive is kept here.")
    assert accessibility_faults(page) == {}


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
