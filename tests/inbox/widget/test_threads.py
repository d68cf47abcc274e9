from playwright.sync_api import expect

from tests.support.browser import accessibility_faults
from tests.support.clients import ok
from tests.support.threads import threads
from tests.support.workers import eventually
from tests.support.world import configure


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
    expect(widget.titles.get_by_role("button")).to_be_focused()
    widget.press("Mute this thread", widget.item)
    expect(widget.item).to_contain_text("Muted")
    assert threads(ada)[0]["muted"]
    widget.press("Undo")
    expect(widget.item).not_to_contain_text("Muted")
    expect(widget.titles.get_by_role("button")).to_be_focused()


def test_a_closed_thread_leads_with_its_unread_urgent_item_and_an_open_one_with_its_title(
    embed, ada, arrive, comment, page
):
    configure(categories={"approval": {"priority": "urgent"}})
    arrive("Release 4.2", subject="task/42")
    arrive(
        "Approve it", subject="task/42", type="approval", actions=[{"label": "Approve", "url": f"{embed.origin}/#a"}]
    )
    comment("Ann")
    widget = embed(ada.token).open()
    expect(widget.titles).to_have_text(["Approve it"])
    expect(widget.item).to_contain_text("Urgent")
    widget.titles.click()
    expect(widget.titles).to_have_text(["Release 4.2", "Ann on task/42", "Approve it", "Release 4.2"])
    widget.titles.first.click()

    widget.item.get_by_role("link", name="Approve").click()

    expect(widget.titles).to_have_text(["Ann on task/42"])
    eventually(lambda: ada.titles(status="read") == ["Approve it"])
