import re

import pytest
from playwright.sync_api import expect

from tests.support.threads import mute
from tests.support.visiting import link_on, open_inbox, text_of, titles_on


def test_a_thread_is_one_row_that_opens_to_its_items(reader, comment):
    comment("Ann", "Ben", "Cy", "Di", "Ed", "Flo", "<Gus>")
    page = reader.get("/inbox/")
    assert page.text.count("<article") == 1
    assert "<Gus>, Flo and 5 others" in text_of(page)
    assert "7 notifications · 7 unread" in text_of(page)
    assert titles_on(page) == [f"{name} on task/42" for name in ("Ann", "<Gus>", "Flo", "Ed", "Di", "Cy")]


def test_the_whole_thread_has_its_title_and_every_item_whatever_the_filter_was(reader, comment, ada):
    comment("Ann", "Ben", "Cy", "Di", "Ed")
    *_, cy, ben, ann = ada.items()
    ada.change(ann, archived=True), ada.change(ben, snoozed_until="2099-01-01T00:00:00Z"), ada.change(cy, read=True)
    filtered = reader.get("/inbox/?status=unread&type=note&q=task")

    whole = reader.get(re.findall(r'href="([^"]*)">Open the whole thread', filtered.text)[0])

    assert "Thread “Ann on task/42” 5 notifications" in text_of(whole)
    assert titles_on(whole) == [f"{name} on task/42" for name in ("Ed", "Di", "Cy", "Ben", "Ann")]
    assert re.findall(r'value="restore:(\d+)', whole.text) == [ben["id"], ann["id"]]

    reader.press(whole, "archive:all")
    mute(ada)
    link = re.findall(r'href="(/inbox/\?subject=[^"]*)"', reader.get("/inbox/mutes").text)[0]
    assert len(ada.items(status="archived")) == len(titles_on(reader.get(link))) == 5


def test_a_closed_thread_leads_with_its_urgent_item_and_its_buttons_until_that_is_read(reader, deliver, ada):
    def closed():
        row = re.search("<article.*</article>", reader.get("/inbox/").text, re.S)[0]
        return re.sub('<div class="inside">.*?Open the whole thread', "", row, flags=re.S)

    deliver("Failover", subject="db")
    deliver("Approve it", subject="db", priority="urgent", actions=[{"label": "Go ahead", "url": "https://a.example/"}])
    deliver(*["Thanks"] * 6, subject="db")

    assert re.search("<h3[^>]*>Approve it</h3>.*Urgent.*Failover.*Go ahead", closed(), re.S)
    assert "Failover · 8 notifications" in text_of(reader.get("/inbox/"))
    ada.change(ada.items()[-2], read=True)
    assert re.search("<h3[^>]*>Failover</h3>.*Thanks", closed(), re.S) and "Go ahead" not in closed()


@pytest.mark.parametrize(("button", "status"), [("read", "read"), ("archive", "archived"), ("snooze-day", "snoozed")])
def test_a_button_changes_the_thread_as_it_was_shown(reader, comment, ada, button, status):
    comment("Ann", "Ben")
    page = reader.get("/inbox/")
    comment("Cy")

    after = reader.press(page, f"{button}:thread-")
    assert (len(ada.items(status=status)), ada.titles(status="unread")) == (2, ["Cy on task/42"])
    reader.press(after, "undo:")
    assert len(ada.items(status="unread")) == 3


def test_another_persons_thread_is_out_of_reach(reader, comment, grace, ada):
    comment("Ann", "Ben", people=["ada", "grace"])
    page, theirs = reader.get("/inbox/"), grace.items()[0]["id"]
    assert "Nothing was changed" in text_of(reader.submit(page, {"do": f"archive:thread-{theirs}"}))
    assert reader.submit(page, {"do": f"mute:{theirs}"}).status_code == 422
    assert len(ada.items()) == len(grace.items()) == 2


def test_a_mute_is_made_on_the_item_undone_and_listed(reader, comment, ada):
    comment("Ann", "Ben")
    muted = reader.press(reader.get("/inbox/"), "mute:")
    assert "Thread muted." in text_of(muted)
    reader.press(muted, "undo:")
    assert ada.all("/preferences/mutes") == []

    for number in range(20):
        mute(ada, f"old/{number}")
    mute(ada)
    preferences = reader.get("/inbox/preferences")
    assert "Ann on task/42" in text_of(preferences)
    assert "old/0" in text_of(reader.get(link_on(preferences, "next")))
    assert "task/42" not in text_of(reader.submit(preferences, {"unmute": "task/42"}))


def test_an_open_thread_stays_open_and_ticked_as_replies_come(page, live, comment, ada):
    comment("Ann", "Ben")
    row = open_inbox(page).locator(".thread")
    row.locator("summary.line").click()
    row.get_by_label("Select").check()
    comment("Cy")

    expect(row.locator(".byline").first).to_have_text("Cy, Ben and Ann · 3 notifications · 3 unread")
    expect(row.locator(".entries").get_by_text("Ann on task/42")).to_be_visible()
    page.locator(".for-selection").get_by_role("button", name="Archive").click()
    expect(page.locator(".toast")).to_contain_text("3 notifications archived")
