"""Every page and the mail, with awkward text, on a phone in the dark and on a desktop in the light."""

import re

import pytest

from tests.support.browser import accessibility_faults
from tests.support.visiting import link_for, open_inbox
from tests.support.world import configure

LONG = "W" * 200


@pytest.mark.long
@pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (1280, "light")])
def test_nothing_overflows_and_axe_finds_no_serious_fault(page, live, deliver, close_digests, smtp, ada, width, scheme):
    def check(name):
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        assert not accessibility_faults(page), name

    def visit(url):
        page.goto(url)
        check(url)

    locked = {"label": LONG, "email": "daily", "locked": True}
    configure(
        name=LONG, categories={"long": locked, "build": {"inbox": "daily"}}, digests={"all": {"skip_read": False}}
    )
    deliver("Build passed", type="build")
    deliver(LONG, type="long", body=LONG * 5, url=live, actions=[{"label": LONG[:40], "url": live}] * 3)
    deliver("تمت الموافقة على طلبك!", "🎉👩‍👩‍👧" * 30, body="שלום עולם")
    close_digests()
    deliver("Urgent", priority="urgent")
    ada.change(ada.items()[2], read=True)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)

    visit(link_for("ada"))
    open_inbox(page)
    page.get_by_text("Show the notifications").click()
    page.keyboard.press("r")
    page.get_by_role("button", name="Undo").wait_for()
    page.locator(".item input").first.check()
    check("inbox")
    page.keyboard.press("s")
    page.keyboard.press("ArrowDown")
    check("menu")
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    check("shortcuts")
    for url in (
        f"{live}/inbox/?status=archived",
        f"{live}/nowhere",
        *re.findall(r"http\S+/inbox/\S+", smtp.only().text),
    ):
        visit(url)
    page.goto(f"{live}/inbox/preferences")
    page.get_by_label("Time zone").fill("Mars")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    check("refused preferences")
    page.goto("about:blank")
    page.set_content(smtp.only().html)
    check("mail")
