"""The main paths of the widget and the pages, in a second browser."""

import pytest
from selenium.webdriver import Keys

from tests.support.bodies import CY, INVOICE
from tests.support.clients import event, ok
from tests.support.visiting import link_for
from tests.support.workers import eventually

pytestmark = pytest.mark.long


def test_the_widget(firefox, host, ada, billing, workers, arrive):
    billing.send_all([event(title) for title in "DCBA"])
    workers.fan_out()
    firefox.get(host(ada.token))
    firefox.expect(".badge", ["4"])
    firefox.double_click(firefox.one(".bell"))
    arrive("New", url=f"{host.origin}/followed")
    firefox.expect(".title", ["New", *"ABCD"])

    firefox.double_click(firefox.all("[data-role=archive]")[2])
    firefox.one(".notice button", "Undo").click()
    firefox.expect(".title", ["New", *"ABCD"])

    firefox.keys(*[Keys.TAB] * 3, Keys.ENTER, Keys.ENTER)
    eventually(lambda: ada.titles() == ["New", "A", "D"])

    firefox.one("[aria-label='Mark all as read']").click()
    firefox.expect(".badge", [""])
    firefox.one(".notice span", "Marked as read")
    firefox.one(".notice button", "Undo").click()
    firefox.expect(".badge", ["3"])

    firefox.keys(Keys.ESCAPE)
    firefox.expect(".bell:focus[aria-expanded=false]", ["3"])
    firefox.keys(Keys.ENTER)
    firefox.one(".title a").click()
    firefox.until(lambda: firefox.current_url == f"{host.origin}/followed")
    eventually(lambda: ada.titles(status="read") == ["New"])


def test_markdown_and_files_in_the_widget(firefox, host, ada, billing, arrive):
    arrive(body=INVOICE, format="markdown", actor=CY, attachments=[billing.attachment()])
    firefox.get(host(ada.token))
    firefox.expect(".badge", ["1"])
    firefox.one(".bell").click()

    firefox.one(".fold").click()

    firefox.expect(".avatar, .body:not(.folded) th, .files small", ["C", "Item", "Hours", "Amount", "1 kB"])


def test_preferences_in_the_widget(firefox, host, ada):
    firefox.get(host(ada.token))
    firefox.one(".bell").click()
    firefox.one("[aria-label=Preferences]").click()

    firefox.one("#timezone").click()
    firefox.one("[role=option]")
    firefox.keys("tokyo", Keys.ENTER)
    firefox.one(".notice", "Time zone")
    firefox.all("[id='email:invoice']")[0].send_keys(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.TAB)

    chosen = {"timezone": "Asia/Tokyo", "categories": {"invoice": {"email": "batched"}}}
    eventually(lambda: ok(ada.get("/preferences")) == chosen)


def sign_in(firefox, **request):
    firefox.get(link_for("ada", **request))
    firefox.one("button", "Sign in").click()
    firefox.one(".who", "Ada")
    firefox.until(lambda: firefox.execute_script("return document.readyState") == "complete")


def test_the_inbox_page(firefox, ada, arrive):
    arrive("Invoice"), arrive("Comment")
    sign_in(firefox)
    arrive("Alert")
    firefox.expect(".item h3", ["Alert", "Comment", "Invoice"])

    firefox.keys("j", "e")
    firefox.expect(".item h3", ["Comment", "Invoice"])
    firefox.one(".toast button", "Undo").click()
    firefox.expect(".item h3", ["Alert", "Comment", "Invoice"])

    firefox.all(".item .menu summary")[0].click()
    firefox.one(".item [value^=snooze-day]").click()
    firefox.expect(".item h3", ["Comment", "Invoice"])
    assert ada.titles(status="snoozed") == ["Alert"]

    firefox.one("#search").send_keys("invoice", Keys.ENTER)
    firefox.expect(".item h3", ["Invoice"])
    firefox.one(".masthead button").click()
    firefox.one("h1", "You have signed out")


def test_the_preferences_page(firefox, ada):
    sign_in(firefox, next="/inbox/preferences")

    firefox.one("[name=unsubscribed]").click()
    firefox.one("[name=timezone]").send_keys("tokyo", Keys.ENTER)

    firefox.one(".good.banner", "Tokyo")
    saved = ok(ada.get("/preferences"))
    assert (saved["unsubscribed"], saved["timezone"]) == (True, "Asia/Tokyo")
