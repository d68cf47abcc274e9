"""Bodies, avatars and files, in the inbox and on a digest's page."""

import re

import pytest
from playwright.sync_api import expect

from digests.models import Digest
from tests.inbox.items.test_clicks import clicked
from tests.support.amending import correction
from tests.support.bodies import ANN, ARABIC, BEN, CY, INVOICE, WIDE, serve_pictures
from tests.support.clients import ok
from tests.support.console import mail_at_once
from tests.support.threads import threads
from tests.support.visiting import open_inbox, text_of, titles_on
from tests.support.workers import eventually
from tests.support.world import configure

MARKDOWN = {"format": "markdown"}


def digest_page(reader):
    return reader.get(f"/inbox/digests/{Digest.objects.get(channel='email').send_token}")


def test_a_summary_and_a_digests_page_show_what_an_item_does(reader, deliver, billing, ada, close_digests, smtp):
    ada.prefer(categories={"gathered": {"inbox": "daily"}, "note": {"email": "off"}})
    files = [billing.attachment(b"x" * 1_250_000, "<請求書>.pdf"), billing.attachment(b"", "empty.txt")]
    for category in ("note", "gathered"):
        deliver("Invoice", type=category, body=INVOICE, **MARKDOWN, actor=ANN, attachments=files)
    close_digests()

    for page, times in ((reader.get("/inbox/"), 2), (digest_page(reader), 1)):
        assert page.text.count("<s>seven</s>") == page.text.count(f'src="{ANN["avatar_url"]}"') == times
        assert text_of(page).count("<請求書>.pdf 1.2 MB") == text_of(page).count("empty.txt 1 kB") == times
        assert '<td align="right">€480.00</td>' in page.text and "Build &lt;b&gt;it&lt;/b&gt;" in page.text
        assert page.text.count("<h1") == 1 and "Notes" not in titles_on(page)
        assert "img-src 'self' https:;" in page["Content-Security-Policy"]
    assert "img-src 'self';" in reader.get("/inbox/preferences")["Content-Security-Policy"]


def test_the_logo_may_still_be_on_plain_http(reader):
    configure(brand={"logo_url": "http://intranet.example/logo.png"})
    assert "img-src 'self' https: http://intranet.example;" in reader.get("/inbox/")["Content-Security-Policy"]


def test_plain_text_keeps_its_spacing_and_only_its_urls_are_links(reader, deliver):
    deliver("Plain", body="**a**  <br>\n  (https://acme.example/?a=1&b=2).")
    link = 'href="https://acme.example/?a=1&amp;b=2" rel="noreferrer" data-opens>https://acme.example/?a=1&amp;b=2'
    assert f">**a**  &lt;br&gt;\n  (<a {link}</a>).</div>" in reader.get("/inbox/").text


@pytest.mark.parametrize(
    ("format", "body", "folds"),
    [
        ("text", "a\nb\nc\n\n", False),
        ("text", "a\nb\nc\nd", True),
        ("text", "a" * 241, True),
        ("markdown", ARABIC, False),
        ("markdown", "- a\n" * 9, True),
        ("markdown", "**" + "a " * 300 + "a**", True),
    ],
)
def test_in_a_thread_only_a_long_body_is_folded(reader, deliver, format, body, folds):
    deliver("Hello", "Again", subject="task/1", format=format, body=body)
    assert ("Full text" in text_of(reader.get("/inbox/"))) == folds


def test_a_rows_second_line_has_the_first_words_with_no_markup(reader, deliver):
    deliver("Hello", body="# Due\n\n- [Pa**y**](https://acme.example/) <b>\n- now\n\n" + "word " * 99, **MARKDOWN)
    [words] = re.findall(r'class="gist words"[^>]*>(.*?)</bdi>', reader.get("/inbox/").text)
    assert re.fullmatch(r"Due Pay &lt;b&gt; now (word ){20,40}\w*…", words)


def test_the_text_before_a_correction_is_shown_as_markdown(reader, billing, workers, smtp):
    mail_at_once()
    original = billing.send("At 10:00", body="In room **1**", **MARKDOWN)
    workers.drain()
    billing.send_all([correction(original, "At 15:00", body="In room **2**", **MARKDOWN)])
    workers.drain()

    assert re.search("<strong>2</strong>.*Sent before.*At 10:00.*<strong>1</strong>", digest_page(reader).text, re.S)


def test_a_thread_shows_its_actors_pictures_or_initials(page, live, deliver, ada):
    asked, logged = serve_pictures(page), []
    page.on("console", lambda line: logged.append(line.text))
    deliver("First", subject="task/1", actor=CY)
    row = open_inbox(page).locator(".item")
    # They come from hosts of which the open page knew nothing.
    for actor in (BEN, ANN):
        deliver("Reply", subject="task/1", actor=actor)

    row.locator("summary.line").click()
    avatars = row.locator(".actors").first.locator(".avatar")
    expect(avatars).to_have_text(["", "BO", "C"], use_inner_text=True)
    expect(avatars.locator("img")).to_have_count(1)  # Once the broken one has been tried.
    expect(avatars.locator("img")).to_have_attribute("src", ANN["avatar_url"])
    expect(avatars.locator("img")).to_have_attribute("loading", "lazy")
    assert {url: each.get("referer") for url, each in asked.items()} == {
        ANN["avatar_url"]: None,
        BEN["avatar_url"]: None,
    }
    assert threads(ada)[0]["actors"] == [ANN, BEN, CY]
    assert "Content Security Policy" not in str(logged)


def test_the_body_that_is_being_read_stays_open_as_a_reply_comes(page, live, deliver):
    deliver("First", subject="task/1", body=INVOICE, **MARKDOWN)
    open_inbox(page)
    expect(page.get_by_text("The last line.")).to_be_hidden()
    page.keyboard.press("j")
    page.keyboard.press("o")
    expect(page.get_by_text("The last line.")).to_be_visible()

    deliver("Second", subject="task/1", body="word " * 60 + "The end.")

    expect(page.locator(".entries h3")).to_have_text(["Second", "First"])
    expect(page.get_by_text("The last line.")).to_be_visible()
    expect(page.get_by_text("The end.")).to_be_hidden()
    expect(page.locator(".item")).to_be_focused()


def test_a_link_in_a_body_reads_its_item_and_a_file_downloads_after_hours(page, live, deliver, billing, ada, clock):
    deliver("Linked", body=f"See {live}/inbox/preferences.")
    deliver("Filed", attachments=[billing.attachment(b"%PDF", "請求書.pdf")])
    open_inbox(page)
    page.route("**/inbox/", lambda route: route.abort())  # So that it keeps its old links.
    page.locator(".opens").evaluate_all("all => all.forEach(each => each.open = true)")  # A click would read them.
    link = page.get_by_role("link", name="請求書.pdf").get_attribute("href")
    clock.advance(hours=3)

    with page.expect_download() as saved:
        page.locator(f'[href="{link}"]').click()
    assert (saved.value.suggested_filename, saved.value.path().read_bytes()) == ("請求書.pdf", b"%PDF")
    eventually(lambda: ada.titles(status="read") == ["Filed"])

    page.locator(".text a").click()
    expect(page).to_have_url(f"{live}/inbox/preferences")
    eventually(lambda: ada.counts()["unread"] == 0)


def test_on_a_phone_without_javascript_a_body_unfolds_and_a_table_scrolls(browser, live, deliver):
    deliver("Invoice", body=f"{WIDE}\n\n{INVOICE}", **MARKDOWN)
    with browser.new_context(java_script_enabled=False, viewport={"width": 360, "height": 700}) as context:
        page = open_inbox(context.new_page())
        page.locator("summary.line").press("Enter")

        expect(page.get_by_text("The last line.")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.get_by_role("table").first.evaluate("table => table.scrollWidth > 2 * table.clientWidth")


def test_following_a_link_in_any_way_is_a_click_even_on_what_is_read(
    page, live, deliver, billing, ada, workers, close_digests
):
    url = f"{live}/healthz"
    ada.prefer(categories={"gathered": {"inbox": "daily"}})
    deliver("Passed over", type="gathered", url=url), deliver("Gathered", id="entry", type="gathered", url=url)
    close_digests()
    deliver("Filed", id="file", attachments=[billing.attachment()])
    deliver("Acted", id="action", actions=[{"label": "Pay", "url": url}])
    deliver("Earlier", id="body", subject="task/1", body=url), deliver("Later", subject="task/1")
    deliver("Titled", id="title", url=url)
    ok(ada.post("/inbox/mark", {"as": "read"}))
    for line in open_inbox(page).locator("summary.line").all():
        line.click()

    with page.expect_download():
        page.get_by_role("link", name="invoice.pdf").click()
    page.get_by_role("link", name="daily summary").click(button="middle")
    page.get_by_role("link", name="Gathered").click(button="middle")
    page.get_by_role("link", name="Pay").click(button="middle")
    page.get_by_role("link", name=url).click(button="middle")
    page.get_by_role("link", name="Titled").press("Enter")

    expect(page).to_have_url(url)
    eventually(lambda: sorted(clicked(workers)) == ["action", "body", "entry", "title"])
