"""`<messages-preferences>`, in the bell and in a host's page."""

import base64
import hashlib
import re

import pytest
from django.test import Client
from playwright.sync_api import expect

from digests.preferences.words import strings
from tests.support.browser import accessibility_faults
from tests.support.clients import ok
from tests.support.environment import ROOT
from tests.support.providers import provide
from tests.support.world import configure

CATEGORIES = {
    "invoice": {"label": "Invoices"},
    "alert": {"label": "Security", "email": "instant", "locked": True},
}
CUT_OFF = """element => [...element.shadowRoot.querySelectorAll(".form, .box, .text, th")]
    .filter((node) => node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 2)
    .map((node) => node.textContent)"""

TYPE_AND_CLOSE = """input => {
    input.value = "05:00";
    input.dispatchEvent(new Event("input", { bubbles: true }));
    document.querySelector("messages-inbox").close();
}"""


@pytest.fixture
def settings_page(host, _host, live, page, embed):
    """A host's page with this script, under a policy that allows scripts by their nonce alone."""
    configure(categories=CATEGORIES)

    def settings_page(script, token):
        address = host()
        _host.policy = _host.policy.replace(f"script-src {live}", "script-src 'nonce-ours'")
        element = f'<messages-preferences token="{token}"></messages-preferences>'
        _host.html = re.sub(r"<messages-inbox.*</messages-inbox>", element, _host.html)
        _host.html = re.sub(r"<script [^>]*", f'<script nonce="ours" {script}', _host.html)
        page.goto(address)
        return page.locator("messages-preferences")

    return settings_page


def test_each_change_in_the_bell_is_saved_and_can_be_undone(embed, ada, page):
    configure(categories=CATEGORIES)
    asked = []
    page.on("request", lambda request: asked.append(request))
    widget = embed(ada.token).open()
    assert not [request for request in asked if "preferences" in request.url]
    widget.press("Preferences")
    element = page.locator("messages-preferences")
    notice, mail = element.locator("[part~=notice]"), element.get_by_label("Invoices: Email")

    def saved(label):
        expect(notice).to_contain_text(f"Saved {label}")
        return ok(ada.get("/preferences"))

    # The arrow keys pass "Right away", which would send what waits.
    mail.focus()
    element.evaluate(
        """element => {
            const select = element.shadowRoot.activeElement;
            for (const value of ["off", "instant", "batched"]) {
                select.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown", bubbles: true }));
                select.value = value;
                select.dispatchEvent(new Event("input", { bubbles: true }));
            }
        }"""
    )
    assert saved("Invoices: Email") == {"categories": {"invoice": {"email": "batched"}}}
    assert len([request for request in asked if request.method == "PATCH"]) == 1
    assert accessibility_faults(page) == {}
    widget.press("Undo")
    expect(notice).to_have_text("The change was undone.")
    expect(mail).to_be_focused()
    expect(mail).to_have_value("")
    expect(element.get_by_role("row", name="Security")).to_contain_text("Acme Ltd sets this for everyone")
    expect(element.get_by_label("Security: Email")).to_have_count(0)

    element.get_by_role("button", name="Time zone").click()
    expect(element.get_by_role("listbox")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("Enter")
    page.keyboard.type("sao paulo")
    page.keyboard.press("Enter")
    assert saved("Time zone") == {"timezone": "America/Sao_Paulo"}
    page.keyboard.press("Control+z")
    expect(notice).to_have_text("The change was undone.")

    element.get_by_label("From", exact=True).fill("22:00")
    element.get_by_label("Away until").focus()
    expect(element.locator("#quiet-error")).to_have_text("Give both times, or neither.")
    element.get_by_label("Until", exact=True).fill("07:00")
    page.keyboard.press("Enter")
    assert saved("Quiet hours") == {"quiet_hours": {"from": "22:00", "until": "07:00"}}
    ada.prefer(quiet_hours={"from": "23:00"})
    widget.press("Undo")
    expect(notice).to_contain_text("changed elsewhere")
    expect(element.get_by_label("From", exact=True)).to_have_value("23:00")

    page.route("**/preferences/grid?*", lambda route: route.abort(), times=1)
    mail.select_option("off")
    expect(notice).to_contain_text("may not have been saved")
    expect(mail).to_have_value("")

    # What was being typed is saved as the preferences close, and the bell then takes their new language.
    element.get_by_role("combobox", name="Language").select_option("de")
    expect(element).to_contain_text("Ruhezeit")
    with page.expect_response(lambda response: response.request.method == "PATCH"):
        element.locator("#digest_at").fill("06:30")
        widget.element.evaluate("bell => bell.close()")
    expect(widget.bell).to_have_attribute("aria-label", "Benachrichtigungen")
    assert ok(ada.get("/preferences"))["digest_at"] == "06:30"

    # A save that fails after that is told over the page.
    widget.open().press("Einstellungen")
    element.get_by_role("combobox", name="Sprache").select_option("ar")
    expect(element.locator(".form")).to_have_css("direction", "rtl")
    page.emulate_media(color_scheme="dark")
    assert accessibility_faults(page) == {}
    page.route("**/preferences/grid?*", lambda route: route.abort())
    element.locator("#digest_at").evaluate(TYPE_AND_CLOSE)
    expect(page.get_by_role("alert")).to_contain_text("وقت الملخص")
    assert accessibility_faults(page) == {}
    page.get_by_role("alert").get_by_role("button").click()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_second_script_is_checked_if_the_first_is_and_can_be_tried_again(settings_page, live, ada, grace, page):
    digest = base64.b64encode(hashlib.sha384(Client().get("/inbox/widget.js").content).digest()).decode()
    other = {"body": "window.ran = true", "content_type": "text/javascript"}
    allowed = {"Access-Control-Allow-Origin": "*"}
    page.route("**/widget-preferences.js?*", lambda route: route.fulfill(**other, headers=allowed), times=1)
    ada.prefer(digest_at="06:30")

    element = settings_page(f'src="{live}/inbox/widget.js" integrity="sha384-{digest}" crossorigin', ada.token)
    element.get_by_role("button", name="Try again").click()

    expect(element.get_by_label("Digest time")).to_have_value("06:30")
    assert page.evaluate("window.ran") is None
    ada.prefer(digest_at="09:15")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(element.get_by_label("Digest time")).to_have_value("09:15")

    # A bell with a store of its own follows the language too.
    element.evaluate(
        "({ token }) => document.body.append(Object.assign(document.createElement('messages-inbox'), { token }))"
    )
    expect(page.locator("messages-inbox .tenant")).to_have_text("Acme Ltd")
    element.locator("#language").select_option("de")
    expect(page.locator("[part=bell]")).to_have_accessible_name("Benachrichtigungen")

    element.evaluate("(element, token) => { element.token = token }", grace.token)
    expect(element.get_by_label("Digest time")).to_have_value("")
    element.evaluate("element => { element.token = null }")
    expect(element.locator(".form")).to_have_text("Sign in again to see your notifications.")


def test_by_itself_it_fits_and_is_accessible_in_any_language_and_width(settings_page, live, ada, page, tmp_path):
    provide("texts", kind="file", channel="sms", folder=str(tmp_path))
    ada.prefer(default={"email": "weekly"}, unsubscribed=True, paused_until="2036-01-01T00:00:00Z")
    element = settings_page(f'src="{live}/inbox/widget-preferences.js"', ada.token)
    page.evaluate("addEventListener('messages-preferences-change', ({ detail }) => (window.grid = detail.grid))")
    element.get_by_role("button", name="Time zone").click()
    expect(element.get_by_role("listbox")).to_be_visible()
    expect(element.locator("thead")).to_contain_text("SMS")
    expect(element).to_contain_text("You are unsubscribed")
    expect(element).not_to_contain_text("Email goes to")
    assert accessibility_faults(page) == {}

    page.set_viewport_size({"width": 320, "height": 640})
    element.evaluate("element => { element.style.colorScheme = 'dark' }")
    for language in ("de", "ja", "ar"):
        element.locator("#language").select_option(language)
        expect(element.locator(f".form[lang={language}] .stacked")).to_be_visible()
        assert element.evaluate(CUT_OFF) == []
    expect(element.locator(".form")).to_have_css("direction", "rtl")
    assert accessibility_faults(page) == {}
    assert page.evaluate("grid.settings.language.value") == "ar"


def test_every_word_and_part_is_in_the_guide():
    source = "".join(path.read_text() for path in (ROOT / "inbox/widget/source/preferences").glob("*.ts"))
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/how-to/embedders/preferences.md").read_text()))
    said = set(re.findall(r'say\("(\w+)"', source))
    parts = set(" ".join(re.findall(r'part: "([\w ]+)"', source)).split())
    exported = set(re.findall(r'const PARTS = "(.+)"', source)[0].split())

    assert said - {"loading", "close"} <= strings().keys()
    assert parts <= exported
    assert said | exported <= documented
