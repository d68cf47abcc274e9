import pytest
from playwright.sync_api import expect

from tests.support.browser import accessibility_faults
from tests.support.console import operator
from tests.support.statistics import store
from tests.support.templates import TYPE, save


@pytest.mark.breaks_a_promise
def test_an_editor_on_a_phone_goes_from_the_ranking_to_a_template_and_back(page, live, world):
    today = save("Hello", tenant="acme").saved_at.date()
    store(today, TYPE, sent=100, read=20), store(today, TYPE, "email", sent=90, failed=10, unsubscribed=2)
    store(today, "x" * 255, sent=1)
    cookies, errors = operator("eve", tenants=["acme"], role="editor").cookies, []
    page.context.add_cookies([{"name": name, "value": each.value, "url": live} for name, each in cookies.items()])
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.set_viewport_size({"width": 360, "height": 700})

    page.goto(f"{live}/admin/")
    page.get_by_role("button", name="Menu").click()
    for scheme, link in [("light", "Statistics"), ("dark", TYPE)]:
        page.emulate_media(color_scheme=scheme)
        page.get_by_role("link", name=link).first.click()
        expect(page.get_by_role("img", name="Read by day")).to_be_visible()
        page.wait_for_load_state()
        assert errors == []
        assert accessibility_faults(page) == {}
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator(".figures").evaluate_all("all => all.every(it => it.scrollWidth <= it.clientWidth)")

    channel = page.get_by_label("Channel", exact=True)
    channel.select_option("email")
    page.get_by_role("button", name="7 days").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Email")
    expect(page.get_by_role("button", name="7 days")).to_have_attribute("aria-current", "true")
    page.go_back()
    expect(channel).to_have_value("")

    page.get_by_role("link", name="Open its template").click()
    page.locator("#editor").get_by_role("link", name="Statistics").click()
    expect(page.get_by_role("row", name="Version 1")).to_contain_text("20 of 100")
    assert errors == []
