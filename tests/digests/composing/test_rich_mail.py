"""Markdown, avatars and files in mail, and the mail of one event."""

import html
import re

import pytest

from tests.support.clients import event
from tests.support.downloads import download
from tests.support.providers import run_for
from tests.support.sensitive import SECRET, mark
from tests.support.templates import save, untitled
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")

LINK = "https://acme.example/7"
ACTIONS = [{"label": "Pay", "url": f"{LINK}/pay"}, {"label": "Dispute", "url": f"{LINK}/dispute"}]
GRACE = {"id": "grace", "name": "Grace Hopper"}
MARKDOWN = {
    "format": "markdown",
    "body": f"**Due** [now]({LINK}/why)\n\n| item | sum |\n|---|--:|\n| 座席 | 1,200 |\n| Storage | 5 |\n\n> Thanks",
}
AS_TEXT = f"""Due now ({LINK}/why)

item       sum
-------  -----
座席     1,200
Storage      5

> Thanks"""


@pytest.fixture
def mailed(billing, workers, clock, smtp):
    """One event leaves at once, and several in a daily digest."""

    def mail(*events, mode=None):
        configure(default={"email": mode or ("daily" if events[1:] else "instant")})
        billing.send_all(list(events))
        run_for(2 * 86_400, workers, clock, step=86_400)
        return smtp.accepted[-1]

    return mail


def links_in(mail):
    """By label, those above the footer."""
    found = re.findall(r'<a [^>]*href="([^"]+)"[^>]*>(.*?)</a>', mail.html.partition("Times are in")[0])
    return {re.sub("<[^>]+>", "", label): html.unescape(url) for url, label in found}


def buttons_in(mail):
    return re.findall(r'<td [^>]*bgcolor=[^>]*mso-padding-alt[^>]*><a [^>]*href="([^"]+)"', mail.html)


def test_a_mail_of_one_event_is_that_message(mailed):
    mail = mailed(event("Invoice 7", type="invoice.issued", body="Hello", url=LINK, actions=ACTIONS, actor=GRACE))

    assert re.findall(r"<(h\d)[^>]*>(.*?)</", mail.html) == [("h1", "Invoice 7")]
    assert buttons_in(mail) == [f"{LINK}/pay"]
    assert links_in(mail) == {"Pay": f"{LINK}/pay", "Dispute": f"{LINK}/dispute", "View details": LINK}
    assert ">GH<" in mail.html and ">Grace Hopper<" in mail.html
    assert mail.text.startswith("Invoice 7\r\nGrace Hopper · ")
    assert f"Hello\r\n\r\nPay: {LINK}/pay\r\nDispute: {LINK}/dispute\r\n{LINK}\r\n" in mail.text
    assert "invoice.issued" not in mail.everything and "notification" not in mail.everything


@pytest.mark.parametrize(
    ("data", "links"),
    [
        ({}, {}),
        ({"url": LINK}, {"View details": LINK}),
        ({"url": LINK, "actions": [{"label": "Go", "url": LINK}]}, {"Go": LINK}),
    ],
)
def test_its_own_link_is_the_button_if_it_has_no_action_and_is_never_there_twice(mailed, data, links):
    mail = mailed(event(**data))

    assert (links_in(mail), buttons_in(mail), mail.text.count(LINK)) == (links, [*links.values()], len(links))


@pytest.mark.parametrize("count", [1, 2])
def test_markdown_and_avatars_are_in_both_parts(mailed, count):
    actor = GRACE | {"avatar_url": "https://pictures.example/g?a&b"}
    mail = mailed(*(event(actor=actor, **MARKDOWN) for _ in range(count)))

    assert mail.text.replace("\r", "").count(AS_TEXT) == count
    for part in ("<strong>Due</strong>", '<th align="right"', "<blockquote", f'href="{LINK}/why"'):
        assert mail.html.count(part) == count
    pictures = re.findall(r'<img src="([^"]+)"[^>]* referrerpolicy="no-referrer"', mail.html)
    assert pictures == ["https://pictures.example/g?a&amp;b"] * count


def test_plain_text_stays_as_it_is_but_for_its_links(mailed):
    mail = mailed(event(body=f"**See** {LINK}.\n# Now"))

    assert f"**See** {LINK}.\r\n# Now" in mail.text
    assert links_in(mail) == {LINK: LINK} and "</a>.<br># Now" in mail.html


def test_a_quote_is_barred_on_the_side_where_its_language_begins(mailed):
    assert "border-right:3px" in mailed(event(format="markdown", body="> 7 مرحبا")).html
    assert "border-left:3px" in mailed(event(format="markdown", body="> مرحبا", language="en")).html


def test_only_a_long_bare_url_may_break_in_a_table(mailed):
    long = f"{LINK}/{'a' * 60}"
    mail = mailed(event(format="markdown", body=f"| a | b |\n|-|-|\n| {long} | [Open]({long}) {LINK} |"))

    assert re.findall(r'<a [^>]*word-break:break-word">(.*?)</a>', mail.html) == [long]


def test_a_short_body_that_is_mostly_markup_is_not_cut(mailed):
    assert "<strong>a</strong></p><hr" in mailed(event(format="markdown", body="**a**\n\n---")).html


@pytest.mark.parametrize("count", [1, 10])
def test_a_body_that_renders_large_is_cut_between_its_rows(mailed, count):
    table = "|a|b|c|\n|-|-|-|\n" + "|1|2|3|\n" * 1200
    mail = mailed(*(event(format="markdown", body=table) for _ in range(count)))

    assert len(mail.raw) < 100_000 and "…</p>" in mail.html
    assert mail.html.count(">1</td>") == mail.html.count(">3</td>") >= 10
    assert mail.html.count("<table") == mail.html.count("</table>")


def test_a_template_gives_the_subject_and_each_reader_their_own_name(billing, workers, smtp):
    configure(default={"email": "instant"})
    save(title="Invoice", body="Dear **{{ person.name }}**", mail_subject="For {{ person.name }}")
    billing.send_all([untitled(everyone=True)])
    workers.drain()

    said = {(mail["Subject"], *re.findall("<(?:h1[^>]*|strong)>(.*?)<", mail.html)) for mail in smtp.accepted}
    assert said == {("For Ada", "Invoice", "Ada"), ("For Grace", "Invoice", "Grace")}


@pytest.mark.parametrize("count", [1, 5])
def test_a_mail_that_does_not_attach_has_links_that_last(mailed, billing, clock, count):
    files = [billing.attachment(b"%d" % number, f"<{number}>.pdf") for number in range(count)]
    mail = mailed(*(event(subject="one thread", attachments=[file]) for file in files), mode="daily")
    clock.advance(days=30)

    for number in range(count):
        url = links_in(mail)[f"&lt;{number}&gt;.pdf"]
        assert f"<{number}>.pdf (1 kB): {url}" in mail.text
        assert download(url).getvalue() == b"%d" % number


def test_a_refusal_that_quotes_a_sensitive_mails_file_or_reply_address_is_not_kept(billing, backend, workers, smtp):
    mark()
    smtp.answer = f"554 5.7.1 Blocked {SECRET}.pdf for reply-8812@example.org"
    billing.send(
        type="reset", attachments=[billing.attachment(name=f"{SECRET}.pdf")], reply_to="reply-8812@example.org"
    )
    workers.drain()

    [attempt] = backend.digest()["attempts"]
    assert "Blocked" in attempt["detail"] and not re.search(f"{SECRET}|8812", attempt["detail"])


def test_an_adopters_entry_serves_a_mail_of_one_and_gets_clean_text(mailed, templates):
    templates({"entry.html": "<i>{{ entry.excerpt }}</i><u>{{ entry.body }}</u>[{{ entry.parsed }}]"})
    mail = mailed(event(format="markdown", body="**Due** <now>"))

    assert "<i>Due &lt;now&gt;</i><u>**Due** &lt;now&gt;</u>[]" in mail.html and "<h1" not in mail.html


def test_an_adopters_entry_that_knows_no_files_is_followed_by_their_links(mailed, billing, templates):
    templates({"entry.txt": "{{ entry.title }}", "entry.html": "<a href='{{ entry.attachments.0.url }}'>Ours</a>"})
    mail = mailed(event("Bill", attachments=[billing.attachment()]), mode="daily")

    assert "Bill\r\ninvoice.pdf (1 kB): http" in mail.text and mail.html.count("/inbox/files/") == 1


def test_an_adopters_frame_still_gets_the_entry_and_can_take_the_whole_message(mailed, templates):
    templates({"body.html": "{{ groups.0.entries.0.html }}|{{ single.html }}|{{ entry.body_html }}"})
    entry, single, body = mailed(event("Invoice", format="markdown", body="**Due**")).html.split("|")

    assert "<b>Invoice</b>" in entry and "<strong>Due</strong>" in entry and "<h1" not in entry
    assert ">Invoice</h1>" in single and body.strip() == "<p><strong>Due</strong></p>"


def test_an_adopters_single_serves_a_mail_of_one_and_no_other(mailed, templates):
    templates({"single.html": "Only {{ entry.excerpt_html }}", "entry.html": "Among others"})

    assert re.findall("Only Hi|Among", mailed(event(body="Hi")).html) == ["Only Hi"]
    assert re.findall("Only|Among", mailed(event(), event()).html) == ["Among"] * 2
