"""How the pages and the mail look with awkward text: on a laptop, on a phone, in the dark and from right to left."""

import re

import pytest
from playwright.sync_api import expect

from tests.inbox.pages.test_live import item, titles
from tests.support.bodies import ANN, ARABIC, BEN, CY, INVOICE, WIDE, serve_pictures
from tests.support.browser import accessibility_faults
from tests.support.threads import mute
from tests.support.visiting import link_for, open_inbox
from tests.support.world import configure

LONG = "W" * 200


@pytest.mark.long
@pytest.mark.parametrize(("width", "scheme", "language"), [(360, "dark", "ar"), (1280, "light", "en")])
def test_nothing_overflows_and_axe_finds_no_fault(
    page, live, deliver, billing, close_digests, smtp, ada, width, scheme, language
):
    def check(name):
        assert page.locator("html").get_attribute("lang") == language, name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        assert not accessibility_faults(page), name

    def visit(url):
        page.goto(url)
        check(url)

    locked = {"label": LONG, "email": "daily", "locked": True}
    configure(
        name=LONG, categories={"long": locked, "build": {"inbox": "daily"}}, digests={"all": {"skip_read": False}}
    )
    ada.prefer(language=language)
    deliver("Build passed", type="build")
    deliver(LONG, type="long", body=LONG * 5, url=live, actions=[{"label": LONG[:40], "url": live}] * 3)
    deliver("تمت الموافقة على طلبك!", "🎉👩‍👩‍👧" * 30, body="שלום עולם")
    close_digests()
    mail, files = smtp.only(), [billing.attachment(name=LONG)]
    for body, actor in ((INVOICE, ANN), (WIDE, BEN), (ARABIC, CY), ("> " * 20 + "W" * 300, CY | {"name": LONG})):
        deliver("Hello", body=body, format="markdown", actor=actor, subject="task/1", attachments=files)
    deliver("Urgent", priority="urgent", subject="task/1")
    mute(ada, "task/1")
    ada.change(ada.items()[-1], read=True)
    serve_pictures(page)
    page.set_extra_http_headers({"Accept-Language": language})
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)

    visit(f"{live}/inbox/")
    visit(link_for("ada"))
    open_inbox(page).keyboard.type("jjrx")
    expect(page.locator(".item :checked")).to_have_count(1)
    page.locator(".toast button").focus()
    check("inbox")
    page.locator(".content details").evaluate_all("all => all.forEach(each => each.open = true)")
    page.locator(".toast a").press("Enter")
    page.keyboard.type("s")
    check("open rows and a menu")
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    check("shortcuts")
    links = {link for link in re.findall(r"http\S+/inbox/\S+", mail.text) if "/preferences" not in link}
    [unsubscribe] = [link for link in links if "/unsubscribe/" in link]
    person, key = re.findall(r"/unsubscribe/(\d+)[^/]*/(\S+)", unsubscribe)[0]
    paths = ("?status=archived", "?subject=task/1", "mutes", f"mute/{person}/{key}?subject=task/1", "nowhere")
    for url in (*links, *(f"{live}/inbox/{path}" for path in (*paths, "sign-out"))):
        visit(url)
    page.goto("about:blank")
    page.set_content(mail.html)
    check("mail")


def test_a_laptop_shows_ten_rows_and_their_tools_on_hover_or_focus(page, live, deliver, comment, billing, ada):
    rich = {"body": INVOICE, "format": "markdown", "actor": CY, "actions": [{"label": "Pay now", "url": live}] * 2}
    comment("Ann", "Ben", body=LONG)
    deliver(*[f"Invoice {number} {LONG}" for number in range(9)], attachments=[billing.attachment()], **rich)
    page.set_viewport_size({"width": 1366, "height": 650})
    rows = open_inbox(page).locator(".item")

    expect(rows.nth(9)).to_be_in_viewport(ratio=1)
    rows.nth(2).hover()
    page.keyboard.press("j")
    shown = page.locator(".tools").evaluate_all("all => all.map(each => getComputedStyle(each).opacity).join('')")
    assert shown == "1010000000"

    # From right to left, a Latin title and its byline stand together at the right, in a row and within a thread.
    ada.prefer(language="ar")
    page.reload()
    page.locator(".thread summary").first.click()
    message = page.locator(".thread .entries .content").first
    for above, below in [
        (titles(page).last, page.locator(".closes").last),
        (message.locator("h3"), message.locator(".avatar")),
    ]:
        one, other = above.bounding_box(), below.bounding_box()
        assert one["width"] < 300 and one["x"] + one["width"] == pytest.approx(other["x"] + other["width"], abs=1)


def test_on_a_phone_nothing_is_covered_or_cut_off_and_a_tap_shows_the_tools(browser, live, deliver, ada):
    label = "Zahlungserinnerungen und Mahnungen"
    categories = {name: {"label": name * 12} for name in "abc"} | {"z": {"label": label}}
    configure(categories=categories, brand={"logo_url": "https://pictures.example/logo.svg"})
    ada.prefer(language="de")
    deliver("Mahnung", type="z")
    phone = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}
    with browser.new_context(java_script_enabled=False, **phone) as context:
        wide = '<svg xmlns="http://www.w3.org/2000/svg" width="400" height="40"/>'
        context.route("https://**/*", lambda route: route.fulfill(content_type="image/svg+xml", body=wide))
        page = open_inbox(context.new_page(), next="/inbox/?type=z")

        logo, name = page.locator(".own-logo").bounding_box(), page.locator(".who").bounding_box()
        assert logo["width"] > 60 and logo["x"] + logo["width"] <= name["x"]
        expect(page.get_by_role("link", name=label)).to_be_in_viewport(ratio=1)
        row = item(page, "Mahnung")
        assert row.locator("[value^=archive]").bounding_box()["width"] == 0
        row.locator(".dots").tap()
        row.locator(".menu summary").tap()
        choices = page.locator(".views a, .views bdi, .for-all > button, .menu[open] :is(button, input)")
        assert choices.evaluate_all("all => all.filter(each => each.scrollWidth > each.clientWidth).length") == 0
        row.locator("[value^='snooze-hour:']").tap()
        expect(titles(page)).to_have_count(0)
