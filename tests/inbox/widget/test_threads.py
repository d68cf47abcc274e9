from playwright.sync_api import expect

from tests.support.browser import accessibility_faults
from tests.support.clients import ok
from tests.support.threads import threads
from tests.support.workers import eventually


def test_a_thread_is_one_row_that_follows_replies_and_opens(embed, ada, billing, workers, comment):
    sent = comment(*(f"P{number}" for number in range(24)))
    widget = embed(ada.token).open()
    expect(widget.item.locator(".byline")).to_have_text(["P23, P22 and 22 others24"])
    comment("Ann")
    expect(widget.item.locator(".byline")).to_have_text(["Ann, P23 and 23 others25"])

    widget.titles.first.click()
    widget.panel.get_by_role("button", name="more").click()
    expect(widget.item).to_have_count(26)
    assert not accessibility_faults(widget.page)
    widget.titles.first.click()
    ok(billing.retract(sent[23]))
    workers.drain()
    expect(widget.item.locator(".byline")).to_have_text(["Ann, P22 and 22 others24"])


def test_a_thread_is_read_archived_and_muted_at_once(embed, ada, comment):
    comment("Ann", "Ben", "Cy")
    widget = embed(ada.token).open()
    expect(widget.item).to_contain_text("Cy, Ben and Ann")

    widget.press("Mark as read", widget.item)
    expect(widget.badge).to_be_hidden()
    widget.press("Archive", widget.item)
    expect(widget.item).to_have_count(0)
    eventually(lambda: len(ada.items(status="archived")) == 3)
    widget.press("Undo")
    expect(widget.item.locator(".count")).to_have_text("3")
    widget.press("Mute this thread", widget.item)
    expect(widget.item).to_contain_text("Muted")
    assert threads(ada)[0]["muted"]
    widget.press("Undo")
    expect(widget.item).not_to_contain_text("Muted")
