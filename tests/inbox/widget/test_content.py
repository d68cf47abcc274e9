"""Bodies, avatars and files, in a page that requires Trusted Types."""

from functools import partial

import pytest
from playwright.sync_api import expect

from publications.content.avatars import tone
from tests.inbox.items.test_clicks import clicked
from tests.inbox.widget.test_widget import RECORD
from tests.support.amending import correction
from tests.support.bodies import ANN, ARABIC, BEN, INITIALS, INVOICE, WIDE, serve_pictures
from tests.support.browser import accessibility_faults
from tests.support.clients import event, ok
from tests.support.workers import eventually

MARKDOWN = {"format": "markdown"}
# Each element's tag, text, and the attributes that carry meaning. All headings are alike.
OUTLINE = """root => [...root.querySelectorAll(":not(br)")].map(each => [
    each.localName.replace(/\\d/, ""), each.textContent,
    ...["href", "start", "align"].map(name => each.getAttribute(name))
])"""


def test_a_body_is_what_a_browser_makes_of_its_html(embed, ada, arrive, page):
    awkward = (
        """`<i>&amp;lt;` [it's "so"](https://acme.example/?q='a'&amp;lt;) <a href="x">y</a> ![i](https://a.example)"""
    )
    arrive("Invoice", body=f"{INVOICE}\n{awkward}", **MARKDOWN)
    page.set_content(f"<main>{ada.items()[0]['body_html']}</main>")
    wanted = page.locator("main").evaluate(OUTLINE)

    assert embed(ada.token).open().item.locator(".body").evaluate(OUTLINE) == wanted
    assert len(wanted) > 30


def test_a_long_body_unfolds_by_keyboard_and_stays_open_as_others_come(embed, ada, arrive, page):
    arrive("Short", body="One line,\nand another.")
    arrive("Invoice", subject="task/1", body=INVOICE, **MARKDOWN, url=embed.origin)
    widget = embed(ada.token).open()
    fold, body = widget.panel.get_by_role("button", name="Full text"), widget.panel.locator(".prose")
    is_whole = "body => body.scrollHeight <= body.clientHeight"
    expect(fold).to_have_count(1)
    assert not body.evaluate(is_whole)
    assert widget.item.last.locator(".body").inner_text() == "One line,\nand another."

    fold.press("Enter")
    arrive("Other")
    expect(widget.titles).to_have_text(["Other", "Invoice", "Short"])
    expect(fold).to_be_focused()
    assert body.evaluate(is_whole)

    arrive("Reply", subject="task/1")
    expect(widget.titles).to_have_text(["Invoice", "Reply", "Invoice", "Other", "Short"])
    assert body.evaluate(is_whole)
    fold.click()
    expect(fold).to_have_attribute("aria-expanded", "false")
    assert not body.evaluate(is_whole) and ada.counts()["unread"] == 4


def test_a_link_in_a_body_is_one_of_its_items_links(embed, ada, arrive, page):
    arrive("Plain", body=f"See {embed.origin}/plain.", url=f"{embed.origin}/title")
    arrive("Long", body=f"[Pay]({embed.origin}/pay) " + "word " * 80, **MARKDOWN, url=f"{embed.origin}/title")
    widget = embed(ada.token).open()
    widget.element.evaluate(RECORD, "messages-item-click")
    page.evaluate("addEventListener('messages-item-click', (event) => event.preventDefault(), {once: true})")

    widget.panel.get_by_role("link", name="Pay").click()
    expect(widget.badge).to_have_text("1")
    assert [(each["item"]["title"], each["url"]) for each in page.evaluate("heard")] == [
        ("Long", f"{embed.origin}/pay")
    ]

    widget.panel.get_by_role("link", name="/plain").click()
    expect(page).to_have_url(f"{embed.origin}/plain")
    eventually(lambda: ada.counts()["unread"] == 0)


def test_avatars_are_pictures_or_the_servers_initials_and_colours(embed, ada, billing, workers, page):
    asked = serve_pictures(page)
    others = [{"id": f"{name[-2:]}-id", "name": name} for name in INITIALS]
    billing.send_all(
        [*(event(actor=actor) for actor in others[::-1]), *(event(subject="t", actor=a) for a in (BEN, ANN))]
    )
    workers.fan_out()
    avatars = embed(ada.token).open().panel.locator(".avatar")

    expect(avatars.locator("span")).to_have_text(["AL", "BO", *INITIALS.values()])
    expect(avatars.locator("img")).to_have_class(["loaded"])
    assert {url: each.get("referer") for url, each in asked.items()} == {
        ANN["avatar_url"]: None,
        BEN["avatar_url"]: None,
    }
    colours = [f"rgb{tuple(bytes.fromhex(tone(actor['id'])[1:]))}" for actor in (ANN, BEN, *others)]
    assert avatars.evaluate_all("all => all.map(each => each.style.backgroundColor)") == colours


def test_files_download_after_hours_from_an_item_and_from_a_summary(
    embed, ada, billing, arrive, close_digests, page, clock, smtp
):
    ada.prefer(categories={"gathered": {"inbox": "daily"}})
    arrive("Gathered", type="gathered", body="- **a**", **MARKDOWN, attachments=[billing.attachment(b"a,b", "a.csv")])
    close_digests()
    arrive("Filed", attachments=[billing.attachment(b"x" * 84_200, "請求書.pdf")])
    widget = embed(ada.token).open()
    widget.titles.last.click()
    expect(widget.item.last.locator("li li strong")).to_have_text("a")
    eventually(lambda: ada.counts() == {"unread": 1, "unseen": 0})
    clock.advance(hours=3)

    for name, size in (("請求書.pdf 84 kB", 84_200), ("a.csv 1 kB", 3)):
        with page.expect_download() as saved:
            widget.panel.get_by_role("link", name=name).click()
        assert (saved.value.suggested_filename, saved.value.path().stat().st_size) == (name.split()[0], size)
    expect(widget.badge).to_be_hidden()
    assert page.url == f"{embed.origin}/"


@pytest.mark.long
def test_a_click_never_saves_the_file_that_a_correction_put_in_its_place(embed, ada, billing, workers, page):
    dropped, kept = billing.attachment(b"a", "a.csv"), billing.attachment(b"b", "b.csv")
    sent = billing.send(attachments=[dropped, kept])
    workers.drain()
    page.route("**/inbox/stream*", lambda route: None)  # So the list stays as it was.
    widget = embed(ada.token).open()
    expect(widget.item).to_contain_text("a.csv")
    billing.send_all([correction(sent, attachments=[kept])])
    workers.drain()
    saved = []
    page.on("download", lambda download: saved.append(download.suggested_filename))

    with page.expect_response("**/inbox/items/*"):
        widget.panel.get_by_role("link", name="a.csv").click()
    with page.expect_download():
        widget.panel.get_by_role("link", name="b.csv").click()

    assert saved == ["b.csv"] and page.url == f"{embed.origin}/"


@pytest.mark.long
@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_markdown_fits_a_phone_and_passes_axe(embed, ada, billing, arrive, page, scheme):
    serve_pictures(page)
    for body in (ARABIC, WIDE, INVOICE, "> " * 20 + "W" * 300):
        arrive(body=body, **MARKDOWN, actor=BEN | {"name": "W" * 200}, attachments=[billing.attachment(name="W" * 200)])
    page.set_viewport_size({"width": 360, "height": 1600})
    page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    widget = embed(ada.token).open()
    widget.press("Full text", widget.item.nth(1))

    assert widget.panel.locator(".list").evaluate("list => list.scrollWidth <= list.clientWidth")
    assert accessibility_faults(page) == {}


def test_following_a_link_in_any_way_is_a_click_even_on_what_is_read(
    embed, ada, arrive, billing, page, workers, close_digests
):
    url = f"{embed.origin}/away"
    ada.prefer(categories={"gathered": {"inbox": "daily"}})
    arrive("Passed over", type="gathered", url=url), arrive("Gathered", id="entry", type="gathered", url=url)
    close_digests()
    arrive("Filed", id="file", attachments=[billing.attachment()])
    arrive("Acted", id="action", actions=[{"label": "Pay", "url": url}])
    arrive("Written", id="body", body=url), arrive("Titled", id="title", url=url)
    ok(ada.post("/inbox/mark", {"as": "read"}))
    link = partial(embed(ada.token).open().panel.get_by_role, "link")

    with page.expect_download():
        link(name="invoice.pdf").click()
    page.get_by_role("button", name="daily summary").click()
    link(name="Gathered").click(button="middle")
    link(name="Pay").click(button="middle")
    link(name=url).click(button="middle")
    link(name="Titled").press("Enter")

    expect(page).to_have_url(url)
    eventually(lambda: sorted(clicked(workers)) == ["action", "body", "entry", "title"])
